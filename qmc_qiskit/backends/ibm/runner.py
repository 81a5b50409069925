"""The runner for IBM devices: choosing the device, pricing, and journalling each call."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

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
from qmc_qiskit.backends.ibm.account import NoAccountError, snapshot
from qmc_qiskit.backends.ibm.calls import Placement
from qmc_qiskit.backends.ibm.paid_call import paid_call, resumes
from qmc_qiskit.backends.ibm.policy import CallPolicy
from qmc_qiskit.backends.ibm.submitting import Submitter
from qmc_qiskit.backends.primitives import Finished, Job, PrimitiveRunner
from qmc_qiskit.backends.results import Estimate
from qmc_qiskit.backends.transpiling import Transpiled, Transpiling, transpile

# A session is billed between its jobs too. This is the allowance for each gap.
SESSION_GAP_SECONDS = 5.0


class RuntimeRunner(PrimitiveRunner):
    """Connects on first use. Without an account it can still price work."""

    def __init__(
        self,
        name: str,
        problem: Problem,
        transpiling: Transpiling,
        policy: CallPolicy,
        device_name: str | None,
        max_executions: int,
    ):
        super().__init__(name, problem, transpiling, None)
        self.policy, self.max_executions, self.on_device = policy, max_executions, True
        self.estimator_mitigates = bool(policy.options.given("estimator"))
        self._transpiling, self._device_name = transpiling, device_name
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
        self.policy.options.check_applies(kind)
        return kind

    def seconds(self, jobs: int, executions: int) -> float:
        gap = SESSION_GAP_SECONDS * (self.policy.mode == "session")
        return jobs * (JOB_SECONDS + gap) + executions * self._execution_seconds

    def job_executions(self, request: Request) -> tuple[int, int]:
        """Runtime's options can multiply the executions, so its own preparation counts them."""
        kind = self.kind(request)
        if not self.policy.options.given(kind):
            return super().job_executions(request)
        if (kind, request.shots) not in self._overheads:
            one, two = (self._prepared_executions(kind, request.shots or 1, n) for n in (1, 2))
            self._overheads[kind, request.shots] = 2 * one - two, two - one
        return self._overheads[kind, request.shots]

    @contextlib.contextmanager
    def call(self, key: Callable[[], str], workload: Sequence[Work], seed: int) -> Iterator[int]:
        price, job_seconds = lambda: self.estimate(workload), functools.partial(self.seconds, 1)
        with paid_call(self.policy, key(), seed, self._place, price, job_seconds) as submitter:
            self._active.append(submitter)
            try:
                with super().call(key, workload, seed):
                    yield submitter.seed
            finally:
                self._active.pop()

    def resumes(self, key: Callable[[], str]) -> bool:
        return resumes(self.policy, key())

    def execute(self, jobs: list[Job], rng: np.random.Generator) -> list[Finished]:
        if not self._active:
            raise BackendError("Hardware jobs can only be submitted inside a journalled call.")
        submitter = self._active[-1]
        handles = [submitter.submit(job) for job in jobs]
        return [submitter.collect(handle) for handle in handles]

    def _place(self, earlier: Placement | None) -> tuple[Any, tuple[int, ...] | None]:
        if self._device is None or self._note or (earlier and (self.name, self.layout) != earlier):
            self._choose_device(earlier)
        return self._device, self.layout

    def _choose_device(self, placement: Placement | None = None, offline_too: bool = False) -> None:
        """Connect to the device: that of an interrupted call, on its layout, or else our own."""
        settings, self._note = self._transpiling, ""
        try:
            name = placement.device if placement else self._device_name
            self._device = self.policy.account.find_device(name, self.problem.circuit.n_qubits)
            self.name = self._device.name
        except NoAccountError:
            self._device = None
            if not offline_too:
                raise
            self._device = snapshot(self._device_name or "")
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
        kinds = "estimator", "sampler"
        delay = max(self.policy.options.rep_delay(kind, self._device) for kind in kinds)
        duration = max(circuit.estimate_duration(self.target) for circuit in circuits)
        return max(EXECUTION_SECONDS, delay + duration)

    def _prepared_executions(self, kind: str, shots: int, n_settings: int) -> int:
        pubs = self.pubs(kind, np.ones((n_settings, len(self.problem.circuit.gate_slots))))
        return self.policy.options.executions(kind, pubs, shots, self._device)
