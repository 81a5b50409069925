"""Resets that come first on their qubits, where they do nothing."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Instruction, Qubit

from qmc_qiskit.circuits.unrolling import IGNORED, defining_steps


def without_leading_resets(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit without them, at any depth. A leading `initialize` becomes its preparation."""
    if not any(map(_resets, circuit.data)):
        return circuit
    result, used = circuit.copy_empty_like(), set[Qubit]()

    def opened(step: CircuitInstruction) -> Iterator[CircuitInstruction]:
        if step.name == "reset" and used.isdisjoint(step.qubits):
            return
        if step.name == "reset" or not _resets(step) or used.issuperset(step.qubits):
            yield step
            return
        result.global_phase += step.operation.definition.global_phase
        for inner in defining_steps(step):
            yield from opened(inner)

    for outer in circuit.data:
        for step in opened(outer):
            result.append(step)
            if step.name not in IGNORED:
                used.update(step.qubits)
    return result


def _resets(step: CircuitInstruction) -> bool:
    """Whether an instruction is a reset or holds one. A gate is unitary, so it is not opened."""
    if step.is_standard_gate() or isinstance(operation := step.operation, Gate):
        return False
    inner = operation.definition if isinstance(operation, Instruction) else None
    return step.name == "reset" or any(map(_resets, inner or ()))
