import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier, Gate, InverseModifier, Parameter
from qiskit.circuit.library import HamiltonianGate, PauliEvolutionGate, RXGate, RZZGate, UnitaryGate
from qiskit.quantum_info import Operator, SparseObservable, SparsePauliOp
from qiskit.synthesis import MatrixExponential, QDrift, SuzukiTrotter
from scipy.linalg import block_diag, expm
from support import finite_differences, qiskit_state, qiskit_values

from qmc_qiskit import ModelCircuit, PauliSet, ProjectorSet, QuantumModel

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

T = Parameter("t")
TILTED = SparsePauliOp(["X", "Z"])
ISING = SparsePauliOp(["ZZI", "IZZ", "IIX", "YII", "III"], [1, 0.5, -0.7, 0.3, 0.2])


def holding(operation, name=None):
    qc = QuantumCircuit(operation.num_qubits, name=name)
    qc.append(operation, qc.qubits)
    return qc


def after_rotations(operation):
    qc = QuantumCircuit(operation.num_qubits)
    for qubit in qc.qubits:
        qc.ry(0.3, qubit)
    qc.append(operation, qc.qubits)
    return ModelCircuit(qc, inputs=[], weights=qc.parameters)


def state_of(circuit, weights):
    model = QuantumModel(circuit, ProjectorSet(2), backend="native")
    return model.states(np.empty((1, 0)), weights)[0]


def test_an_evolution_is_no_trotter_step():
    model = QuantumModel(after_rotations(PauliEvolutionGate(TILTED, 1)), PauliSet(["Z", "X"]))
    assert np.allclose(model.expectations(np.empty((1, 0)), []), [[0.312, 0.939]], atol=5e-4)


GATES = {
    "evolution": lambda t: PauliEvolutionGate(ISING, t),
    "list of operators": lambda t: PauliEvolutionGate([ISING[:2], ISING[2:]], t),
    "projectors": lambda t: PauliEvolutionGate(SparseObservable("1+") + SparseObservable("XZ"), t),
    "two of eight qubits": lambda t: PauliEvolutionGate(SparsePauliOp(["IXIIIIZI", "IZIIIIII"]), t),
    "Suzuki": lambda t: PauliEvolutionGate(ISING, t, synthesis=SuzukiTrotter(reps=2)),
    "QDrift": lambda t: PauliEvolutionGate(ISING[:2], t, synthesis=QDrift(seed=1)),
    "matrix": lambda t: PauliEvolutionGate(ISING, t, synthesis=MatrixExponential()),
    "Hamiltonian": lambda t: HamiltonianGate(ISING, t),
    "controlled": lambda t: PauliEvolutionGate(TILTED, t).control(2, ctrl_state=1),
    "nested": lambda t: holding(holding(PauliEvolutionGate(ISING, t)).to_gate()).to_instruction(),
    "parameters that cancel": lambda t: RXGate(t - t - 1),
    "nearly nothing": lambda t: UnitaryGate(Operator(RZZGate(3e-5))),
    "named as a standard gate": lambda t: holding(RZZGate(t), name="cx").to_gate(),
}


@pytest.mark.parametrize("time", [0.8, T])
@pytest.mark.parametrize("name", GATES)
def test_the_state_is_that_of_statevector(name, time):
    circuit = after_rotations(GATES[name](time))
    weights = [0.8] * circuit.n_weights
    wanted = qiskit_state(after_rotations(GATES[name](0.8)), [], []).data
    assert np.allclose(state_of(circuit, weights), wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize("time", [0.8, T])
def test_an_annotated_evolution_is_exact(time):
    base = holding(PauliEvolutionGate(TILTED, time)).to_gate()
    circuit = after_rotations(AnnotatedOperation(base, [InverseModifier(), ControlModifier(1)]))
    start = np.kron(*[[np.cos(0.15), np.sin(0.15)]] * 2)
    control_first = [0, 2, 1, 3]
    wanted = block_diag(np.eye(2), expm(0.8j * TILTED.to_matrix())) @ start[control_first]
    assert np.allclose(state_of(circuit, [0.8] * circuit.n_weights), wanted[control_first])


@pytest.mark.parametrize("gradient", ["auto", "shift"])
@pytest.mark.parametrize("kind", [PauliEvolutionGate, HamiltonianGate])
def test_the_time_of_an_evolution_trains(kind, gradient):
    circuit, scored = after_rotations(kind(ISING, 2 * T)), PauliSet(["IIZ", "XYI"])
    X, weights = np.empty((1, 0)), np.array([0.4])
    model = QuantumModel(circuit, scored, backend="native", gradient=gradient)
    wanted = finite_differences(lambda w: qiskit_values(circuit, scored, X, w).sum(), weights)
    assert np.allclose(model.vjp(X, weights)[1](np.ones((1, 2)))[0], wanted, atol=1e-7)


@pytest.mark.parametrize(
    "gate",
    [
        PauliEvolutionGate(SparsePauliOp(["X" * 7, "Z" * 7]), T),
        holding(PauliEvolutionGate(TILTED, 1)).to_gate().control(annotated=False),
    ],
)
def test_what_has_no_exact_form_is_refused_until_it_is_decomposed(gate):
    with pytest.raises(ValueError, match=r"(?i)decompose it first"):
        after_rotations(gate)
    qc = holding(gate).decompose()
    circuit = ModelCircuit(qc, inputs=[], weights=qc.parameters)
    weights = [0.8] * circuit.n_weights
    assert np.allclose(state_of(circuit, weights), qiskit_state(circuit, [], weights).data)


def test_a_gate_without_a_definition_is_named():
    with pytest.raises(ValueError, match="mystery"):
        after_rotations(Gate("mystery", 1, []))


def test_sign_has_a_value_and_no_slope():
    x, qc = Parameter("x"), QuantumCircuit(1)
    qc.rx(T * (x - T).sign() + x.sign(), 0)
    model = QuantumModel(ModelCircuit(qc, inputs=[x], weights=[T]), PauliSet(["Z"]))
    X, signs = np.array([[-2.0], [0.1], [2.0]]), np.array([-1, -1, 1])
    angles = 0.3 * signs + np.sign(X[:, 0])
    values, pull_back = model.vjp(X, [0.3])
    by_weight, by_input = pull_back(np.ones((3, 1)))
    assert np.allclose(values[:, 0], np.cos(angles))
    assert np.allclose(by_weight, -np.sin(angles) @ signs)
    assert np.allclose(by_input, 0)
