"""Bound and exported circuits, simulated by Qiskit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector
from support import qiskit_values, random_point

from qmc_qiskit import (
    Device,
    ModelCircuit,
    PauliSet,
    ProjectorSet,
    QuantumModel,
    reuploading_circuit,
)


def probabilities(circuit):
    """Of the classical bits, with one axis each, the last bit first."""
    used = sorted({circuit.find_bit(q).index for step in circuit.data for q in step.qubits})
    narrow, measured = QuantumCircuit(len(used)), {}
    for step in circuit.data:
        qubits = [used.index(circuit.find_bit(q).index) for q in step.qubits]
        if step.name == "measure":
            measured[circuit.find_bit(step.clbits[0]).index] = qubits[0]
        else:
            narrow.append(step.operation, qubits)
    return Statevector(narrow).probabilities([measured[bit] for bit in sorted(measured)])


def own_circuit():
    x, w, qc = ParameterVector("x", 2), ParameterVector("angle", 3), QuantumCircuit(3)
    qc.h([0, 1])
    qc.cry(w[2] * x[0], 0, 2)
    qc.rxx(w[0] + x[1], 1, 2)
    qc.ry(w[1], 0)
    qc.cx(2, 0)
    return ModelCircuit(qc, inputs=x[::-1], weights=w)


@pytest.mark.parametrize("circuit", [reuploading_circuit(4, 2), own_circuit()])
@pytest.mark.parametrize("backend", ["native", "fake_manila"])
@pytest.mark.parametrize("logical", [False, True])
def test_an_exported_row_gives_the_models_values(circuit, backend, logical):
    model, (X, weights) = QuantumModel(circuit, ProjectorSet(4)), random_point(circuit)
    (program,) = model.on(backend).qasm(X[1], weights, logical=logical)
    assert ("sx" in program) == (backend == "fake_manila" and not logical)
    assert_allclose(probabilities(qasm3.loads(program)), model.expectations(X, weights)[1], 0, 1e-8)


def test_each_copy_is_bound():
    circuit, backend = (
        reuploading_circuit(3, 2, entanglement="funnel"),
        Device("fake_fez", copies=2),
    )
    model, (X, weights) = QuantumModel(circuit, ProjectorSet(4)), random_point(circuit)
    (program,), values = model.on(backend).qasm(X[0], weights), model.expectations(X, weights)[0]
    assert_allclose(probabilities(qasm3.loads(program)), np.kron(values, values), atol=1e-8)


def test_each_basis_has_its_circuit():
    circuit, scored = reuploading_circuit(2, 2), PauliSet(["IX", "IY", "IZ"])
    X, weights = random_point(circuit)
    bound = QuantumModel(circuit, scored).circuits(X[0], weights, logical=True)
    values = [probabilities(one) @ [1, -1] for one in bound]
    assert_allclose(sorted(values), sorted(qiskit_values(circuit, scored, X, weights)[0]))


@pytest.mark.parametrize("logical", [False, True])
def test_unbound_circuits_refuse_values(logical):
    """One layer has just as many angles as inputs and weights."""
    model = QuantumModel(reuploading_circuit(2, 1), ProjectorSet(2))
    (unbound,) = model.circuits(logical=logical)
    assert unbound.num_parameters == 8
    with pytest.raises(TypeError, match=r"circuits\(x, weights\)"):
        unbound.copy().assign_parameters(np.arange(8.0))
    with pytest.raises(ValueError, match="both x and weights"):
        model.circuits([0.0, 0.0])


def test_the_logical_circuit_names_the_models_parameters():
    circuit = reuploading_circuit(3, 2)
    (unbound,) = QuantumModel(circuit, ProjectorSet(2), backend="fake_manila").circuits(
        logical=True
    )
    assert [s.params for s in unbound.data[:-1]] == [s.params for s in circuit.circuit.data]
