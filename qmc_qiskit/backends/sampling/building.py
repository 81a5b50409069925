"""Building jobs from placed experiments. This is the one place where rows are split into jobs."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qmc_qiskit.backends.experiments import Experiment
from qmc_qiskit.backends.mitigation import ReadoutCalibration
from qmc_qiskit.backends.pricing import JobLimits, JobSize
from qmc_qiskit.backends.sampling.jobs import Job
from qmc_qiskit.checks import Array


def plain_executions(job: Job) -> int:
    """The executions of a job whose primitive runs each binding just as often as asked."""
    return (job.shots or 1) * sum(math.prod(pub[-1].shape[:-1]) for pub in job.pubs)


@dataclass(eq=False)
class JobBuilder:
    """Turns gate angles into jobs.

    Attributes:
        n_angles: G, the gate angles in one binding.
        calibration: What each job carries for readout mitigation.
        count_executions: Counts what a job really executes.
    """

    experiments: list[Experiment]
    n_angles: int
    calibration: ReadoutCalibration | None
    limits: JobLimits
    count_executions: Callable[[Job], int] = plain_executions
    _sizes: dict[tuple[str, int | None], JobSize] = field(default_factory=dict, init=False)

    def jobs(self, kind: str, shots: int | None, gate_angles: Array) -> list[Job]:
        """As few jobs as hold all rows of `gate_angles`, in order."""
        fixed, per_binding, capacity = self.job_size(kind, shots)
        return [
            self._job(kind, shots, block)._replace(executions=fixed + per_binding * len(block))
            for block in np.split(gate_angles, range(capacity, len(gate_angles), capacity))
        ]

    def job_size(self, kind: str, shots: int | None) -> JobSize:
        """How such jobs grow, found by counting one with one binding and one with two."""
        if (kind, shots) not in self._sizes:
            one, two = (
                self.count_executions(self._job(kind, shots, np.ones((n_bindings, self.n_angles))))
                for n_bindings in (1, 2)
            )
            # Runtime's Estimator measures every qubit of the device, whatever the observables.
            n_bits = max(
                one.circuit.num_qubits if kind == "estimator" else one.circuit.num_clbits
                for one in self.experiments
            )
            n_angles = len(self.experiments) * (self.n_angles + 1)
            size = self.limits.job_size(2 * one - two, two - one, n_angles, n_bits)
            self._sizes[kind, shots] = size
        return self._sizes[kind, shots]

    def _job(self, kind: str, shots: int | None, gate_angles: Array) -> Job:
        pubs: list[tuple[Any, ...]] = []
        copies = self.experiments[0].copies
        shots = shots and -(-shots // copies)
        for index, experiment in enumerate(self.experiments):
            values = experiment.parameter_values(gate_angles)
            if kind == "sampler":
                pubs.append((experiment.circuit, values))
            else:
                pubs.append((experiment.unmeasured, self._diagonal_strings[index], values))
        if self.calibration is not None and shots:
            pubs += self.calibration.pubs(shots)
        return Job(kind, pubs, shots, 0, gate_angles, copies)

    @cached_property
    def _diagonal_strings(self) -> list[list[list[SparsePauliOp]]]:
        """Per experiment, a column of the signed Z strings of each copy: one circuit serves all."""
        columns = []
        for experiment in self.experiments:
            by_copy = np.reshape(experiment.measured_qubits, (experiment.copies, -1))
            column, width = [], experiment.circuit.num_qubits
            for qubits, factors in itertools.product(by_copy, experiment.basis.factors):
                support = qubits[factors[:, 0] != factors[:, 1]].tolist()
                term = ("Z" * len(support), support, factors[:, 0].prod())
                column.append([SparsePauliOp.from_sparse_list([term], width)])
            columns.append(column)
        return columns
