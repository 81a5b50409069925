"""Qiskit's own translation of a circuit into CX gates and one-qubit Pauli rotations."""

from collections.abc import Mapping
from typing import NamedTuple, Self, TypeAlias

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, ParameterExpression, Qubit
from qiskit.transpiler import TranspilerError

IGNORED = ("barrier", "delay")
_BASIS = ("rx", "ry", "rz", "cx")

Angle: TypeAlias = float | ParameterExpression


class BasisGate(NamedTuple):
    """A CX or a rotation, on qubits given by their index."""

    name: str
    qubits: tuple[int, ...]
    angle: Angle = 0.0

    @classmethod
    def of(cls, step: CircuitInstruction, index: Mapping[Qubit, int]) -> Self:
        """Read an instruction of a translated circuit."""
        return cls(step.name, tuple(index[q] for q in step.qubits), _angle(*step.params))


class Unrolled(NamedTuple):
    """A circuit as steps, with its global phase."""

    n_qubits: int
    steps: list[BasisGate]
    phase: Angle

    def to_qiskit(self) -> QuantumCircuit:
        """The steps as a circuit of standard gates."""
        circuit = QuantumCircuit(self.n_qubits, global_phase=self.phase)
        for name, qubits, angle in self.steps:
            if name == "cx":
                circuit.cx(*qubits)
            else:
                getattr(circuit, name)(angle, *qubits)
        return circuit


def unrolled(circuit: QuantumCircuit) -> Unrolled:
    """Translate a unitary circuit as Qiskit does, approximations included, ignoring its layout.

    Raises:
        ValueError: Qiskit cannot translate one of the gates.
    """
    circuit = translated(circuit)
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}
    steps = [BasisGate.of(step, index) for step in circuit.data if step.name not in IGNORED]
    return Unrolled(circuit.num_qubits, steps, _angle(circuit.global_phase))


def translated(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same translation as a circuit, which still has its barriers and delays."""
    if set(circuit.count_ops()) <= {*_BASIS, *IGNORED}:
        return circuit
    try:
        return transpile(circuit, basis_gates=list(_BASIS), optimization_level=0)
    except TranspilerError as error:
        raise ValueError(
            f"The circuit cannot be written as CX gates and rotations: {error.message}. "
            "Replace that gate by standard gates."
        ) from error


def defining_steps(step: CircuitInstruction) -> list[CircuitInstruction]:
    """The definition of an instruction, on the bits that the instruction has."""
    inner = step.operation.definition
    outer = dict(zip([*inner.qubits, *inner.clbits], [*step.qubits, *step.clbits], strict=True))
    return [
        own.replace(qubits=[outer[q] for q in own.qubits], clbits=[outer[c] for c in own.clbits])
        for own in inner.data
    ]


def _angle(value: Angle = 0.0) -> Angle:
    if not isinstance(value, ParameterExpression) or not value.parameters:
        return float(value)
    try:
        hash(value)
    except OverflowError:  # Qiskit cannot hash a negative constant, such as `t - t - 1`.
        return float(value.bind(dict.fromkeys(value.parameters, 0.0)))
    return value
