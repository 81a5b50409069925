import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp
from support import quick

from qmc_qiskit import Journal, collect
from qmc_qiskit.shots import plan_shots, shot_curves
from qmc_qiskit.shots.resampling import Resampler


def wide(n_qubits, **settings):
    """A classifier of three trained sums, and its rows."""
    rng = np.random.default_rng(0)
    y = np.arange(30) % 3
    X = rng.normal(size=(3, n_qubits))[y] + rng.normal(size=(30, n_qubits))
    clf = quick(observables="trained", entanglement="brickwork", epochs=10).fit(X, y)
    return clf.set_params(**settings), X


def sampled_agreement(clf, X, repeats, **settings):
    sampled = copy.deepcopy(clf).set_params(**settings).predict(np.tile(X, (repeats, 1)))
    return np.mean(sampled == np.tile(clf.predict(X), repeats))


@pytest.mark.parametrize("source", ["exact", "measured"])
def test_sums_are_resampled_with_their_coefficients_and_offsets(iris, source):
    sums = [
        SparsePauliOp(["IIIZ", "IIZZ", "IIII"], [0.7, -0.5, 0.3]),
        SparsePauliOp(["IIIZ", "IIIX"], [-0.4, 0.9]),
        SparsePauliOp(["IIZI", "IIII"], [1.5, -0.2]),
    ]
    clf, X = quick(observables=sums).fit(*iris), iris[0][::15]
    rng, inputs = np.random.default_rng(0), clf.encode(X)
    execution = replace(clf.execution, shots=100_000)
    resampler = getattr(Resampler, source)(clf.fitted_model_, execution, inputs, rng)
    real = clf.set_params(shots=3).predict(np.tile(X, (2000, 1))).reshape(2000, -1)
    shares = [np.eye(3)[runs].mean(axis=0) for runs in (resampler.winners(3, 2000, rng), real)]
    assert_allclose(*shares, atol=0.05)


@pytest.mark.parametrize(
    ("n_qubits", "backend", "mitigation"), [(24, "native", None), (70, "fake_fez", "readout")]
)
def test_the_plan_of_a_wide_model_holds_under_joint_shots(n_qubits, backend, mitigation):
    clf, X = wide(n_qubits)
    settings = {"backend": backend, "mitigation": mitigation}
    planned = copy.deepcopy(clf).set_params(**settings)
    plan = plan_shots(planned, X, agreement=0.95)
    real = sampled_agreement(clf, X, 40, shots=plan.shots, **settings)
    assert plan.agreement == pytest.approx(real, abs=0.02)
    curve = shot_curves(planned, X, total_shots=[1])
    real = sampled_agreement(clf, X, 40, shots=1, **settings)
    assert curve["agreement"].item() == pytest.approx(real, abs=0.04)


def test_a_wide_model_is_priced_submitted_and_resampled_on_ibm(ibm):
    clf, X = wide(70)
    exact, X = clf.measure(X[:2]), X[:2]
    clf.set_params(backend="ibm_heron", shots=200)
    assert plan_shots(clf, X).shots
    assert not ibm.jobs
    result = collect(clf.submit(X, counts=True).id)
    assert Journal().budget() - Journal().left() == ibm.charged
    assert (abs(result.values - exact.values) < 4 * result.standard_errors).all()
    assert {len(outcome) for outcome in result.counts[0][0]} == {70}
    assert shot_curves(clf, X, total_shots=[1, 200])["agreement"].tolist()[1] == 1
