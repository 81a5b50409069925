"""Noisy expectations without shots, from Aer's density matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import IGate
from qiskit.transpiler import Target

from qmc_qiskit import checks
from qmc_qiskit.backends.aer_primitives import bound_results
from qmc_qiskit.backends.base import BackendError, Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.backends.transpiling import TranspiledRunner, Transpiling
from qmc_qiskit.checks import Array

_EXACT = {"method": "density_matrix", "runtime_parameter_bind_enable": False}


class DensityRunner(TranspiledRunner):
    """The outcome probabilities that infinitely many shots on a noisy simulator would give."""

    def __init__(
        self,
        name: str,
        problem: Problem,
        options: Transpiling,
        target: Target | None,
        connect: Callable[[], Any],
    ):
        super().__init__(name, problem, options, target)
        self._connect = connect

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        checks.fits_in_memory(
            32 << 2 * self.transpiled.n_active,
            f"The density matrix of {self.transpiled.n_active} qubits",
            "There is no exact noisy reference at this size: set shots.",
        )
        outcomes = []
        for circuit, columns, readout in zip(
            self._saving, self.transpiled.columns, self._readout, strict=True
        ):
            results = bound_results(self._connect(), circuit, gate_angles[:, columns], **_EXACT)
            table = np.array([data["probabilities"] for data in results])
            for bit, matrix in enumerate(readout):
                table = (matrix @ table.reshape(-1, 2, 1 << bit)).reshape(table.shape)
            outcomes.append(Outcomes.of_table(np.maximum(table, 0)))
        inverse = list(map(np.linalg.inv, self._readout)) if self.problem.mitigation else None
        return Evaluation.of_outcomes(self.bases, outcomes, sampled=False, inverse_readout=inverse)

    @cached_property
    def _saving(self) -> list[QuantumCircuit]:
        circuits = [circuit.copy() for circuit in self.transpiled.unmeasured]
        for circuit, qubits in zip(circuits, self.transpiled.measured_qubits, strict=True):
            for qubit in qubits:
                # Aer matches errors by label, so this takes any quantum error of a measurement.
                circuit.append(IGate(label="measure"), [qubit])
            circuit.save_probabilities(qubits)
        return circuits

    @cached_property
    def _readout(self) -> list[Array]:
        """Per basis, shape (m, 2, 2): P(read | prepared) for each measured bit."""
        noise = self._connect().options.noise_model
        errors = [] if noise is None else noise.to_dict()["errors"]
        matrices = {
            tuple(error.get("gate_qubits", [()])[0]): np.transpose(error["probabilities"])
            for error in errors
            if error["type"] == "roerror"
        }
        if any(len(qubits) > 1 for qubits in matrices):
            raise BackendError("Readout errors that span several qubits need shots.")
        everywhere = matrices.get((), np.eye(2))
        return [
            np.array([matrices.get((qubit,), everywhere) for qubit in qubits])
            for qubits in self.transpiled.measured_qubits
        ]
