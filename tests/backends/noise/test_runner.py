"""Noisy values, probabilities, gradients and shots, on the compiled simulator and on Aer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RXGate, RZZGate
from qiskit.quantum_info import random_quantum_channel
from qiskit_aer import noise
from qiskit_aer.noise import LocalNoisePass
from support import finite_differences, quick, random_point

from qmc_qiskit import (
    Aer,
    BackendError,
    CrossEntropy,
    Device,
    ModelCircuit,
    Native,
    PauliSet,
    ProjectorSet,
    QuantumModel,
    reuploading_circuit,
)

DEVICES = {
    "cx": {"device": "fake_manila", "layout": [3, 0, 4, 1]},
    "ecr": {"device": "fake_sherbrooke", "layout": [2, 0, 1, 4]},
    "cz": {"device": "fake_fez", "layout": [16, 2, 4, 3], "noise_scale": 3},
}
SETS = [ProjectorSet(5), PauliSet(["IIXX", "IIYY", "ZIIZ", "IYIZ"])]


def random_circuit(seed):
    rng, x, w = np.random.default_rng(seed), ParameterVector("x", 2), ParameterVector("w", 5)
    qc, angles = QuantumCircuit(4), [*x, *w, x[0] * w[1], 0.4]
    for step in range(18):
        getattr(qc, f"r{'xyz'[rng.integers(3)]}")(angles[step % 9], int(rng.integers(4)))
        if step % 2:
            qc.cx(*rng.permutation(4)[:2].tolist())
    return ModelCircuit(qc, inputs=x, weights=w)


def assert_same_results(native, on_aer, point):
    mine, theirs = (model.measure(*point, outcomes=True) for model in (native, on_aer))
    assert (mine.simulator, theirs.simulator) == ("native", "aer")
    assert_allclose(mine.values, theirs.values, atol=1e-9, rtol=0)
    assert_allclose(native.expectations(*point), theirs.values, atol=1e-9, rtol=0)
    for ours, aers in zip(mine.outcomes, theirs.outcomes, strict=True):
        assert ours[1] == pytest.approx(aers[1], abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", DEVICES)
def test_devices_equal_aers_density_matrix(kind, seed):
    circuit, mitigation = random_circuit(seed), "readout" if seed == 3 else None
    native, on_aer = (
        QuantumModel(
            circuit,
            SETS[seed % 2],
            backend=Device(exact=True, simulator=name, **DEVICES[kind]),
            mitigation=mitigation,
        )
        for name in ("auto", "aer")
    )
    assert kind in native.circuits()[0].count_ops()
    assert_same_results(native, on_aer, random_point(circuit, 2, seed))


@pytest.mark.parametrize("basis", [["rz", "sx", "cx"], ["u", "cz"], ["rx", "ry", "rz", "cx"]])
def test_a_noise_model_equals_aers(basis):
    model = noise.NoiseModel(basis)
    model.add_all_qubit_quantum_error(
        noise.coherent_unitary_error(RZZGate(0.2).to_matrix()), basis[-1]
    )
    leak = noise.amplitude_damping_error(0.1).tensor(noise.phase_damping_error(0.3))
    model.add_quantum_error(leak, basis[-1], [2, 3], warnings=False)
    model.add_all_qubit_quantum_error(noise.reset_error(0.01, 0.02), basis[0])
    model.add_quantum_error(noise.QuantumError(random_quantum_channel(2, seed=0)), "measure", [1])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.03, 0.97]])
    model.add_readout_error([[0.99, 0.01], [0.2, 0.8]], [2], warnings=False)
    circuit = reuploading_circuit(4, 2)
    native, on_aer = (
        QuantumModel(circuit, SETS[1], backend=b(noise_model=model)) for b in (Native, Aer)
    )
    assert_same_results(native, on_aer, random_point(circuit, 2))


@pytest.mark.parametrize("scored", SETS, ids=["projectors", "paulis"])
@pytest.mark.parametrize("kind", DEVICES)
def test_adjoint_gradients_equal_finite_differences(kind, scored):
    circuit, loss, y = random_circuit(1), CrossEntropy(0.3), np.array([0, 1, 2])
    model = QuantumModel(circuit, scored, backend=Device(exact=True, **DEVICES[kind]))
    model.mitigation = "readout" if kind == "cx" else None
    X, weights = random_point(circuit)
    result = model.gradients(X, y, weights, loss)
    assert model.estimate(3, gradient=True).circuits == 3  # No circuit is shifted.

    def mean_loss(X, weights):
        return loss(model.expectations(X, weights), y)[0].mean()

    by_weight = finite_differences(lambda w: mean_loss(X, w), weights)
    assert np.abs(by_weight).max() > 0.01
    assert_allclose(result.weights, by_weight, atol=1e-7)
    assert_allclose(
        result.inputs, finite_differences(lambda x: mean_loss(x, weights), X), atol=1e-7
    )


@pytest.mark.parametrize("simulator", ["native", "aer"])
@pytest.mark.parametrize("pairs", [[(0, 1), (1, 2)], []], ids=["linked", "apart"])
def test_shots_follow_the_joint_probabilities(pairs, simulator):
    circuit = reuploading_circuit(3, 2, entanglement=pairs)
    device, point = Device("fake_manila", simulator=simulator), random_point(circuit, 2)
    model = QuantumModel(circuit, ProjectorSet(8), backend=device, shots=40_000, seed=0)
    result = model.measure(*point)
    exact = model.on(device.without_shot_noise()).expectations(*point)
    assert result.simulator == simulator
    assert (np.abs(result.values - exact) < 4 * result.standard_errors).all()


def test_training_under_noise_from_scratch_and_warm(iris, trained):
    noisy = Device("fake_manila", exact=True)
    assert quick(backend=noisy, n_layers=3, epochs=60).fit(*iris).score(*iris) > 0.9
    warm = trained(backend=noisy, warm_start=True, epochs=15).fit(*iris)
    losses = warm.history_["loss"].tail(15)
    assert losses.iloc[-1] < losses.iloc[0]
    assert warm.measure(iris[0][:1]).simulator == "native"


def test_what_cannot_be_represented_is_named():
    circuit = reuploading_circuit(2, 1)
    by_pass, shared = noise.NoiseModel(["rx", "ry", "rz", "cx"]), noise.NoiseModel()
    by_pass._custom_noise_passes.append(LocalNoisePass(lambda op, qubits: None, RXGate))
    shared.add_readout_error(np.full((4, 4), 0.25), [0, 1])
    for model, named in ((by_pass, "LocalNoisePass acts on 'rx'"), (shared, r"qubits \(0, 1\)")):
        with pytest.raises(BackendError, match=named):
            native = QuantumModel(circuit, ProjectorSet(4), backend=Native(noise_model=model))
            native.expectations(*random_point(circuit))


def slopes(backend, size, gradient="auto"):
    """The derivatives by weights and inputs, where whole runs of gates are nearly diagonal."""
    circuit, rng = reuploading_circuit(2, 2), np.random.default_rng(0)
    X, weights = np.array([[0.0, 0.0], [np.pi, 0.7], [np.pi / 2, 0.0]]), size * rng.normal(size=12)
    model = QuantumModel(circuit, PauliSet(["IZ", "XY", "YI"]), backend=backend, gradient=gradient)
    result = model.gradients(X, np.arange(3), weights, CrossEntropy(0.3))
    return np.concatenate([result.weights, result.inputs.ravel()])


@pytest.mark.parametrize("size", [0, 1e-8, 1e-6, 1e-3, 0.03])
def test_gradients_hold_at_the_poles_of_the_merged_angles(size):
    ideal, quiet = slopes("native", size), Device("fake_fez", exact=True, noise_scale=0)
    assert_allclose(slopes("aer", size), ideal, atol=1e-9)
    for gradient in ("auto", "shift"):
        assert_allclose(slopes(quiet, size, gradient), ideal, atol=1e-9)
    noisy = Device("fake_fez", exact=True)
    assert_allclose(slopes(noisy, size), slopes(noisy, size, "shift"), atol=0.02)
