"""The runner for IBM devices: choosing the device, pricing, and journalling each call."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qmc_qiskit.backends.base import (
    EXECUTION_SECONDS,
    JOB_SECONDS,
    BackendError,
    Problem,
    Request,
    Runner,
    Work,
)
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.account import NoAccountError
from qmc_qiskit.backends.ibm.calls import Call, Placement
from qmc_qiskit.backends.ibm.journal import Journal, close_at_clean_exit
from qmc_qiskit.backends.ibm.submitting import Submitter
from qmc_qiskit.backends.ibm.tracking import Tracker
from qmc_qiskit.backends.primitives import Finished, Job, PrimitiveRunner, precision
from qmc_qiskit.backends.results import Estimate
from qmc_qiskit.backends.transpiling import Transpiled, transpile
from qmc_qiskit.observables import PauliSet
from qmc_qiskit.storage import digest

if TYPE_CHECKING:
    from qmc_qiskit.backends.ibm.runtime import IBMRuntime

# A session is billed between its jobs too. This is the allowance for each gap.
SESSION_GAP_SECONDS = 5.0
DEFAULT_REP_DELAY = 250e-6


class RuntimeRunner(PrimitiveRunner):
    """Connects on first use. Without an account it can still price work."""

    def __init__(self, settings: "IBMRuntime", problem: Problem):
        super().__init__(settings.name, problem, settings, None)
        self.settings, self.max_executions, self.on_device = settings, settings.max_executions, True
        self.estimator_mitigates = bool(settings.estimator_options)
        self._device: Any = None
        self._note = ""
        self._active: list[Submitter] = []
        self._overheads: dict[tuple[str, int | None], tuple[int, int]] = {}

    @functools.cached_property
    def transpiled(self) -> Transpiled:
        if self._device is None:
            self._choose_device(offline_too=True)
        return transpile(Runner.circuits(self), self.target, self.options)

    def estimate(self, workload: Sequence[Work]) -> Estimate:
        total = super().estimate(workload)
        if self.target is None:
            total = replace(total, depth=None, two_qubit_gates=None)
        return replace(total, backend=self.name, billed=True, note=self._note)

    def kind(self, request: Request) -> str:
        kind = super().kind(request)
        paulis = isinstance(self.problem.observables, PauliSet)
        if paulis and kind == "sampler" and self.settings.estimator_options:
            raise ValueError(
                "Raw counts, sequential measurement and mitigation='readout' run through the "
                "Sampler, so estimator_options would not apply. Use one or the other."
            )
        return kind

    def seconds(self, jobs: int, executions: int) -> float:
        gap = SESSION_GAP_SECONDS * (self.settings.mode == "session")
        return jobs * (JOB_SECONDS + gap) + executions * self._execution_seconds

    def job_executions(self, request: Request) -> tuple[int, int]:
        """Runtime's options can multiply the executions, so its own preparation counts them."""
        kind = self.kind(request)
        if not getattr(self.settings, f"{kind}_options"):
            return super().job_executions(request)
        if (kind, request.shots) not in self._overheads:
            one, two = (self._prepared_executions(kind, request.shots or 1, n) for n in (1, 2))
            self._overheads[kind, request.shots] = 2 * one - two, two - one
        return self._overheads[kind, request.shots]

    @contextlib.contextmanager
    def call(self, key: Callable[[], str], workload: Sequence[Work], seed: int) -> Iterator[int]:
        settings, journal, finished = self.settings, Journal(self.settings.journal), False
        close_at_clean_exit(journal.path)
        owners.note_outcome(succeeded=False)
        call = Call.open(journal, digest(key(), settings.identity), seed, settings.budget)
        try:
            if call.placement is not None:
                self._return_to(call.placement)
            elif self._device is None or self._note:
                self._choose_device()
            tracker = Tracker(journal, self._device.service)
            tracker.settle(settings.budget)
            if call.placement is None:
                seconds, here = (
                    self.estimate(workload).qpu_seconds,
                    Placement(self.name, self.layout),
                )
                call.start(here, settings.account, self._device._instance, seconds)
            price = functools.partial(self.seconds, 1)
            self._active.append(Submitter(settings, tracker, call, self._device, price))
            try:
                with super().call(key, workload, seed):
                    yield call.seed
            finally:
                self._active.pop().close()
            finished = True
        finally:
            owners.note_outcome(succeeded=finished)
            call.end(finished=finished)

    def resumes(self, key: Callable[[], str]) -> bool:
        identity = digest(key(), self.settings.identity)
        calls = Journal(self.settings.journal).select(
            "key = ? AND calls.state != 'closed'", identity
        )
        return bool(calls)

    def execute(self, jobs: list[Job], rng: np.random.Generator) -> list[Finished]:
        if not self._active:
            raise BackendError("Hardware jobs can only be submitted inside a journalled call.")
        return self._active[-1].execute(jobs)

    def _return_to(self, placement: Placement) -> None:
        print(f"Going on with an interrupted call on {placement.device}.", file=sys.stderr)
        if self._device is None or self._note or (self.name, self.layout) != placement:
            self._choose_device(placement)
        if self.layout != placement.layout:
            raise BackendError(
                f"That call ran on the layout {placement.layout}, but the pass manager now gives "
                f"{self.layout}. Give it that layout, or see qmc-qiskit jobs --forget."
            )

    def _choose_device(self, placement: Placement | None = None, offline_too: bool = False) -> None:
        """Connect to the device: that of an interrupted call, on its layout, or else our own."""
        settings, self._note = self.settings, ""
        try:
            name = placement.device if placement else settings.device
            self._device = settings.find_device(name, self.problem.circuit.n_qubits)
            self.name = self._device.name
        except NoAccountError:
            self._device = None
            if not offline_too:
                raise
            self._device = settings.snapshot()
            basis = f"the snapshot {self._device.name}" if self._device else "IBM's usual timings"
            self._note = f"No IBM account is set up, so this rests on {basis}."
        self.target = getattr(self._device, "target", None)
        self.options = settings
        if placement and settings.pass_manager is None:
            self.options = replace(settings, layout=placement.layout)
        for cached in ("transpiled", "_diagonal_strings", "_execution_seconds"):
            vars(self).pop(cached, None)

    @functools.cached_property
    def _execution_seconds(self) -> float:
        """IBM's rule of thumb, or more for a circuit that is deep or waits longer between shots."""
        circuits = self.transpiled.circuits
        if self.target is None:
            return EXECUTION_SECONDS
        both = self.settings.estimator_options, self.settings.sampler_options
        usual = getattr(self._device, "default_rep_delay", DEFAULT_REP_DELAY)
        delay = max(options.get("execution", {}).get("rep_delay") or usual for options in both)
        duration = max(circuit.estimate_duration(self.target) for circuit in circuits)
        return max(EXECUTION_SECONDS, delay + duration)

    def _prepared_executions(self, kind: str, shots: int, n_settings: int) -> int:
        from qiskit_ibm_runtime.executor_estimator.prepare import prepare as for_estimator
        from qiskit_ibm_runtime.executor_sampler.prepare import prepare as for_sampler

        pubs = self.pubs(kind, np.ones((n_settings, len(self.problem.circuit.gate_slots))))
        prepare, size = (
            (for_sampler, shots) if kind == "sampler" else (for_estimator, precision(shots))
        )
        program, _ = prepare(
            pubs, self.settings.primitive_options(kind), size, backend=self._device
        )
        return program.shots * sum(item.size() for item in program.items)
