"""Shots on simulators and fake devices: their statistics, their seeds and their bit order."""

import numpy as np
import pytest
import qiskit_ibm_runtime as runtime
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit, primitives
from qiskit.circuit import Parameter, ParameterVector
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, PassManager
from qiskit_aer import AerSimulator, noise
from qiskit_aer import primitives as aer_primitives
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.model_selection import StratifiedKFold
from support import ROOT, cli, qiskit_values, quick, random_point

from qmc_qiskit import (
    Aer,
    BackendError,
    Device,
    FidelityLoss,
    Measurement,
    ModelCircuit,
    PauliSet,
    Primitives,
    ProjectorSet,
    QuantumClassifier,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.backends.results import PSEUDO_SHOTS
from qmc_qiskit.model.quantum_model import evaluator_of

CIRCUIT = reuploading_circuit(3, 1)
SETS = {
    "commuting": (PauliSet.commuting(4, 3), 1),
    "qubit-wise": (PauliSet(["IIX", "IYX", "ZYI"]), 1),
    "general": (PauliSet.xyz(2, 3), 1),
    "non-commuting": (PauliSet.noncommuting(4, 3), 3),
    "projectors": (ProjectorSet(3), 1),
}


def shot_variance(scored, values):
    return 1 - values**2 if isinstance(scored, PauliSet) else values * (1 - values)


@pytest.mark.parametrize("backend", ["aer", "native"])
@pytest.mark.parametrize("name", SETS)
def test_unbiased_with_binomial_variance(name, backend):
    (scored, n_bases), (X, weights) = SETS[name], random_point(CIRCUIT, 1, seed=3)
    model = QuantumModel(CIRCUIT, scored, backend=backend, shots=100, seed=0)
    runs = [model.measure(X, weights) for _ in range(200)]
    values, exact = (
        np.array([run.values for run in runs]),
        qiskit_values(CIRCUIT, scored, X, weights),
    )
    variance = shot_variance(scored, exact) / 100
    assert (np.abs(values.mean(axis=0) - exact) < 4 * np.sqrt(variance / 200)).all()
    assert_allclose(values.var(axis=0, ddof=1), variance, rtol=0.35)
    errors = np.mean([run.standard_errors**2 for run in runs], axis=0)
    # Errors are widened a little, so that they are never 0.
    assert_allclose(errors, variance, rtol=0.1, atol=PSEUDO_SHOTS / 100**2)
    assert_allclose(values * 100, np.round(values * 100), atol=1e-9)
    assert model.estimate(7).circuits == 7 * n_bases


SAMPLING = [
    "aer",
    "native",
    "fake_manila",
    Primitives(sampler=primitives.StatevectorSampler(seed=1)),
    Primitives(sampler=aer_primitives.SamplerV2(seed=1)),
    Primitives(estimator=primitives.BackendEstimatorV2(backend=AerSimulator(seed_simulator=1))),
    Primitives(sampler=runtime.SamplerV2(FakeManilaV2())),
    Primitives(sampler=aer_primitives.SamplerV2.from_backend(FakeManilaV2())),
    BasicSimulator(),
]


@pytest.mark.parametrize("backend", SAMPLING, ids=lambda b: getattr(b, "name", b))
def test_shots_are_fresh_and_replay_from_the_seed(backend):
    X, weights = random_point(CIRCUIT, 1)

    def run():
        model = QuantumModel(CIRCUIT, SETS["commuting"][0], backend=backend, shots=500, seed=4)
        return np.concatenate([model.expectations(X[[0, 0]], weights) for _ in range(2)])

    first = run()
    assert len(np.unique(first, axis=0)) == 4
    assert_array_equal(first, run())


def test_the_commuting_set_is_one_circuit_through_an_estimator(monkeypatch):
    submitted, run = [], AerSimulator.run
    monkeypatch.setattr(
        AerSimulator, "run", lambda *a, **k: submitted.append(run(*a, **k)) or submitted[-1]
    )
    monkeypatch.delattr("qmc_qiskit.backends.aer.primitives.AerSampler.run")
    model = QuantumModel(CIRCUIT, PauliSet.commuting(7, 3), shots=1000)
    model.expectations(*random_point(CIRCUIT, 7))
    assert [[run.shots for run in job.result().results] for job in submitted] == [[1000] * 7]


def shared_circuit():
    x, w, qc = ParameterVector("x", 1), ParameterVector("w", 2), QuantumCircuit(2)
    qc.ry(w[0] * x[0], 0)
    qc.cry(w[1], 0, 1)
    qc.rx(w[0], 1)
    qc.rzz(2 * w[1] + x[0], 0, 1)
    qc.ry(w[0], 0)
    return ModelCircuit(qc, inputs=x, weights=w)


@pytest.mark.parametrize("backend", ["aer", "native"])
@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IX", "ZY", "ZZ"])])
def test_shift_gradients_are_unbiased(scored, backend):
    circuit, loss = shared_circuit(), FidelityLoss()
    X, weights = random_point(circuit, 1)
    exact = QuantumModel(circuit, scored).gradients(X, [1], weights, loss)
    model = QuantumModel(circuit, scored, backend=backend, shots=32, seed=0)
    by_weight, by_input = model.jacobians(np.repeat(X, 200, axis=0), weights)
    cotangent = loss(exact.values, np.array([1]))[1][0]
    samples = cotangent @ np.concatenate([by_weight, by_input], axis=2)
    error = samples.mean(axis=0) - [*exact.weights, *exact.inputs[0]]
    assert (np.abs(error) < 4 * samples.std(axis=0) / np.sqrt(200)).all()
    assert samples.std(axis=0).min() > 0


def test_spsa_points_along_the_gradient():
    circuit, scored = reuploading_circuit(3, 2), ProjectorSet(3)
    X, weights = random_point(circuit, 1)
    arguments = np.repeat(X, 20_000, axis=0), np.zeros(20_000, int), weights, FidelityLoss()
    exact = QuantumModel(circuit, scored, backend="native").loss_and_gradient(*arguments)[1]
    model = QuantumModel(circuit, scored, backend="native", shots=64, gradient="spsa", seed=0)
    estimate = model.loss_and_gradient(*arguments)[1]
    assert estimate @ exact / np.linalg.norm(estimate) / np.linalg.norm(exact) > 0.98
    assert model.estimate(10, gradient=True).circuits == 30


@pytest.mark.parametrize(
    "backend", [*SAMPLING[:2], *SAMPLING[3:5], GenericBackendV2(11, noise_info=False, seed=0)]
)
@pytest.mark.parametrize(("n_qubits", "flipped", "wanted"), [(3, [0], 1), (10, [1, 9], 514)])
def test_bit_order(backend, n_qubits, flipped, wanted):
    x, qc = Parameter("x"), QuantumCircuit(n_qubits)
    qc.rx(x, flipped)
    circuit = ModelCircuit(qc, inputs=[x], weights=[])
    model = QuantumModel(circuit, ProjectorSet(2**n_qubits), backend=backend, shots=20)
    result = model.measure([[np.pi]], [], outcomes=True)
    assert result.values[0, wanted] == 1
    assert result.outcomes[0][0] == {format(wanted, f"0{n_qubits}b"): 20}


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IIXX", "IIYY", "ZIII"])])
def test_layout_and_routing_on_a_large_target(scored, level):
    line = GenericBackendV2(127, coupling_map=CouplingMap.from_line(127), noise_info=False, seed=0)
    device = Device(line, layout=[103, 104, 106, 105], optimization_level=level)
    circuit = reuploading_circuit(4, 2)
    X, weights = random_point(circuit, 2)
    model = QuantumModel(circuit, scored, backend=device, shots=8000, seed=0)
    exact = qiskit_values(circuit, scored, X, weights)
    assert_allclose(model.expectations(X, weights), exact, atol=0.05)
    assert evaluator_of(model).layout == (103, 104, 106, 105)
    assert model.estimate(1).two_qubit_gates > 8
    assert model.circuits()[0].num_qubits == 127


def test_general_groups_can_be_declined():
    scored = PauliSet.xyz(2, 3)
    grouped, declined = (
        QuantumModel(CIRCUIT, scored, backend=Device("fake_manila", qubit_wise=flag)).estimate(1)
        for flag in (False, True)
    )
    assert (grouped.circuits, declined.circuits) == (1, 3)


def test_a_pass_manager_that_does_not_fit_the_device_is_refused():
    model = QuantumModel(
        CIRCUIT, ProjectorSet(2), backend=Device("fake_manila", pass_manager=PassManager())
    )
    with pytest.raises(BackendError, match=r"'rx' on qubits \(0,\), which the device does not"):
        model.expectations(*random_point(CIRCUIT))


@pytest.mark.parametrize(
    "estimator", [primitives.StatevectorEstimator(), aer_primitives.EstimatorV2()]
)
def test_estimators_that_only_add_noise(estimator):
    scored, point = SETS["non-commuting"][0], random_point(CIRCUIT)
    model = QuantumModel(CIRCUIT, scored, backend=Primitives(estimator=estimator))
    assert_allclose(model.expectations(*point), qiskit_values(CIRCUIT, scored, *point), atol=1e-12)
    model.shots = 100
    with pytest.raises(ValueError, match="does not sample"):
        model.expectations(*point)


def test_noisy_expectation_in_closed_form():
    """Depolarising after CX, a bit flip at measurement, then an uneven readout error."""
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.2, 2), "cx")
    model.add_all_qubit_quantum_error(noise.pauli_error([("X", 0.1), ("I", 0.9)]), "measure")
    model.add_readout_error([[0.95, 0.05], [0.15, 0.85]], [1])
    circuit, scored = reuploading_circuit(2, 1, entanglement="chain"), PauliSet(["IZ", "ZI"])
    point = random_point(circuit)
    prepared = 0.8 * 0.8 * qiskit_values(circuit, scored, *point)
    read = prepared * [1, 0.8] + [0, 0.1]
    noisy = QuantumModel(circuit, scored, backend=Aer(noise_model=model), seed=0)
    assert_allclose(noisy.expectations(*point), read, atol=1e-10)
    noisy.mitigation = "readout"
    assert_allclose(noisy.expectations(*point), prepared, atol=1e-10)
    noisy.mitigation, noisy.shots = None, 20_000
    assert_allclose(noisy.expectations(*point), read, atol=0.03)


