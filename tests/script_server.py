"""Runs scripts as programs of their own, without importing the large libraries for each.

The server forks for each line of its input, and answers with the exit status. It never imports
qmc_qiskit, so a script shares none of its state with another.
"""

import atexit
import gc
import importlib
import json
import os
import sys

LIBRARIES = "numba", "pandas", "qiskit_aer", "qiskit_ibm_runtime", "sklearn.model_selection"


def serve():
    """Returns only in a child, with its request."""
    for line in sys.stdin:
        if not (pid := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    os._exit(0)


def run(code, cwd, env, streams):
    os.chdir(cwd)
    sys.path.insert(0, cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate([os.devnull, *streams]):
        os.dup2(os.open(path, os.O_RDWR), number)
    atexit.register(gc.freeze)
    exec(code, {"__name__": "__main__"})


if __name__ == "__main__":
    gc.set_threshold(100_000)
    for name in ("loopback", "shortcuts", *LIBRARIES):
        importlib.import_module(name)
    # Numba does this before it loads its first kernel.
    sys.modules["numba.core.registry"].cpu_target.target_context.refresh()
    gc.freeze()
    run(**serve())
