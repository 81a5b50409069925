"""Repeats: a call that an earlier run finished is neither paid for nor replayed by guess."""

import contextlib
import shutil
import sqlite3

import pytest
from ibm_support import LABELS, ROWS, assert_accounts_agree, fitted, learner
from numpy.testing import assert_array_equal
from stand_in import COMPLETED, QUEUED
from support import TESTS, cli, run_script

from qmc_qiskit import BackendError, IBMRuntime, Journal
from qmc_qiskit.ibm import owners
from qmc_qiskit.ibm.tracking import Tracker


@pytest.fixture
def next_run(monkeypatch):
    """Calling it ends the present run, as the journal sees it, and starts another."""
    runs = ["run 0"]
    monkeypatch.setattr(owners, "me", lambda: runs[-1])
    monkeypatch.setattr(owners, "my_parent", lambda: None)
    monkeypatch.setattr(owners, "is_alive", lambda owner: owner == runs[-1])
    return lambda: runs.append(f"run {len(runs)}")


def measure(repeat=None, **settings):
    return fitted(IBMRuntime("ibm_calm", repeat=repeat, **settings)).measure(ROWS)


def job_of(repeat=None):
    (job_id,) = measure(repeat).job_ids
    return job_id


def test_a_script_that_exits_with_a_message_does_not_pay_twice(ibm):
    script = "import sys; from ibm_support import *; fitted().predict(ROWS); sys.exit('failed')"
    assert run_script(script).stderr.endswith("failed\n")
    with pytest.raises(BackendError, match=r"already paid.*ibm_calm.*job-0.*--repeat new"):
        measure()
    assert (job_of("reuse"), len(ibm.jobs)) == ("job-0", 1)


def test_one_option_chooses_between_the_result_and_new_shots(ibm, next_run):
    first = measure()
    next_run()
    Journal().set_budget(0)
    assert_array_equal(measure("reuse").values, first.values)
    next_run()
    Journal().set_budget(60)
    assert job_of("new") == "job-1"
    next_run()
    with pytest.raises(BackendError, match="job-1"):
        measure()
    assert (job_of("reuse"), len(ibm.jobs)) == ("job-1", 2)
    assert_accounts_agree(ibm)


def test_reuse_goes_through_a_runs_repeats_in_order_and_then_takes_new_shots(ibm, next_run):
    assert [job_of(), job_of()] == ["job-0", "job-1"]
    for count in (1, 3, 3):
        next_run()
        assert [job_of("reuse") for _ in range(count)] == [f"job-{i}" for i in range(count)]


@pytest.mark.parametrize("repeat", [None, "reuse", "new"])
def test_an_unfinished_call_goes_on_whatever_the_option(ibm, next_run, repeat):
    measure()
    next_run()
    ibm.endings = {1: QUEUED}
    with pytest.raises(TimeoutError):
        measure("new", timeout=0)
    next_run()
    ibm.jobs[1].state = COMPLETED
    assert (job_of(repeat), len(ibm.jobs)) == ("job-1", 2)


def test_an_interrupted_reuse_is_still_free_the_next_time(ibm, next_run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    measure()
    next_run()
    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "result", interrupt)
        with pytest.raises(KeyboardInterrupt):
            measure("reuse")
    assert job_of("reuse") == "job-0"


def test_an_unseeded_fit_is_reused_whole_and_never_paid_for(ibm, next_run):
    def fit(repeat):
        backend = IBMRuntime("ibm_calm", repeat=repeat)
        return learner(backend, epochs=1, random_state=None).fit(ROWS, LABELS).weights_

    weights = fit(None)
    next_run()
    assert_array_equal(fit("reuse"), weights)
    next_run()
    Journal().update(Journal().job("job-1")["id"], step="another step")
    with pytest.raises(BackendError, match="pays for none"):
        fit("reuse")
    assert len(ibm.jobs) == 2


def test_a_forgotten_call_starts_afresh(ibm, next_run):
    measure()
    next_run()
    cli("jobs", "--forget", "job-0")
    assert job_of() == "job-1"


@pytest.mark.parametrize(
    ("state", "has_result", "asks"),
    [("closed", True, True), ("finished", True, True), ("closed", False, False)],
)
def test_the_finished_and_given_up_calls_of_format_1(ibm, next_run, state, has_result, asks):
    measure()
    next_run()
    with contextlib.closing(sqlite3.connect(Journal().path)) as db, db:
        for column in ("opened", "circuits", "regions", "calibration", "shape", "fit_seed"):
            db.execute(f"ALTER TABLE calls DROP COLUMN {column}")
        db.execute("ALTER TABLE jobs DROP COLUMN started")
        db.execute("DROP TABLE tickets")
        db.execute("UPDATE calls SET state = ?", (state,))
        db.execute("DELETE FROM results WHERE ?", (not has_result,))
        db.execute("PRAGMA user_version = 1")
    if asks:
        with pytest.raises(BackendError, match="already paid"):
            measure()
    assert job_of("reuse") == ("job-0" if asks else "job-1")


@pytest.mark.parametrize("lacking", [(), ("shape", "fit_seed")])
def test_a_journal_of_format_2_keeps_its_calls_and_takes_new_ones(ibm, next_run, lacking):
    measure()
    next_run()
    with contextlib.closing(sqlite3.connect(Journal().path)) as db, db:
        for column in lacking:
            db.execute(f"ALTER TABLE calls DROP COLUMN {column}")
        db.execute("PRAGMA user_version = 2")
    assert (job_of("reuse"), job_of("new")) == ("job-0", "job-1")


@pytest.mark.parametrize("name", ["format_1_journal.sqlite", "format_1_unfinished.sqlite"])
def test_migration_keeps_every_job_budget_and_result(name):
    def content():
        with contextlib.closing(sqlite3.connect(name)) as db:
            tables = "jobs", "budgets", "results"
            rows = [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
            # Format 1 had 13 columns for a job.
            return [[row[:13] for row in table] for table in rows]

    shutil.copy(TESTS / "data" / name, name)
    before = content()
    for _ in range(2):
        assert Journal(name).jobs()
    assert content() == before


def test_the_option_is_checked_and_is_no_part_of_the_identity():
    assert IBMRuntime(repeat="new").identity == IBMRuntime().identity
    with pytest.raises(ValueError, match="repeat"):
        IBMRuntime(repeat="again")


@pytest.mark.parametrize("first", [0, 1])
def test_a_rerun_that_strays_from_the_paid_jobs_stops_before_it_pays_again(ibm, next_run, first):
    def fit():
        return learner(IBMRuntime("ibm_calm", timeout=0), epochs=2).fit(ROWS, LABELS)

    ibm.endings = {2: QUEUED}
    with pytest.raises(TimeoutError):
        fit()
    next_run()
    ibm.jobs[2].state = COMPLETED
    Journal().update(Journal().job(f"job-{first}")["id"], step="angles that were rounded otherwise")
    with pytest.raises(BackendError, match=f"cannot use {3 - first} of the jobs.*job-{first}"):
        fit()
    assert len(ibm.jobs) == 3
    cli("jobs", "--forget", "job-1")
    assert (len(fit().history_), len(ibm.jobs)) == (2, 7)


def test_jobs_that_a_checkpoint_skips_do_not_stop_a_rerun(ibm, next_run):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learner(epochs=2, checkpoint="c.qmc", callback=interrupt).fit(ROWS, LABELS)
    next_run()
    learner(epochs=2, checkpoint="c.qmc").fit(ROWS, LABELS)
    assert len(ibm.jobs) == 4
