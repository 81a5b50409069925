"""Sums of Pauli strings: their values, their errors, and the classifier that takes them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator
from qiskit.quantum_info import Operator, Pauli, SparsePauliOp, random_pauli_list
from qiskit_aer import AerSimulator
from sklearn.datasets import load_iris
from support import cli, finite_differences, qiskit_state, quick, random_point

from qmc_qiskit import (
    CrossEntropy,
    Device,
    Measurement,
    ModelCircuit,
    PauliSet,
    Primitives,
    ProjectorSet,
    QuantumClassifier,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.observables import TrainedSums, name_or_set

X, Y = load_iris(return_X_y=True)
MIXED = ["IIIZ", "-IIZI", SparsePauliOp(["IZII", "IXXI", "IIII"], [0.5, 0.2, -0.1])]
EXACT = [
    "native",
    "aer",
    Device("fake_manila", exact=True, noise_scale=0),
    Primitives(estimator=StatevectorEstimator()),
]


def random_sums(seed, n_qubits=3):
    rng = np.random.default_rng(seed)
    strings = random_pauli_list(n_qubits, 8, seed=seed, phase=False)
    return [SparsePauliOp(strings[k : k + 5], rng.normal(size=5)) for k in range(3)]


def qiskit_sums(circuit, sums, inputs, weights):
    states = [qiskit_state(circuit, x, weights) for x in inputs]
    return np.real([[state.expectation_value(one) for one in sums] for state in states])


@pytest.mark.parametrize("backend", EXACT, ids=["native", "aer", "device", "primitives"])
def test_a_sum_after_one_rotation_has_its_closed_form(backend):
    circuit = QuantumCircuit(1)
    circuit.ry(angle := Parameter("x"), 0)
    sums = [SparsePauliOp(["Z", "X"], [0.5, 0.2])]
    model = QuantumModel(ModelCircuit(circuit, inputs=[angle], weights=[]), sums, backend=backend)
    assert_allclose(model.expectations([[0.7]], []), 0.5 * np.cos(0.7) + 0.2 * np.sin(0.7))


@pytest.mark.parametrize("backend", EXACT, ids=["native", "aer", "device", "primitives"])
@pytest.mark.parametrize("seed", range(3))
def test_random_sums_and_their_gradients_are_qiskits(backend, seed):
    circuit, sums = reuploading_circuit(3, 1, entanglement="chain"), random_sums(seed)
    (inputs, weights), y, loss = random_point(circuit, 2, seed), np.array([0, 2]), CrossEntropy(1)
    result = QuantumModel(circuit, sums, backend=backend).gradients(inputs, y, weights, loss)
    assert_allclose(result.values, qiskit_sums(circuit, sums, inputs, weights), atol=1e-9)
    slope = finite_differences(
        lambda w: loss(qiskit_sums(circuit, sums, inputs, w), y)[0].mean(), weights
    )
    assert_allclose(result.weights, slope, atol=1e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"backend": "native"},
        {"backend": "aer"},
        {"backend": Device("fake_guadalupe", copies=2), "mitigation": "readout"},
    ],
    ids=["native", "aer", "mitigated copies"],
)
def test_the_spread_over_200_repeats_is_the_reported_error(settings):
    """In a Bell state ZI and IZ are equal, so their sum and difference differ most in spread."""
    circuit = QuantumCircuit(2)
    circuit.ry(angle := Parameter("x"), 0)
    circuit.cx(0, 1)
    sums = [{"IZ": 1, "ZI": 1}, {"IZ": 1, "ZI": -0.5}, {"IZ": 0.5, "XI": 1, "IX": -0.3}]
    bell = ModelCircuit(circuit, inputs=[angle], weights=[])
    result = QuantumModel(bell, sums, shots=1024, seed=0, **settings).measure([[1.4]] * 200, [])
    assert_allclose(result.values.std(axis=0), result.standard_errors.mean(axis=0), rtol=0.13)
    assert result.standard_errors[0, 0] > 3 * result.standard_errors[0, 1]


def test_an_estimator_alone_gives_an_upper_bound_on_the_error():
    circuit, sums = reuploading_circuit(3, 1), random_sums(0)
    inputs, weights = random_point(circuit, 1)
    backend = Primitives(estimator=BackendEstimatorV2(backend=AerSimulator()))
    bound, exact = (
        QuantumModel(circuit, sums, backend=where, shots=2048, seed=0).measure(inputs, weights)
        for where in (backend, "aer")
    )
    assert (bound.standard_errors > 0.9 * exact.standard_errors).all()
    assert (np.abs(bound.values - exact.values) < 6 * bound.standard_errors).all()


def test_shared_terms_are_measured_once_in_commuting_groups():
    observables = name_or_set([{"IZ": 1, "XX": 2}, {"IZ": -1, "ZZ": 1}, "-ZI"])
    assert observables.terms.labels == ("IZ", "XX", "ZZ", "ZI")
    model = QuantumModel(reuploading_circuit(2, 1), observables, shots=100)
    assert len(model.circuits()) == 2


def test_plain_strings_are_a_pauli_set():
    assert name_or_set(["IZ", Pauli("ZI"), "+XX"]) == PauliSet(["IZ", "ZI", "XX"])


@pytest.mark.parametrize(
    ("observables", "message"),
    [
        ([SparsePauliOp("Z", 1j), "X"], "must be real"),
        ([{"Z": np.nan}, "X"], "finite"),
        ([SparsePauliOp("Z", np.array([Parameter("a")])), "X"], "a string and a number"),
        (["iZ", "-X"], "one number of qubits"),
        (["-Q", "X"], "I, X, Y and Z"),
        (["II", "IZ"], "Observable 0 is constant"),
        ([SparsePauliOp(["Z", "Z"], [1, -1]), "X"], "Observable 0 is constant"),
        (["-Z", {"Z": -1}], "Observable 1 repeats 0"),
        ([3, "Z"], "got 3"),
        ([], "needs a list"),
        (SparsePauliOp("Z"), "goes into a list"),
    ],
)
def test_bad_observables_are_refused(observables, message):
    with pytest.raises(ValueError, match=message):
        name_or_set(observables)


@pytest.mark.parametrize("observables", [MIXED, "trained", ProjectorSet(3, qubits=[2, 0])])
def test_the_fitted_observables_are_readable_and_survive_the_files(observables, tmp_path):
    clf = quick(observables=observables, n_layers=3, epochs=40, learning_rate=0.05).fit(X, Y)
    assert clf.score(X, Y) > 0.9
    expected = qiskit_sums(clf.model_.circuit, clf.observables_, clf.encode(X[::30]), clf.weights_)
    assert_allclose(clf.expectations(X[::30]), expected, atol=1e-9)
    clf.save(tmp_path / "model.qmc")
    loaded = QuantumClassifier.load(tmp_path / "model.qmc")
    assert_allclose(loaded.expectations(X[::30]), expected, atol=1e-9)
    clf.set_params(shots=64).measure(X[::30]).save(tmp_path / "result.qmc")
    assert Measurement.load(tmp_path / "result.qmc").observables.operators(4) == clf.observables_


def test_a_measurement_names_the_classes_of_each_basis_and_keeps_counts_only_if_asked():
    clf = quick(observables=MIXED).fit(X, Y).set_params(shots=32)
    result = clf.measure(X[:2])
    assert sorted(k for basis in result.bases for k in basis["classes"]) == [0, 1, 2, 2]
    assert result.counts is None
    assert len(clf.measure(X[:2], counts=True).counts) == 2


def test_one_observable_is_positive_for_the_second_of_two_classes():
    y = np.where(Y[:100], "b", "a")
    clf = quick(observables=["IIIZ"], epochs=20, learning_rate=0.1).fit(X[:100], y)
    z = qiskit_sums(clf.model_.circuit, [Pauli("IIIZ")], clf.encode(X[:100]), clf.weights_)[:, 0]
    assert np.where(z > 0, "b", "a").tolist() == clf.predict(X[:100]).tolist() == y.tolist()
    with pytest.raises(ValueError, match="3 classes, but there are 1"):
        clf.fit(X, Y)


def test_a_config_holds_sums(tmp_path):
    (config := tmp_path / "sums.toml").write_text(
        '[data]\nname = "iris"\n[model]\nepochs = 1\nbackend = "native"\n'
        'observables = ["IIIZ", "-IIZI", { IZII = 0.5, IXXI = 0.2, IIII = -0.1 }]\n'
    )
    assert cli("train", config, "--out", tmp_path / "m.qmc").exit_code == 0
    loaded = QuantumClassifier.load(tmp_path / "m.qmc").observables_
    assert [Operator(one) for one in loaded] == [Operator(SparsePauliOp(one)) for one in MIXED]


def test_the_gradient_of_trained_weights_holds_inside_and_at_the_bound():
    rng, start = np.random.default_rng(0), TrainedSums.local(2, 3)
    weights = (rng.normal(size=(2, 6)) * [[0.1], [3]]).ravel()
    terms, cotangent = rng.normal(size=(4, 5)), rng.normal(size=(4, 2))
    slope = finite_differences(
        lambda w: (start.with_weights(w).values(terms) * cotangent).sum(), weights
    )
    assert_allclose(start.with_weights(weights).weight_gradient(terms, cotangent), slope, atol=1e-7)


def test_trained_coefficients_stay_within_their_bound_and_need_one_basis():
    clf = quick(observables="trained", learning_rate=0.3, epochs=30).fit(X, Y)
    lengths = [np.linalg.norm(one.coeffs[one.paulis.z.any(axis=1)]) for one in clf.observables_]
    assert_allclose(max(lengths), 1)
    assert len(clf.set_params(shots=8).measure(X[:1]).bases) == 1


@pytest.mark.parametrize("shots", [None, 16])
def test_trained_observables_go_on_from_a_checkpoint_and_a_warm_start(shots, tmp_path):
    settings = {"observables": "trained", "encoding": "linear", "shots": shots}
    whole = quick(epochs=4, **settings).fit(X, Y)
    resumed = quick(epochs=2, checkpoint=tmp_path / "fit.qmc", **settings).fit(X, Y)
    warm = quick(epochs=2, warm_start=True, **settings).fit(X, Y).fit(X, Y)
    assert resumed.observables_ != whole.observables_
    assert resumed.set_params(epochs=4).fit(X, Y).observables_ == whole.observables_
    assert warm.observables_ == whole.observables_


def test_trained_observables_refuse_the_fidelity_loss():
    with pytest.raises(ValueError, match="loss='cross_entropy'"):
        quick(observables="trained", loss="fidelity").fit(X, Y)
