import pytest

from qmc_qiskit.ibm import owners


@pytest.fixture
def next_run(monkeypatch):
    """Calling it ends the present run, as the journal sees it, and starts another."""
    runs = ["run 0"]
    monkeypatch.setattr(owners, "me", lambda: runs[-1])
    monkeypatch.setattr(owners, "my_run", lambda: runs[-1])
    monkeypatch.setattr(owners, "is_alive", lambda owner: owner == runs[-1])
    return lambda: runs.append(f"run {len(runs)}")
