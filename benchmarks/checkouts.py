"""Runs one of today's benchmarks on the package of another commit."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMIT_HELP = "a commit, or a folder that holds its checkout"


@contextlib.contextmanager
def checkout(commit: str) -> Iterator[Path]:
    """The folder of a commit's files. A folder that holds the package stands for itself."""
    if Path(commit, "qmc_qiskit").is_dir():
        yield Path(commit).resolve()
        return
    archive = subprocess.check_output(["git", "archive", commit, "qmc_qiskit"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def timed_in(folder: Path, script: str, arguments: list[str]) -> dict[str, float]:
    """The JSON that `script --here` prints, in a process that imports the package in `folder`."""
    command = [sys.executable, script, "--here", *arguments]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output(command, env=environment))
