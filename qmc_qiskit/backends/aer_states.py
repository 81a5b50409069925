"""Exact states from Aer, handed to the compiled adjoint sweep."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator

from qmc_qiskit.backends.aer_running import bound_results
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, LoweredCircuit
from qmc_qiskit.simulators.statevector import Simulator
from qmc_qiskit.simulators.statevector.terms import TermTable

# Aer's results take kilobytes per row, however small the state. More of them at once would live
# long enough to set off full garbage collections.
MAX_BLOCK_ROWS = 256


class AerStates(Simulator):
    """A simulator whose forward pass is Aer's.

    Each run of rotations goes to Aer as one `u` gate with plain parameters. That is its fastest
    form, and it avoids the gates that Aer binds wrongly.
    """

    held_copies, runs_members = 3, False
    # Binding and dispatching a gate takes about as long as updating this many amplitudes.
    gate_overhead = 500

    def __init__(self, circuit: LoweredCircuit):
        super().__init__(circuit)
        self.block_rows = min(self.block_rows, MAX_BLOCK_ROWS)
        self.circuit = QuantumCircuit(circuit.n_qubits)
        parameters = iter(ParameterVector("u", 3 * self.n_runs))
        open_runs: set[int] = set()
        for gate in circuit.gates:
            if gate.name == "cx":
                self.circuit.cx(*gate.qubits)
                open_runs -= set(gate.qubits)
            elif gate.qubits[0] not in open_runs:
                self.circuit.u(next(parameters), next(parameters), next(parameters), *gate.qubits)
                open_runs |= set(gate.qubits)
        self.circuit.save_statevector()
        self.aer: Any = AerSimulator(
            method="statevector",
            enable_truncation=False,
            fusion_enable=circuit.n_qubits > 16,
            runtime_parameter_bind_enable=True,
            max_parallel_experiments=0,
            max_parallel_threads=self.threads,
        )

    def run(self, angles: Angles, terms: TermTable, *, keep: bool) -> tuple[Array, Array]:
        w, x, y, z = self.quaternions(angles)
        half_sum, half_difference = np.arctan2(z, w), np.arctan2(-x, y)
        theta = 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))
        euler = np.stack([theta, half_sum + half_difference, half_sum - half_difference], axis=2)
        results = bound_results(self.aer, self.circuit, euler.reshape(len(euler), -1))
        vectors = [np.asarray(data["statevector"]) for data in results]
        # A `u` gate is the run's matrix times a phase.
        for vector, phase in zip(vectors, np.exp(-1j * half_sum.sum(axis=1)), strict=True):
            vector *= phase
        states = self.from_statevectors(vectors)
        return self.read(angles, terms, states), states
