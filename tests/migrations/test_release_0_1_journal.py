"""The first release's journals keep all that they hold, and nothing in them is paid for again."""

import contextlib
import gzip
import json
import os
import re
import shutil
import sqlite3

import numpy as np
import pytest
from numpy.testing import assert_allclose
from released_calls import CALLS, DATA, X, device
from stand_in import COMPLETED, Submitted
from support import cli

from qmc_qiskit import BackendError, Journal, QuantumClassifier
from qmc_qiskit.migrations import keys
from qmc_qiskit.shots import shot_curves

UNFINISHED = json.loads(gzip.decompress((DATA / "format_1_unfinished.json.gz").read_bytes()))
MITIGATED = [name for name in CALLS if "mitigated" in name]
pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")


@pytest.fixture
def ibm(ibm):
    shutil.copy(DATA / "format_1_unfinished.sqlite", os.environ["QMC_QISKIT_JOURNAL"])
    for index, job in enumerate(UNFINISHED["jobs"]):
        ibm.jobs.append(Submitted(f"job-{index}", job["request"], COMPLETED, job["result"]))
    return ibm


@pytest.mark.parametrize("name", [name for name in CALLS if name not in MITIGATED])
def test_an_unfinished_call_goes_on_where_it_stopped(ibm, name):
    result, wanted = CALLS[name](), UNFINISHED["calls"][name]
    assert len(ibm.jobs) - len(UNFINISHED["jobs"]) == wanted["further_jobs"]
    if not wanted["further_jobs"]:
        assert_allclose(result, wanted["result"], atol=1e-12)


@pytest.mark.parametrize("name", MITIGATED)
def test_a_mitigated_call_stops_and_names_jobs_that_can_be_fetched(ibm, name):
    for _ in range(2):
        with pytest.raises(BackendError, match=r"Nothing was submitted.*--fetch") as refusal:
            CALLS[name]()
    job = re.findall(r"job-\d+", str(refusal.value))[0]
    cli("jobs", "--fetch", job)
    assert np.load(f"{job}.npz")["bits0"].size
    assert len(ibm.jobs) == len(UNFINISHED["jobs"])


def test_a_default_curve_stops_for_the_longer_one_that_was_left_unfinished(ibm):
    clf = QuantumClassifier.load(DATA / "format_1_ring.qmc").set_params(backend=device(), shots=96)
    model = clf.model_
    work = clf.encode(X), clf.weights_, 3072 // len(model.circuits(logical=True))
    key = keys.call_key(clf.backend, model.circuit, model.observables, None, work)
    with contextlib.closing(sqlite3.connect(os.environ["QMC_QISKIT_JOURNAL"])) as db, db:
        db.execute("UPDATE calls SET key = ? WHERE id = 1", (key,))
    with pytest.raises(BackendError, match=r"a curve of these rows.*job-0.*3072"):
        shot_curves(clf, X)
    assert len(ibm.jobs) == len(UNFINISHED["jobs"])
    assert len(shot_curves(clf, X[:3]))


@pytest.mark.parametrize("name", ["format_1_journal.sqlite", "format_1_unfinished.sqlite"])
def test_migration_keeps_every_job_budget_and_result(name):
    def content():
        with contextlib.closing(sqlite3.connect(name)) as db:
            tables = "jobs", "budgets", "results"
            rows = [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
            # Format 1 had 13 columns for a job.
            return [[row[:13] for row in table] for table in rows]

    shutil.copy(DATA / name, name)
    before = content()
    for _ in range(2):
        assert Journal(name).jobs()
    assert content() == before


@pytest.mark.parametrize(("has_results", "state"), [(True, "finished"), (False, "forgotten")])
def test_a_closed_call_was_finished_if_it_has_its_results(has_results, state):
    path = shutil.copy(DATA / "format_1_unfinished.sqlite", "old.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE calls SET state = 'closed'")
        db.execute("DELETE FROM results")
        db.execute("INSERT INTO results SELECT id, x'' FROM jobs WHERE ?", (has_results,))
    with Journal(path).transaction() as db:
        assert {row["state"] for row in db.execute("SELECT state FROM calls")} == {state}
