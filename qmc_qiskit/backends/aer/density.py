"""Noisy expectations without shots, from Aer's density matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import IGate
from qiskit.transpiler import Target

from qmc_qiskit import checks
from qmc_qiskit.backends import mitigation
from qmc_qiskit.backends.aer.primitives import bound_results
from qmc_qiskit.backends.base import Runner
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.experiments import Experiment, compile_experiments
from qmc_qiskit.backends.placement import TranspilerOptions, is_device, place
from qmc_qiskit.backends.problem import Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.checks import Array

_EXACT = {"method": "density_matrix", "runtime_parameter_bind_enable": False}


class DensityRunner(Runner):
    """The outcome probabilities that infinitely many shots on a noisy simulator would give."""

    def __init__(
        self,
        name: str,
        problem: Problem,
        options: TranspilerOptions,
        target: Target | None,
        connect: Callable[[], Any],
    ):
        super().__init__(name, problem, qubit_wise=options.qubit_wise)
        self._options, self._target, self._connect = options, target, connect
        self.on_device = is_device(target)

    @cached_property
    def experiments(self) -> list[Experiment]:
        logical = compile_experiments(self.problem.circuit, self.bases)
        return place(logical, self._target, self._options)

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        width = max(len(experiment.active_qubits) for experiment in self.experiments)
        checks.fits_in_memory(
            32 << (2 * width),
            f"The density matrix of {width} qubits",
            "There is no exact noisy reference at this size: set shots.",
        )
        outcomes = []
        for experiment, readout in zip(self.experiments, self._readout, strict=True):
            circuit, values = _saving(experiment), experiment.parameter_values(gate_angles)
            results = bound_results(self._connect(), circuit, values, **_EXACT)
            table = np.array([data["probabilities"] for data in results])
            for bit, matrix in enumerate(readout):
                table = (matrix @ table.reshape(-1, 2, 1 << bit)).reshape(table.shape)
            outcomes.append(Outcomes.of_table(np.maximum(table, 0)))
        inverse = list(map(mitigation.inverted, self._readout)) if self.problem.mitigation else None
        return Evaluation.of_outcomes(self.bases, outcomes, sampled=False, inverse_readout=inverse)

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
            np.array([matrices.get((qubit,), everywhere) for qubit in experiment.measured_qubits])
            for experiment in self.experiments
        ]


def _saving(experiment: Experiment) -> QuantumCircuit:
    circuit = experiment.unmeasured.copy()
    for qubit in experiment.measured_qubits:
        # Aer matches errors by label, so this takes any quantum error of a measurement.
        circuit.append(IGate(label="measure"), [qubit])
    circuit.save_probabilities(experiment.measured_qubits)
    return circuit
