"""Noisy expectations without shots, from Aer's density matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import IGate

from qmc_qiskit import checks
from qmc_qiskit.backends.base import BackendError, Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.backends.transpiling import TranspiledRunner, Transpiling
from qmc_qiskit.checks import Array


def bound_results(simulator: Any, circuit: QuantumCircuit, values: Array) -> list[dict[str, Any]]:
    """Run a circuit on Aer once per row of `values`, and return what each run saved."""
    if circuit.num_parameters:
        binds = [dict(zip(circuit.parameters, values.T.tolist(), strict=True))]
        result = simulator.run(circuit, parameter_binds=binds, shots=1).result()
    else:
        result = simulator.run([circuit] * len(values), shots=1).result()
    if not result.success or len(result.results) != len(values):
        raise BackendError(f"Aer failed: {result.status}")
    return [experiment.data.to_dict() for experiment in result.results]


class DensityRunner(TranspiledRunner):
    """The outcome probabilities that infinitely many shots on a noisy simulator would give."""

    def __init__(
        self, name: str, problem: Problem, options: Transpiling, simulator: Any, *, route: bool
    ):
        from qiskit_aer import AerSimulator

        super().__init__(name, problem, options, simulator.target if route else None)
        self._noise = simulator.options.noise_model
        self._aer = AerSimulator(
            method="density_matrix", noise_model=self._noise, max_parallel_experiments=0
        )

    def evaluate(self, gate_angles: Array, request: Request, rng: np.random.Generator) -> Evaluation:
        checks.fits_in_memory(
            32 << 2 * self.transpiled.n_active,
            f"The density matrix of {self.transpiled.n_active} qubits",
            "There is no exact noisy reference at this size: set shots.",
        )
        outcomes = []
        for circuit, columns, readout in zip(
            self._saving, self.transpiled.columns, self._readout, strict=True
        ):
            results = bound_results(self._aer, circuit, gate_angles[:, columns])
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
        errors = [] if self._noise is None else self._noise.to_dict()["errors"]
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