@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IIZ", "IZZ", "XII"])])
def test_mitigation_removes_readout_error(scored):
    model = noise.NoiseModel()
    for qubit, (up, down) in enumerate([(0.02, 0.2), (0.15, 0.1), (0.1, 0.25)]):
        model.add_readout_error([[1 - up, up], [down, 1 - down]], [qubit])
    point = random_point(CIRCUIT, 6)
    exact = qiskit_values(CIRCUIT, scored, *point)
    noisy = QuantumModel(CIRCUIT, scored, backend=Aer(noise_model=model), shots=20_000, seed=0)
    raw = np.abs(noisy.expectations(*point) - exact).mean()
    noisy.mitigation = "readout"
    assert np.abs(noisy.expectations(*point) - exact).mean() < raw / 3


@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_device_noise_shrinks_values_and_mitigation_wins_some_back(iris, trained, observables):
    X, centre = iris[0][::5], 0.25 * (observables == "projector")
    exact = trained(observables).expectations(X) - centre

    def signal(**settings):
        values = trained(observables, **settings).expectations(X) - centre
        return (values * exact).sum() / (exact**2).sum()

    limit = Device("fake_manila", exact=True)
    raw = signal(backend=limit)
    assert 0.35 < raw < 0.6
    assert signal(backend="fake_manila") == pytest.approx(raw, abs=0.03)
    assert raw + 0.01 < signal(backend=limit, mitigation="readout") < 1


