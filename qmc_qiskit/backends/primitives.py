"""Sampled execution through V2 primitives: an Estimator for Pauli sets, else a Sampler."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray
from qiskit.quantum_info import SparsePauliOp

from qmc_qiskit.backends import mitigation
from qmc_qiskit.backends.base import BackendError, Request, Work
from qmc_qiskit.backends.results import Estimate, Evaluation, Outcomes
from qmc_qiskit.backends.transpiling import TranspiledRunner
from qmc_qiskit.checks import Array
from qmc_qiskit.observables import PauliSet


class Job(NamedTuple):
    """One submission, with one PUB per basis.

    Attributes:
        kind: `"estimator"` or `"sampler"`.
        executions: What it costs.
        settings: The gate angles, which identify the job within its call.
    """

    kind: str
    pubs: list[tuple[Any, ...]]
    shots: int | None
    executions: int
    settings: Array

    def run_on(self, primitive: Any) -> Any:
        if self.kind == "sampler":
            return primitive.run(self.pubs, shots=self.shots)
        return primitive.run(self.pubs, precision=precision(self.shots))

    def finish_on(self, primitive: Any) -> "Finished":
        handle = self.run_on(primitive)
        return Finished(handle.job_id(), result_arrays(handle.result()))


def precision(shots: int | None) -> float:
    """Estimators take ceil(precision^-2) shots. The half keeps rounding from adding one."""
    return (shots - 0.5) ** -0.5 if shots else 0.0


class Finished(NamedTuple):
    """A job's id and its result as plain arrays."""

    job_id: str
    arrays: dict[str, Array]


def result_arrays(result: Any) -> dict[str, Array]:
    """For PUB i, `bits<i>` (Qiskit's packed shots) from a Sampler, or `evs<i>` and `stds<i>`."""
    return {
        (f"bits{index}" if isinstance(field, BitArray) else f"{name}{index}"): (
            field.array if isinstance(field, BitArray) else np.asarray(field, dtype=float)
        )
        for index, pub in enumerate(result)
        for name, field in pub.data.items()
        if isinstance(field, BitArray) or name in ("evs", "stds")
    }


