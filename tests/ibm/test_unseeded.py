"""A script that trains without a seed does not pay again for jobs that it left behind."""

import re

import pytest
from ibm_support import LABELS, ROWS
from stand_in import COMPLETED, QUEUED
from support import cli, quick

from qmc_qiskit import BackendError, IBMRuntime, QuantumClassifier, QuantumClassifierCV
from qmc_qiskit.ibm import owners


def script(use, seed=None, repeat=None, rows=ROWS):
    clf = quick(observables="projector", random_state=seed).fit(rows, LABELS)
    if use == "search":
        base = quick(observables="projector", random_state=None)
        settings = {"param_grid": {"epochs": [1]}, "cv": 2, "n_jobs": 1, "verbose": False}
        search = QuantumClassifierCV(base, random_state=seed, **settings)
        clf = search.fit(ROWS, LABELS).best_estimator_
    if use == "load":
        clf.save("m.qmc")
        clf = QuantumClassifier.load("m.qmc")
    backend = IBMRuntime("ibm_calm", timeout=0, repeat=repeat)
    clf.set_params(backend=backend, shots=8, random_state=None, warm_start=True, epochs=1)
    if use == "fine-tune":
        return clf.fit(ROWS, LABELS)
    return clf.submit(ROWS) if use == "submit" else clf.measure(ROWS)


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize("use", ["predict", "load", "fine-tune", "search"])
def test_the_rerun_stops_and_names_the_seed_that_finds_the_jobs(ibm, use):
    ibm.endings = {0: QUEUED}
    with pytest.raises(TimeoutError):
        script(use)
    ibm.jobs[0].state = COMPLETED
    with pytest.raises(BackendError, match="--forget job-0") as refusal:
        script(use)
    script(use, int(re.search(r"random_state=(\d+)", str(refusal.value))[1]))
    assert len(ibm.jobs) == 1
    script(use)
    assert len(ibm.jobs) == 2


def test_the_seed_does_not_pay_again_where_the_rows_were_split_anew(ibm):
    ibm.endings = {0: QUEUED}
    with pytest.raises(TimeoutError):
        script("predict")
    with pytest.raises(BackendError, match="cannot help if the rows were split") as refusal:
        script("predict", rows=ROWS[::-1] ** 2)
    seed = int(re.search(r"random_state=(\d+)", str(refusal.value))[1])
    with pytest.raises(BackendError, match=r"had this seed too.*--fetch job-0"):
        script("predict", seed, rows=ROWS[::-1] ** 2)
    assert len(ibm.jobs) == 1


def test_several_models_are_submitted_by_one_run_or_on_purpose(ibm, monkeypatch):
    first = script("submit").id
    assert script("submit").id != first
    monkeypatch.setattr(owners, "is_alive", lambda owner: False)
    with pytest.raises(BackendError, match=f"without a seed.*--collect {first}"):
        script("submit")
    script("submit", seed=1)
    script("predict", repeat="new")
    for job in ("job-0", "job-1"):
        cli("jobs", "--forget", job)
    script("submit")
    assert len(ibm.jobs) == 5
