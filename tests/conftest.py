"""Fixtures import what they use, since the workers start only once this file has been loaded."""

import atexit
import copy
import gc
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

ON_HARDWARE = bool(os.environ.get("QMC_QISKIT_TEST_DEVICE"))
WITHOUT_KERNELS = "tests/tables/", "without_spills"
os.environ["MPLBACKEND"] = "Agg"
# The test workers inherit this, and so do not fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Or else each process that a test starts compiles the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# glibc keeps freed memory for reuse, since page faults are slow on virtual machines.
os.environ.setdefault("MALLOC_TOP_PAD_", str(2**27))
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")
# Imports and compiling make millions of lasting objects. The command line does the same.
gc.set_threshold(100_000)
gc.disable()
if "PYTEST_XDIST_WORKER" in os.environ:
    # This runs last, when the results are sent. Taking the interpreter apart would take seconds.
    atexit.register(os._exit, 0)


def pytest_collection_modifyitems(items):
    """The hardware test runs alone, since every other test needs the loopback guard."""
    items[:] = [item for item in items if (item.path.name == "test_hardware.py") >= ON_HARDWARE]
    # The first worker begins with these, so that it does not compile what the others are compiling.
    items.sort(key=lambda item: not any(part in item.nodeid for part in WITHOUT_KERNELS))


def pytest_collection_finish():
    """What has been imported stays to the end, so the garbage collector need not go through it."""
    gc.freeze()
    gc.enable()


def pytest_sessionfinish():
    """pytest's last collections skip what is frozen, but Triton would report that as leaks."""
    gc.freeze()
    atexit.register(gc.unfreeze)


def unsynced(*args, connect=sqlite3.connect, **kwargs):
    """A connection that does not wait for the disk. Its commits outlive a kill, not a power cut."""
    db = connect(*args, **kwargs)
    db.execute("PRAGMA synchronous = OFF")
    return db


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's journal or IBM account, or any address but loopback."""
    if ON_HARDWARE:
        yield
        return
    import loopback
    import shortcuts  # noqa: F401
    from qiskit_ibm_runtime.accounts import management

    from qmc_qiskit.ibm.account import connect

    monkeypatch.setenv("QMC_QISKIT_JOURNAL", str(tmp_path / "journal.sqlite"))
    monkeypatch.setattr(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(tmp_path / "no.json"))
    monkeypatch.setattr(sqlite3, "connect", unsynced)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.chdir(tmp_path)
    connect.cache_clear()
    yield
    assert not loopback.REFUSED


@pytest.fixture
def ibm(monkeypatch):
    """A stand-in for IBM Quantum, with the environment pointing at it. Pacing uses its clock."""
    import stand_in

    from qmc_qiskit.ibm import account

    with stand_in.StandIn() as service:
        monkeypatch.setattr(account, "sleep", service.sleep)
        monkeypatch.setattr(account, "monotonic", lambda: service.clock)
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built, but saved as empty files. Rendering takes most of a small study's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: Path(to).touch())


@pytest.fixture
def gpu(monkeypatch):
    """Sets what the GPU is taken to cost. It is free at first, so all work goes there."""
    pytest.importorskip("triton")
    from qmc_qiskit.simulators.gpu import dispatch
    from qmc_qiskit.simulators.gpu.probing import Costs

    def set_costs(call=0.0, state=0.0, amplitude=0.0):
        monkeypatch.setattr(dispatch, "open_gpu", lambda _: Costs(call, state, amplitude, 1.0))

    set_costs()
    return set_costs


@pytest.fixture(scope="session")
def iris():
    from sklearn.datasets import load_iris

    return load_iris(return_X_y=True)


@pytest.fixture(scope="session")
def trained(iris):
    """A fresh copy of an Iris model with the given observables and settings."""
    from qmc_qiskit import QuantumClassifier

    models = {}

    def get(observables="pauli", entanglement="funnel", **settings):
        if (key := (observables, entanglement)) not in models:
            models[key] = QuantumClassifier(
                observables=observables, entanglement=entanglement, backend="native", random_state=0
            ).fit(*iris)
        return copy.deepcopy(models[key]).set_params(**settings)

    return get