class PrimitiveRunner(TranspiledRunner):
    """Builds and splits jobs and decodes their results. A subclass says how they are run."""

    # Whether to trust the Estimator's own errors, because it does more than average the shots.
    estimator_mitigates = False
    _calibration: tuple[list[Array], tuple[str, ...]] | None = None

    @abstractmethod
    def execute(self, jobs: list[Job], rng: np.random.Generator) -> list[Finished]:
        """Run the jobs and return their results in order."""

    def kind(self, request: Request) -> str:
        """Raw outcomes, and so readout mitigation, are only to be had from a Sampler."""
        needs_counts = request.outcomes or self.problem.mitigation
        paulis = isinstance(self.problem.observables, PauliSet)
        return "estimator" if paulis and not needs_counts else "sampler"

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        inverse, calibration_ids = self._calibrated(rng) if self.problem.mitigation else (None, ())
        size, kind = self.settings_per_job(request), self.kind(request)
        blocks = np.split(gate_angles, range(size, len(gate_angles), size))
        fixed, each = self.job_executions(request)
        jobs = [
            Job(kind, self.pubs(kind, block), request.shots, fixed + each * len(block), block)
            for block in blocks
        ]
        parts = []
        for job, (job_id, arrays) in zip(jobs, self.execute(jobs, rng), strict=True):
            if kind == "estimator":
                part = self._estimated(job, arrays)
            else:
                counts = self._counted(job, arrays)
                part = Evaluation.of_outcomes(
                    self.bases, counts, sampled=True, inverse_readout=inverse
                )
            parts.append(replace(part, job_ids=(*calibration_ids, job_id)))
        return Evaluation.stack(parts, outcomes=request.outcomes)

    @contextlib.contextmanager
    def call(self, key: Callable[[], str], workload: Sequence[Work], seed: int) -> Iterator[int]:
        """Each call calibrates for itself, since readout errors drift."""
        outer, self._calibration = self._calibration, None
        try:
            yield seed
        finally:
            self._calibration = outer

    def estimate(self, workload: Sequence[Work]) -> Estimate:
        total = super().estimate(workload)
        if self.problem.mitigation and total.jobs:
            executions = 2 * mitigation.CALIBRATION_SHOTS
            total += Estimate(self.name, 2, executions, 1, self.seconds(1, executions))
        return total

    def pubs(self, kind: str, gate_angles: Array) -> list[tuple[Any, ...]]:
        values = [gate_angles[:, columns] for columns in self.transpiled.columns]
        if kind == "sampler":
            return list(zip(self.transpiled.circuits, values, strict=True))
        return list(zip(self.transpiled.unmeasured, self._diagonal_strings, values, strict=True))

    @cached_property
    def _diagonal_strings(self) -> list[list[list[SparsePauliOp]]]:
        """Per basis, a (k, 1) column of Z strings on physical qubits: one circuit serves all."""
        width = self.transpiled.circuits[0].num_qubits
        columns = []
        for basis, qubits in zip(self.bases, self.transpiled.measured_qubits, strict=True):
            column = []
            for factors in basis.factors:
                support = np.array(qubits)[factors[:, 0] != factors[:, 1]].tolist()
                term = ("Z" * len(support), support, factors[:, 0].prod())
                column.append([SparsePauliOp.from_sparse_list([term], width)])
            columns.append(column)
        return columns

    def _estimated(self, job: Job, arrays: dict[str, Array]) -> Evaluation:
        order = np.argsort([k for basis in self.bases for k in basis.classes])
        values, reported = (
            np.concatenate([arrays[f"{name}{i}"] for i in range(len(self.bases))])[order].T
            for name in ("evs", "stds")
        )
        if not job.shots:
            return Evaluation(values)
        binomial = np.sqrt(np.maximum(1 - values**2, 0) / job.shots)
        return Evaluation(values, reported if self.estimator_mitigates else binomial)

    def _counted(self, job: Job, arrays: dict[str, Array]) -> list[Outcomes]:
        outcomes, n_rows = [], len(job.settings)
        for index, basis in enumerate(self.bases):
            bits = _bits(arrays[f"bits{index}"], len(basis.qubits))
            rows = np.repeat(np.arange(n_rows), len(bits) // n_rows)
            outcomes.append(Outcomes.of_entries(rows, bits, np.ones(len(bits), np.int64), n_rows))
            if len(bits) < n_rows * (job.shots or 0):
                raise BackendError(
                    f"The sampler took {len(bits) // n_rows} shots where {job.shots} were asked."
                )
        return outcomes

    def _calibrated(self, rng: np.random.Generator) -> tuple[list[Array], tuple[str, ...]]:
        if self._calibration is None:
            measured = self.transpiled.measured_qubits
            qubits = sorted(set().union(*measured))
            width = self.transpiled.circuits[0].num_qubits
            circuits = mitigation.calibration_circuits(qubits, width, self.target)
            settings = np.outer([0, 1], np.add(qubits, 1))
            shots = mitigation.CALIBRATION_SHOTS
            job = Job("sampler", [(c,) for c in circuits], shots, 2 * shots, settings)
            ((job_id, arrays),) = self.execute([job], rng)
            inverse = mitigation.inverse_readout(
                *(_bits(arrays[f"bits{i}"], len(qubits)) for i in (0, 1))
            )
            by_basis = [inverse[[qubits.index(q) for q in basis]] for basis in measured]
            self._calibration = by_basis, (job_id,)
        return self._calibration


def _bits(packed: Array, n_bits: int) -> Array:
    """All shots of a PUB, shape (settings * shots, n_bits), with classical bit 0 first."""
    return BitArray(packed, n_bits).to_bool_array(order="little").reshape(-1, n_bits)
