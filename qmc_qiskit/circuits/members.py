"""Members: several circuits of one shape side by side, each with inputs and weights of its own."""

import functools
from collections import defaultdict

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qmc_qiskit import checks
from qmc_qiskit.circuits.lowering import LoweredCircuit, Members
from qmc_qiskit.circuits.model_circuit import ModelCircuit
from qmc_qiskit.circuits.reuploading import MAX_GATES


def side_by_side(member: ModelCircuit, n_members: int) -> ModelCircuit:
    """The circuit of all members. Their qubits, inputs and weights follow one another.

    Raises:
        ValueError: If it would have too many gates.
    """
    if checks.count("n_members", n_members) == 1:
        return member
    if n_members * len(member.lowered.gates) > MAX_GATES:
        raise ValueError(f"n_members={n_members} gives more than {MAX_GATES:,} gates.")
    return _built(member, n_members)


@functools.lru_cache(maxsize=16)
def _built(member: ModelCircuit, n_members: int) -> ModelCircuit:
    one, width = _on_own_qubits(member), member.n_qubits
    x = ParameterVector("x", n_members * member.n_inputs)
    w = ParameterVector("w", n_members * member.n_weights)
    circuit, inputs, weights = QuantumCircuit(n_members * width), iter(x), iter(w)
    for first in range(0, circuit.num_qubits, width):
        own = {p: next(inputs) for p in member.inputs} | {p: next(weights) for p in member.weights}
        circuit.compose(one.assign_parameters(own), range(first, first + width), inplace=True)
    built = ModelCircuit(circuit, inputs=x, weights=w)
    built.member = member
    built.lowered.members = Members(member.lowered, _columns(built.lowered, member.lowered))
    return built


def _on_own_qubits(member: ModelCircuit) -> QuantumCircuit:
    """The member as it was written or, if it was transpiled, as it is read through its layout."""
    written, lowered = member.circuit, member.lowered
    if written.layout is None:
        return written
    slots, free = list(lowered.angles.slots), lowered.to_qiskit()
    circuit = free.assign_parameters([slots[slot] for slot in lowered.gate_slots])
    for parameter in set(written.parameters) - set(circuit.parameters):
        circuit.global_phase += 0 * parameter
    return circuit


def _columns(whole: LoweredCircuit, member: LoweredCircuit) -> np.ndarray:
    """Lowering may interleave the members, but it keeps the order of the gates on each qubit."""
    on_qubit = defaultdict(list)
    for column, gate in enumerate(gate for gate in whole.gates if gate.slot >= 0):
        on_qubit[gate.qubits[0]].append(column)
    remaining = {qubit: iter(columns) for qubit, columns in on_qubit.items()}
    qubits = [gate.qubits[0] for gate in member.gates if gate.slot >= 0]
    firsts = range(0, whole.n_qubits, member.n_qubits)
    return np.array([[next(remaining[first + q]) for q in qubits] for first in firsts], np.intp)
