"""Gauss-Newton fits on the stand-in."""

import re

import pytest
from ibm_support import LABELS, ROWS, assert_accounts_agree, fitted, learner
from numpy.testing import assert_array_equal

from qmc_qiskit import BudgetError, HiddenErrors, IBMRuntime, Journal, QuantumClassifier


def stop_after(epoch):
    def callback(progress):
        if progress.epoch == epoch:
            raise KeyboardInterrupt

    return callback


def test_iris_fits_the_default_budget_and_resumes_without_paying_twice(ibm, iris, next_run):
    ibm.hidden_errors, (X, y) = HiddenErrors(0), iris

    def script(callback=None):
        clf = QuantumClassifier(backend=IBMRuntime("ibm_heron", copies="auto"), callback=callback)
        return clf.fit(X, y)

    with pytest.raises(KeyboardInterrupt):
        script(stop_after(3))
    next_run()
    clf = script()
    assert (len(ibm.jobs), ibm.charged) == (12, 48)
    assert clf.score(X[::5], y[::5]) >= 0.85
    assert_accounts_agree(ibm)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_a_resumed_fit_ends_as_its_jobs_say(ibm, tmp_path, next_run, checkpointed):
    def script(callback=None, repeat=None, checkpoint=None):
        settings = {"optimizer": "gauss_newton", "epochs": 3, "n_layers": 1, "random_state": 0}
        clf = QuantumClassifier(backend=IBMRuntime("ibm_calm", repeat=repeat), **settings)
        return clf.set_params(callback=callback, checkpoint=checkpoint).fit(ROWS, LABELS).weights_

    path = tmp_path / "fit.qmc" if checkpointed else None
    with pytest.raises(KeyboardInterrupt):
        script(stop_after(2), checkpoint=path)
    next_run()
    assert_array_equal(script(checkpoint=path), script(repeat="reuse"))
    assert len(ibm.jobs) == 3


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: learner(epochs=30, shots=8), "fit"),
        (lambda: QuantumClassifier(backend="ibm_calm", n_layers=1, shots=4096), "fit"),
        (lambda: fitted(shots=100_000), "score"),
    ],
)
def test_each_setting_that_a_refusal_names_fits(ibm, make, method):
    Journal().set_budget(30)
    with pytest.raises(BudgetError, match="would fit with") as refusal:
        getattr(make(), method)(ROWS, LABELS)
    named = re.findall(r"with (shots|epochs)=(\d+)(?: and optimizer='(\w+)')?", str(refusal.value))
    assert named
    for name, value, optimizer in named:
        Journal().set_budget(30 + ibm.charged)
        clf = make().set_params(**{name: int(value)}, optimizer=optimizer or "auto")
        getattr(clf, method)(ROWS, LABELS)
