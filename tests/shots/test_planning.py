import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit_aer.noise import NoiseModel
from support import quick

from qmc_qiskit import (
    Aer,
    BackendError,
    Device,
)
from qmc_qiskit.shots import plan_shots, planning


def test_a_plan_holds_under_real_sampling(iris, trained):
    clf, X = trained(entanglement="ring"), iris[0][::3]
    ideal, plan = (plan_shots(clf, X, agreement=0.93, backend=b) for b in (None, "fake_manila"))
    assert plan.shots > 3 * ideal.shots
    assert (
        plan.qpu_seconds
        == trained(entanglement="ring", backend="fake_manila", shots=plan.shots)
        .estimate(X)
        .device_seconds
    )
    exact = clf.predict(X)
    limit = trained(entanglement="ring", backend=Device("fake_manila", exact=True)).predict(X)
    assert plan.flipped_rows.tolist() == np.flatnonzero(limit != exact).tolist()
    sampled = clf.set_params(backend="fake_manila", shots=plan.shots).predict(np.tile(X, (8, 1)))
    assert_allclose([np.mean(sampled == np.tile(exact, 8)), plan.agreement], 0.93, atol=0.035)


@pytest.mark.parametrize("agreement", [0.8, 0.97])
def test_ruling_out_counts_early_leaves_the_plan_as_it_is(iris, trained, monkeypatch, agreement):
    clf, X = trained(), iris[0][::3]
    early = plan_shots(clf, X, agreement=agreement)
    monkeypatch.setattr(planning, "FIRST_TRIALS", planning.TRIALS)
    in_full = plan_shots(clf, X, agreement=agreement)
    assert early.shots is not None
    assert (early.shots, early.agreement) == (in_full.shots, in_full.agreement)


def test_a_plan_says_what_it_cannot_do(iris, trained):
    # Qubit 0 always reads 1, so class 0 can never win.
    stuck = NoiseModel()
    stuck.add_readout_error([[0, 1], [0, 1]], [0])
    hopeless = plan_shots(trained(), iris[0], backend=Aer(noise_model=stuck))
    assert hopeless.shots is None
    assert hopeless.flipped_rows.tolist() == list(range(50))
    assert "no count reaches" in repr(hopeless)
    wide = quick(n_qubits=18, n_layers=2, epochs=1).fit(iris[0][::50], iris[1][::50])
    with pytest.raises(BackendError, match="No exact reference"):
        plan_shots(wide, iris[0][:1], backend="fake_cairo")