def test_accuracy_with_shots_and_noise(iris):
    X, y = iris
    losses = []
    for seed, (train, test) in enumerate(
        StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    ):
        clf = QuantumClassifier(backend="native", random_state=seed).fit(X[train], y[train])
        exact, rows = clf.score(X[test], y[test]), np.tile(test, 2)
        settings = ({"backend": "aer", "shots": 1024}, {"backend": "fake_manila"})
        losses.append([exact - clf.set_params(**s).score(X[rows], y[rows]) for s in settings])
    assert (np.mean(losses, axis=0) <= [0.015, 0.04]).all()


def test_training_from_scratch_with_shots_on_aer():
    report = cli("train", ROOT / "configs" / "iris_shots.toml", "--out", "m.qmc").stdout
    assert float(report.split("accuracy ")[1].split()[0]) >= 0.9


def test_fine_tuning_and_its_estimate(iris, trained):
    clf = trained(warm_start=True, shots=[16, 64], epochs=4, early_stopping=True)
    estimate, before = clf.estimate(*iris), clf.weights_
    assert_array_equal(clf.weights_, before)
    clf.fit(*iris)
    assert 0 < np.abs(clf.weights_ - before).max() < 0.5
    assert clf.history_["total_shots"].iloc[-1] == estimate.executions == (135 * 3 + 15) * 160
    assert (estimate.qpu_seconds, clf.score(*iris) > 0.9) == (0, True)


def test_more_shots_are_new_shots_and_ties_are_fair(iris, trained):
    clf, X = trained("noncommuting", shots=10), iris[0][:3]
    assert clf.measure(X).total_shots.tolist() == [30] * 3
    result = clf.set_params(shots=4000).measure(X)
    assert result.total_shots.tolist() == [12_000] * 3
    assert_allclose(result.values, clf.set_params(shots=None).expectations(X), atol=0.07)
    clf = quick(initial_weights=np.zeros(24), learning_rate=1e-12, angle_range=None, epochs=1)
    tied = clf.fit(np.zeros((3, 4)), [0, 1, 2]).set_params(shots=4).predict(np.zeros((3000, 4)))
    assert_allclose(np.bincount(tied), 1000, rtol=0.1)


def test_results_are_saved_with_their_counts(iris, trained):
    result = trained("noncommuting", backend="fake_manila", shots=50).measure(
        iris[0][:4], counts=True
    )
    result.save("r.qmc")
    loaded = Measurement.load("r.qmc")
    assert loaded.to_frame().equals(result.to_frame())
    assert (loaded.backend, loaded.layout, loaded.job_ids) == (
        "fake_manila",
        result.layout,
        result.job_ids,
    )
    assert len(loaded.job_ids) == 1
    for basis, counts in zip(loaded.bases, loaded.counts, strict=True):
        from_counts = (counts[2].get("0", 0) - counts[2].get("1", 0)) / 50
        assert from_counts == pytest.approx(result.values[2, basis["classes"][0]])
