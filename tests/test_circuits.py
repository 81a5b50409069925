import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Pauli
from support import random_point

from qmc_qiskit import (
    CrossEntropy,
    ModelCircuit,
    PauliSet,
    ProjectorSet,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.circuits.light_cone import live_gates


@pytest.mark.parametrize(
    ("n_qubits", "entanglement", "pairs"),
    [
        (1, "ring", []),
        (2, "ring", [(0, 1), (1, 0)]),
        (3, "chain", [(0, 1), (1, 2)]),
        (3, [[2, 0]], [(2, 0)]),
    ],
)
def test_entanglement(n_qubits, entanglement, pairs):
    gates = reuploading_circuit(n_qubits, 1, entanglement=entanglement).lowered.gates
    assert [gate.qubits for gate in gates if gate.name == "cx"] == pairs


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda qc: qc.measure(0, 0), "'measure'"),
        (lambda qc: qc.reset(0), "'reset'"),
        (lambda qc: qc.initialize([0, 1], 0), "'reset' inside 'initialize'"),
        (lambda qc: qc.if_test((0, 1), QuantumCircuit(1), [0], []), "'if_else'"),
        (lambda qc: qc.rz(Parameter("stray"), 0), "neither inputs nor weights: stray"),
    ],
)
def test_what_cannot_be_differentiated_is_named(spoil, named):
    x, qc = Parameter("x"), QuantumCircuit(1, 1)
    qc.rx(x, 0)
    spoil(qc)
    with pytest.raises(ValueError, match=named):
        ModelCircuit(qc, inputs=[x], weights=[])


def test_an_undefined_angle_is_an_error():
    x, qc = Parameter("x"), QuantumCircuit(1)
    qc.rx(x.log(), 0)
    model = QuantumModel(ModelCircuit(qc, inputs=[x], weights=[]), PauliSet(["Z"]))
    with pytest.raises(ValueError, match="NaN or infinite"):
        model.expectations([[-1.0]], [])


@pytest.mark.parametrize("entanglement", ["ring", "chain", [(0, 2)]])
@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IIIZ", "IXYI"])])
def test_gates_outside_the_light_cone_have_no_gradient(entanglement, scored):
    qc = reuploading_circuit(4, 2, entanglement=entanglement).lowered.to_qiskit()
    circuit = ModelCircuit(qc, inputs=[], weights=qc.parameters)
    X, weights = random_point(circuit, 1)
    model = QuantumModel(circuit, scored, backend="native")
    slope = model.loss_and_gradient(X, [0], weights, CrossEntropy(1))[1]
    live = live_gates(circuit.lowered, *scored.generators(4))
    assert not live.all()
    assert np.array_equal(live, np.abs(slope) > 1e-13)


def test_named_sets():
    assert PauliSet.commuting(5, 3).labels == ("IIZ", "IZI", "ZII", "IZZ", "ZIZ")
    assert PauliSet.noncommuting(4, 2).labels == ("IX", "IY", "IZ", "XI")
    assert PauliSet.xyz(2, 3).labels == ("IXX", "IYY", "IZZ")
    assert (PauliSet.commuting(5, 3).locality, ProjectorSet(5).locality) == (2, 3)
    assert PauliSet.xyz(2, 2).groups() == ((0, 1, 2),)
    assert PauliSet.xyz(2, 2).groups(qubit_wise=True) == PauliSet.xyz(3, 3).groups()
    assert PauliSet.xyz(3, 3).groups() == ((0,), (1,), (2,))


@pytest.mark.parametrize("labels", [["ZI", "ZI"], ["II", "ZI"], ["Z", "ZI"], ["-Z"], [], "ZI"])
def test_bad_pauli_sets(labels):
    with pytest.raises(ValueError, match=r"duplicate|identity|one length|needs a list"):
        PauliSet(labels)


@pytest.mark.parametrize("seed", range(15))
def test_bases_give_each_string_its_value(seed):
    """Random sets include dependent strings, and rotations that flip a sign."""
    rng = np.random.default_rng(seed)
    labels = sorted({"".join(rng.choice(list("IXYZ"), 3)) for _ in range(14)} - {"III"})
    scored, circuit = PauliSet(labels), reuploading_circuit(3, 2)
    for group in scored.groups():
        assert all(Pauli(labels[i]).commutes(Pauli(labels[j])) for i in group for j in group)
    model = QuantumModel(circuit, scored, backend="native")
    from_outcomes = model.measure(*random_point(circuit), outcomes=True).values
    assert np.allclose(from_outcomes, model.expectations(*random_point(circuit)), atol=1e-12)
