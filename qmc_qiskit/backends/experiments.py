"""Experiments: the circuits that are measured, with what is needed to bind and to read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import LoweredCircuit
from qmc_qiskit.observables import Basis


@dataclass(frozen=True, eq=False)
class Experiment:
    """One circuit and the terms that its measurements give.

    Attributes:
        circuit: It ends in measurements. Classical bit j is the basis's j-th qubit, wherever
            routing has moved it. Its parameter `angle[g]` takes column g of the gate angles.
        basis: The terms, as functions of those bits.
        layout: The physical qubit on which each logical one starts, once placed on a device.
    """

    circuit: QuantumCircuit
    basis: Basis
    layout: tuple[int, ...] | None = None

    def parameter_values(self, gate_angles: Array) -> Array:
        """The (B, P) values of the circuit's parameters, for (B, G) gate angles."""
        return gate_angles[:, self._columns]

    def pull_back(self, gate_angles: Array, cotangent: Array) -> Array:
        """Map the (B, P) gradient of those values to that of the gate angles."""
        by_gate = np.zeros_like(gate_angles)
        by_gate[:, self._columns] = cotangent
        return by_gate

    @cached_property
    def _columns(self) -> list[int]:
        return [parameter.index for parameter in self.circuit.parameters]

    @cached_property
    def unmeasured(self) -> QuantumCircuit:
        """The same gates without the measurements, as an Estimator takes them."""
        steps = [step for step in self.circuit.data if step.name not in ("measure", "barrier")]
        return QuantumCircuit.from_instructions(steps, qubits=self.circuit.qubits)

    @cached_property
    def measured_qubits(self) -> list[int]:
        """The qubit behind each classical bit, after all routing swaps."""
        return measured_qubits(self.circuit)

    @cached_property
    def active_qubits(self) -> list[int]:
        """The qubits that a gate or a measurement touches."""
        touched = {qubit for step in self.unmeasured.data for qubit in step.qubits}
        indices = {self.circuit.find_bit(qubit).index for qubit in touched}
        return sorted(indices.union(self.measured_qubits))


def measured_qubits(circuit: QuantumCircuit) -> list[int]:
    """The qubit behind each classical bit."""
    steps = [step for step in circuit.data if step.name == "measure"]
    behind = {step.clbits[0]: circuit.find_bit(step.qubits[0]).index for step in steps}
    return [behind[bit] for bit in circuit.clbits]


def compile_experiments(circuit: LoweredCircuit, bases: Sequence[Basis]) -> list[Experiment]:
    """One experiment per basis, on logical qubits."""
    experiments = []
    for basis in bases:
        measured = QuantumCircuit(circuit.n_qubits, len(basis.qubits))
        measured.compose(circuit.to_qiskit(), inplace=True)
        measured.compose(basis.rotation, inplace=True)
        measured.measure(basis.qubits, range(len(basis.qubits)))
        experiments.append(Experiment(measured, basis))
    return experiments
