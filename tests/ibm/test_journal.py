"""Who can read the journal, what it forgets, and when a result counts as delivered."""

import csv
import errno
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from ibm_support import LABELS, ROWS, fitted, learner
from sklearn.model_selection import cross_val_score
from support import cli, run_script

from qmc_qiskit import (
    BudgetError,
    IBMRuntime,
    Journal,
)
from qmc_qiskit.cli.output import Sheet


def submitted(cell, backend="ibm_calm"):
    fitted("native").save("m.qmc")
    Path("d.csv").write_bytes(f'patient,a,b\n"{cell}",0.1,0.2\n'.encode())
    options = "--backend", backend, "--shots", 8, "--keep", "patient", "--no-wait"
    return cli("predict", "m.qmc", "d.csv", *options).stdout.strip()


def test_only_its_owner_can_read_a_new_or_an_existing_journal():
    path = Journal().path
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    assert Journal().path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("backend", ["ibm_calm", "native"])
def test_forgetting_erases_the_kept_columns_from_the_file(ibm, backend):
    id = submitted("Ada Lovelace", backend)
    assert b"Lovelace" in Journal().path.read_bytes()
    cli("jobs", "--forget", id)
    assert b"Lovelace" not in Journal().path.read_bytes()


def test_an_id_stays_listed_until_its_output_is_written(ibm, monkeypatch):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    id = submitted("Ada\rLovelace")
    with monkeypatch.context() as patch:
        patch.setattr(Sheet, "write", disk_full)
        assert "No space" in cli("jobs", "--collect", id).stderr
    assert id in cli("jobs").stdout
    output = io.StringIO(cli("jobs", "--collect", id).stdout, newline="")
    assert [row["patient"] for row in csv.DictReader(output)] == ["Ada\rLovelace"]
    assert id not in cli("jobs").stdout


def test_the_budget_counts_what_a_running_fit_has_yet_to_submit(ibm):
    def meanwhile(_):
        with pytest.raises(BudgetError):
            fitted(shots=5000).predict(ROWS)
        raise KeyboardInterrupt

    # The fit is priced at 24 seconds and has used 4 by then. The prediction needs 9.
    Journal().set_budget(26)
    with pytest.raises(KeyboardInterrupt):
        learner(callback=meanwhile).fit(ROWS, LABELS)
    assert Journal().left() == 22


@pytest.mark.parametrize("use", [lambda n: IBMRuntime(budget=n), lambda n: Journal().budget(n)])
def test_a_number_is_not_the_name_of_a_budget(use):
    with pytest.raises(ValueError, match="set_budget"):
        use(2000)


def test_a_refusal_advises_only_what_would_make_this_call_cheaper(ibm):
    def advice(call, *arguments, **options):
        with pytest.raises(BudgetError) as refusal:
            call(*arguments, **options)
        words = "confidence", "gauss_newton", "adapt", "spsa"
        return [word for word in words if word in str(refusal.value)]

    Journal().set_budget(1)
    assert advice(learner().fit, ROWS, LABELS) == ["gauss_newton", "adapt"]
    assert advice(learner(gradient="shift").fit, ROWS, LABELS)[2:] == ["spsa"]
    assert advice(fitted().predict, ROWS) == ["confidence"]
    assert advice(fitted().measure, ROWS, confidence=0.9) == []
    assert advice(fitted(mitigation="readout").predict, ROWS) == []


def test_work_above_the_budget_is_refused_before_any_job(ibm):
    clf = fitted(shots=60_000)
    with pytest.raises(
        BudgetError, match=r"about 7\d QPU seconds.*price of 6\d.*60\.0 of 60.*with shots=30000"
    ):
        clf.predict(ROWS)
    with pytest.raises(BudgetError):
        learner(epochs=100).fit(ROWS, LABELS)
    assert not ibm.jobs
    assert "75.0 of 75" in cli("jobs", "--budget", 75).stdout
    clf.predict(ROWS)
    assert ibm.jobs[0].request["cost"] == 75


def test_clones_and_workers_draw_on_one_budget(ibm):
    Journal().set_budget(5)
    clf, X, y = learner(epochs=1, batch_size=None), np.tile(ROWS, (3, 1)), LABELS * 3
    code = f"""
        from sklearn.model_selection import cross_val_score
        import joblib, pickle
        clf, X, y = pickle.loads({pickle.dumps((clf, X, y))!r})
        with joblib.parallel_config("multiprocessing"):
            cross_val_score(clf, X, y, cv=2, n_jobs=2)
    """
    assert "BudgetError" in run_script(code).stderr
    assert 0 < len(ibm.jobs) <= 2
    clf.set_params(backend=IBMRuntime("ibm_calm", repeat="new"))
    with pytest.raises(BudgetError):
        cross_val_score(clf, X, y, cv=2, error_score="raise")
    assert ibm.charged <= 5
