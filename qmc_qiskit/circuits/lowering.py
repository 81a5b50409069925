"""Lowering to CX gates and one-qubit Pauli rotations.

After this step every parameterised gate has an angle of its own and obeys the two-term shift rule.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ControlFlowOp, Parameter, ParameterExpression, ParameterVector
from qiskit.circuit import Gate as QiskitGate

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits.angles import AngleMap, Angles, Expressions
from qmc_qiskit.storage import digest

ROTATIONS = ("rx", "ry", "rz")
_BASIS = (*ROTATIONS, "cx")
_IGNORED = ("barrier", "delay")

Angle: TypeAlias = float | ParameterExpression


class Gate(NamedTuple):
    """A CX or a rotation. A rotation takes its angle from `slot`, or is fixed if that is -1."""

    name: str
    qubits: tuple[int, ...]
    slot: int = -1
    angle: float = 0.0


class LoweredCircuit:
    """A circuit as a list of `Gate`, with the map from inputs and weights to their angles.

    Attributes:
        gate_slots: Shape (G,). The slot of each parameterised gate, in circuit order.
    """

    def __init__(
        self, circuit: QuantumCircuit, inputs: Sequence[Parameter], weights: Sequence[Parameter]
    ):
        self.n_qubits: int = circuit.num_qubits
        steps, self._phase = _unrolled(circuit)
        symbolic = [angle for _, _, angle in steps if isinstance(angle, ParameterExpression)]
        self.angles = AngleMap(symbolic, inputs, weights)
        self.gates = tuple(
            Gate(name, qubits, slot=self.angles.slots[angle])
            if isinstance(angle, ParameterExpression)
            else Gate(name, qubits, angle=angle)
            for name, qubits, angle in steps
        )
        self.gate_slots = np.array([g.slot for g in self.gates if g.slot >= 0], dtype=np.intp)

    def gate_angles(self, angles: Angles) -> Array:
        """The (N, G) angles of the parameterised gates."""
        shared = np.broadcast_to(angles.shared, (len(angles.rows), len(angles.shared)))
        return np.hstack([shared, angles.rows])[:, self.gate_slots]

    def global_phase(self, X: Array, weights: Array) -> Array:
        """The (N, 1) phase by which the user's circuit differs from the gates."""
        if isinstance(self._phase, ParameterExpression):
            return Expressions([self._phase], self.angles.columns)(X, weights)
        return np.full((len(X), 1), self._phase)

    def to_qiskit(self) -> QuantumCircuit:
        """The gates as a circuit whose parameter `angle[g]` is column g of `gate_angles`."""
        circuit = QuantumCircuit(self.n_qubits)
        parameters = iter(ParameterVector("angle", len(self.gate_slots)))
        for gate in self.gates:
            if gate.name == "cx":
                circuit.cx(*gate.qubits)
            else:
                angle = next(parameters) if gate.slot >= 0 else gate.angle
                getattr(circuit, gate.name)(angle, *gate.qubits)
        return circuit

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for equal circuits in any process."""
        names = [(p.name, column) for p, column in self.angles.columns.items()]
        return digest(self.n_qubits, self.gates, names, [str(e) for e in self.angles.slots])


def _unrolled(circuit: QuantumCircuit) -> tuple[list[tuple[str, tuple[int, ...], Angle]], Angle]:
    if not set(circuit.count_ops()) <= {*_BASIS, *_IGNORED}:
        _refuse_non_unitary(circuit)
        circuit = transpile(circuit, basis_gates=list(_BASIS), optimization_level=0)
    index = {qubit: i for i, qubit in enumerate(circuit.qubits)}
    steps = [
        (step.name, tuple(index[q] for q in step.qubits), _angle(*step.params))
        for step in circuit.data
        if step.name not in _IGNORED
    ]
    return steps, _angle(circuit.global_phase)


def _angle(value: Angle = 0.0) -> Angle:
    return value if isinstance(value, ParameterExpression) and value.parameters else float(value)


def _refuse_non_unitary(circuit: QuantumCircuit, inside: str = "") -> None:
    for step in circuit.data:
        operation = step.operation
        if step.is_standard_gate() or step.name in _IGNORED:
            continue
        if isinstance(operation, QiskitGate) or not hasattr(operation, "definition"):
            continue
        if isinstance(operation, ControlFlowOp) or operation.definition is None:
            raise ValueError(
                f"The circuit holds {step.name!r}{inside}, which cannot be differentiated. Use "
                "unitary gates only; the observables add the measurements."
            )
        _refuse_non_unitary(operation.definition, inside or f" inside {step.name!r}")
