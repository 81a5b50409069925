"""Paid work that a release left half way ends as it did there, and no job is paid for twice."""

import contextlib
import json
import re
import sqlite3
import zipfile
from pathlib import Path

import pytest
from ibm_support import assert_accounts_agree
from numpy.testing import assert_allclose
from released_calls import DATA
from stand_in import COMPLETED, QUEUED, Submitted
from stopped_calls import CALLS, study
from support import cli

from qmc_qiskit import BackendError, Journal
from qmc_qiskit.studies.store import stored_cells

SCORING = {"first_cell_scoring": "job-0, job-1", "second_cell_scoring": "job-4, job-5"}
IMAGES = ["images", "first_release_images"]
TRAINING = [name for name in CALLS if name not in (*SCORING, *IMAGES)]
pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")


@pytest.fixture
def stopped(ibm, monkeypatch):
    """Restores files and paid jobs. Further jobs get the shots of the release's whole run."""

    def restore(name):
        with zipfile.ZipFile(DATA / "stopped" / f"{name}.zip") as archive:
            archive.extractall()
        whole = json.loads(Path("whole.json").read_text())
        for index, job in enumerate(whole["jobs"][: whole["paid"]]):
            ibm.jobs.append(Submitted(f"job-{index}", job["request"], COMPLETED, job["result"]))
        results = {f"job-{index}": job["result"] for index, job in enumerate(whole["jobs"])}
        monkeypatch.setattr(Submitted, "run", lambda job: results[job.id])
        return whole

    return restore


def assert_ends_as(whole, figures, ibm):
    assert_allclose(figures, whole["figures"], rtol=0, atol=1e-6)
    assert len(ibm.jobs) == len(whole["jobs"]) > whole["paid"]
    assert_accounts_agree(ibm)


def assert_next_angles_are_the_releases(whole, ibm):
    """A study's table has no weights, but the first new job shows them."""
    ours = ibm.jobs[whole["paid"]]
    theirs = Submitted("", whole["jobs"][whole["paid"]]["request"], COMPLETED)
    for items in zip(ours.program.items, theirs.program.items, strict=True):
        angles = (item.samplex_arguments["parameter_values"] for item in items)
        assert_allclose(*angles, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", TRAINING)
def test_a_fit_pays_only_for_the_jobs_that_were_missing(ibm, stopped, name):
    whole = stopped(name)
    assert_ends_as(whole, CALLS[name](), ibm)
    if name.endswith("cell_training"):
        assert_next_angles_are_the_releases(whole, ibm)


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_fit_goes_on_where_its_network_rounds_as_it_did(ibm, stopped, name):
    whole = stopped(name)
    try:
        figures = CALLS[name]()
    except BackendError as refusal:
        # Only a call that was recognised, and whose angles then differ, gives this message.
        if not re.match(r"An earlier release began this call.*job-1", str(refusal)):
            raise
        assert len(ibm.jobs) == whole["paid"]
        pytest.skip("This processor rounds otherwise, and the fit stopped before paying.")
    assert_ends_as(whole, figures, ibm)


@pytest.mark.parametrize("name", ["second_cell_training", "spare_qubits"])
def test_a_fit_that_is_stopped_once_more_goes_on_from_its_new_record(ibm, stopped, name):
    whole = stopped(name)
    ibm.endings[whole["paid"]] = QUEUED
    with pytest.raises((BackendError, TimeoutError), match=f"job-{whole['paid']}"):
        CALLS[name]()
    ibm.jobs[-1].state = COMPLETED
    assert_ends_as(whole, CALLS[name](), ibm)


@pytest.mark.parametrize("name", SCORING)
def test_a_cell_that_was_trained_names_those_jobs_and_can_reuse_them(ibm, stopped, name):
    whole = stopped(name)
    with pytest.raises(BackendError, match=f"{SCORING[name]}.*repeat='reuse'"):
        study(seeds=1 if name == "first_cell_scoring" else 2)
    assert len(ibm.jobs) == whole["paid"]
    assert_ends_as(whole, study(options=', repeat = "reuse"'), ibm)
    assert_next_angles_are_the_releases(whole, ibm)


@pytest.mark.parametrize("name", ["second_cell_scoring", "images", "layout"])
@pytest.mark.parametrize("hashes", ["calls SET key", "jobs SET step"])
def test_work_whose_hashes_came_out_otherwise_stops_before_paying(ibm, stopped, name, hashes):
    whole = stopped(name)
    with Journal().transaction() as db:
        db.execute(f"UPDATE {hashes} = 'from another processor ' || id")
    with pytest.raises(BackendError, match=r"(?=.*Nothing was submitted).*job-\d"):
        CALLS[name]()
    assert len(ibm.jobs) == whole["paid"]


@pytest.mark.parametrize("lacking", [(), ("shape", "fit_seed")])
def test_a_journal_of_the_format_between_the_releases_goes_on(ibm, stopped, lacking):
    """Format 2 had the tables of format 3, at first without two columns."""
    whole = stopped("upgraded_twice")
    with contextlib.closing(sqlite3.connect("journal.sqlite")) as db, db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
        for column in lacking:
            db.execute(f"ALTER TABLE calls DROP COLUMN {column}")
        db.execute("PRAGMA user_version = 2")
    assert_ends_as(whole, CALLS["upgraded_twice"](), ibm)


@pytest.mark.parametrize("stops_again", [False, True])
def test_a_study_with_only_a_begun_cell_keeps_its_defaults_for_all(ibm, stopped, stops_again):
    whole = stopped("first_cell_training")
    if stops_again:
        ibm.endings[whole["paid"]] = QUEUED
        with pytest.raises(BackendError, match=f"job-{whole['paid']}"):
            study(seeds=1)
        ibm.jobs[-1].state = COMPLETED
    assert_ends_as(whole, study(), ibm)
    recipes = [cell.recipe.settings for cell in stored_cells(Path("study/cells"))]
    assert [(one["learning_rate"], one["average"]) for one in recipes] == [(0.01, False)] * 2
    second_cells_first = Submitted("", whole["jobs"][4]["request"], COMPLETED)
    for items in zip(ibm.jobs[4].program.items, second_cells_first.program.items, strict=True):
        assert_allclose(*(item.samplex_arguments["parameter_values"] for item in items), atol=1e-5)


def test_the_study_command_takes_the_option_that_a_refusal_names(ibm, stopped):
    whole = stopped("first_cell_scoring")
    with pytest.raises(BackendError, match="--repeat reuse"):
        study(seeds=1)
    assert cli("study", "study.toml", "--out", "study", "--repeat", "reuse").exit_code == 0
    assert_ends_as(whole, study(), ibm)
