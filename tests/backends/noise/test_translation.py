"""A noise model's errors on the gates of the user's circuit, against Aer on that circuit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit import library as gates
from qiskit.quantum_info import Pauli, random_unitary
from qiskit_aer import AerSimulator, noise
from support import finite_differences

from qmc_qiskit import (
    Aer,
    BackendError,
    CrossEntropy,
    Device,
    ModelCircuit,
    Native,
    PauliSet,
    QuantumModel,
)

X, W = Parameter("x"), Parameter("w")
POINT = np.array([[0.3]]), np.array([0.4])
LABELS = ["IIZ", "IZI", "IXY", "ZZZ"]
BACKENDS = {
    "native": lambda model: Native(noise_model=model),
    "aer": lambda model: Aer(noise_model=model),
    "own": lambda model: Device(AerSimulator(noise_model=model), exact=True),
}
GATES = [
    gates.XGate(),
    gates.IGate(),
    gates.HGate(),
    gates.TGate(),
    gates.SwapGate(),
    gates.CZGate(),
    gates.CXGate(label="weak_link"),
    gates.RXGate(X + W),
    gates.RYGate(W, label="slow"),
    gates.PhaseGate(W),
    gates.UGate(X, W, 0.2),
    gates.RZZGate(X * W),
    gates.UnitaryGate(random_unitary(4, seed=0), label="mixer"),
]


def around(gate):
    qc = QuantumCircuit(3)
    qc.ry(X, 0)
    qc.ry(W, 1)
    qc.cx(1, 2)
    qc.append(gate, [1, 0, 2][: gate.num_qubits])
    qc.s(0)
    qc.ry(0.5, 1)
    return qc


def error_on(name, n_qubits=1):
    """An error that commutes with nothing, so that its place and its qubits' order matter."""
    model, error = noise.NoiseModel(), noise.amplitude_damping_error(0.2)
    error = error.compose(noise.coherent_unitary_error(random_unitary(2, seed=1)))
    for _ in range(n_qubits - 1):
        error = error.tensor(noise.depolarizing_error(0.2, 1))
    model.add_all_qubit_quantum_error(error, name)
    return model


def aers_values(qc, model):
    bound = qc.assign_parameters({X: 0.3, W: 0.4}, strict=False)
    bound.save_density_matrix()
    run = AerSimulator(method="density_matrix", noise_model=model).run(bound, shots=1).result()
    return [[run.data()["density_matrix"].expectation_value(Pauli(p)).real for p in LABELS]]


def ours(qc, backend, **settings):
    circuit = ModelCircuit(qc, inputs=[X], weights=[W])
    return QuantumModel(circuit, PauliSet(LABELS), backend=backend, **settings)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.label or gate.name)
def test_an_error_follows_the_gate_as_written(gate, backend):
    qc, model = around(gate), error_on(gate.label or gate.name, gate.num_qubits)
    values = ours(qc, BACKENDS[backend](model)).expectations(*POINT)
    assert_allclose(values, aers_values(qc, model), atol=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("gate", [GATES[2], GATES[6], GATES[11]], ids=lambda gate: gate.name)
def test_shots_have_that_error_too(gate, backend):
    qc, model = around(gate), error_on(gate.label or gate.name, gate.num_qubits)
    result = ours(qc, BACKENDS[backend](model), shots=4000, seed=0).measure(*POINT)
    assert (np.abs(result.values - aers_values(qc, model)) < 4 * result.standard_errors).all()


@pytest.mark.parametrize("backend", ["native", "aer"])
def test_gradients_pass_through_a_gate_with_an_error(backend):
    model, loss = ours(around(GATES[11]), BACKENDS[backend](error_on("rzz", 2))), CrossEntropy(1)
    rows, weights = POINT
    slope = finite_differences(lambda w: loss(model.expectations(rows, w), [0])[0].mean(), weights)
    assert_allclose(model.loss_and_gradient(rows, [0], weights, loss)[1], slope, atol=1e-7)


@pytest.mark.parametrize("name", ["h", "x", "rx", "t"])
def test_translating_adds_no_gate_that_has_an_error_of_its_own(name):
    qc = around(gates.CRYGate(W))
    values = ours(qc, Native(noise_model=error_on(name))).expectations(*POINT)
    assert_allclose(values, ours(qc, "native").expectations(*POINT), atol=1e-12)


@pytest.mark.parametrize(("name", "n_qubits"), [("sx", 1), ("cx", 2), ("cz", 2)])
def test_other_gates_take_the_errors_of_the_basis_gates(name, n_qubits):
    qc, model = around(gates.SwapGate()), error_on(name, n_qubits)
    qc.h(0)
    basis = ["rz", "sx", "cz" if name == "cz" else "cx"]
    expected = aers_values(transpile(qc, basis_gates=basis, optimization_level=0), model)
    values = ours(qc, Native(noise_model=model)).expectations(*POINT)
    assert_allclose(values[0, :2], expected[0][:2], atol=1e-9)


def test_a_label_takes_the_place_of_the_name():
    qc, model = around(gates.CXGate(label="good")), error_on("cx", 2)
    values = ours(qc, Native(noise_model=model)).expectations(*POINT)
    assert_allclose(values[0, :2], aers_values(qc, model)[0][:2], atol=1e-9)


def test_gates_are_found_inside_subcircuits():
    flat, nested, model = around(gates.XGate()), QuantumCircuit(3), error_on("x")
    nested.append(flat.to_gate(), range(3))
    nested.append(gates.GlobalPhaseGate(0.3))
    values = ours(nested, Native(noise_model=model)).expectations(*POINT)
    assert_allclose(values, aers_values(flat, model), atol=1e-9)


@pytest.mark.parametrize("backend", ["native", "aer"])
@pytest.mark.parametrize("name", ["reset", "delay"])
def test_resets_and_delays_keep_their_errors(name, backend):
    qc, model = QuantumCircuit(3), error_on(name)
    qc.reset(0)
    qc.compose(around(gates.XGate()), inplace=True)
    qc.delay(100, 1)
    values = ours(qc, BACKENDS[backend](model)).expectations(*POINT)
    assert_allclose(values, aers_values(qc, model), atol=1e-9)


def test_an_error_on_three_qubits_runs_on_aer_and_is_refused_by_name_on_native():
    qc, model = around(gates.CCXGate()), error_on("ccx", 3)
    values = ours(qc, Aer(noise_model=model)).expectations(*POINT)
    assert_allclose(values, aers_values(qc, model), atol=1e-9)
    with pytest.raises(BackendError, match="'ccx'"):
        ours(qc, Native(noise_model=model)).expectations(*POINT)


def test_an_error_that_transpiling_would_lose_is_refused_by_name():
    line, flips, weak = [[0, 1], [1, 0], [1, 2], [2, 1]], error_on("x"), error_on("weak_link", 2)
    routed = transpile(
        around(GATES[0]), basis_gates=flips.basis_gates, coupling_map=line, optimization_level=0
    )
    for qc, backend, named in (
        (routed, Aer(noise_model=flips), "'x'"),
        (around(GATES[0]), Device(AerSimulator(noise_model=flips), layout=[2, 1, 0]), "'x'"),
        (around(GATES[6]), Device(AerSimulator(noise_model=weak, coupling_map=line)), "weak_link"),
    ):
        with pytest.raises(BackendError, match=f"{named}.* would be lost"):
            ours(qc, backend).expectations(*POINT)
