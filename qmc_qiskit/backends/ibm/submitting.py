"""The jobs of one call: reserved, submitted, and found again on a rerun."""

import contextlib
import math
from collections import Counter, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qmc_qiskit.backends.base import BackendError
from qmc_qiskit.backends.ibm.account import talking
from qmc_qiskit.backends.ibm.calls import Call
from qmc_qiskit.backends.ibm.journal import BudgetError, Record
from qmc_qiskit.backends.ibm.tracking import Tracker
from qmc_qiskit.backends.primitives import Finished, Job
from qmc_qiskit.storage import digest

if TYPE_CHECKING:
    from qmc_qiskit.backends.ibm.runtime import IBMRuntime

MAX_JOB_SECONDS = 3 * 3600


def time_limit(seconds: float) -> float:
    """Room for the estimate to be too low. Only what is used is charged."""
    return min(1.5 * seconds + 5, MAX_JOB_SECONDS)


class Submitter:
    """Runs the jobs of one call on one device.

    Args:
        settings: The backend's description.
        tracker: For the device's service.
        call: The journal's record.
        device: The `IBMBackend`.
        price: A job's QPU seconds from its executions.
    """

    def __init__(
        self,
        settings: "IBMRuntime",
        tracker: Tracker,
        call: Call,
        device: Any,
        price: Callable[[int], float],
    ):
        self.settings, self.tracker, self.journal = settings, tracker, tracker.journal
        self.call, self.device, self.price = call, device, price
        self._seen: Counter[str] = Counter()
        self._mode: Any = None
        self._session: Record | None = None

    def execute(self, jobs: list[Job]) -> list[Finished]:
        """Queue as many jobs at once as the budget can hold time limits for."""
        waiting: deque[Record] = deque()
        finished: list[Finished] = []
        for job in jobs:
            content = digest(job.kind, job.shots, job.settings)
            self._seen[content] += 1
            step = f"{content}/{self._seen[content]}"
            while True:
                try:
                    waiting.append(self._attached(job, step, whole_limit=bool(waiting)))
                    break
                except BudgetError:
                    if not waiting:
                        raise
                    finished.append(self._collect(waiting.popleft()))
        return finished + [self._collect(record) for record in waiting]

    def close(self) -> None:
        """Close the batch or session. One that cannot be reached stays reserved until it can."""
        if self._mode is not None:
            with contextlib.suppress(BackendError), talking(self.tracker.service, "close"):
                self._mode.close()
                if self._session is not None:
                    self.tracker.refresh(self._session)

    def _collect(self, record: Record) -> Finished:
        self.tracker.wait(record, self.settings.timeout)
        return Finished(record["job_id"], self.tracker.result(record))

    def _attached(self, job: Job, step: str, *, whole_limit: bool) -> Record:
        """The record of this step: an earlier submission if it can serve, or else a new one."""
        record = self.call.latest(step)
        if record is not None and record["state"] in ("submitting", "unsent"):
            self.tracker.locate(record)
        elif record is not None and record["state"] == "submitted":
            self.tracker.refresh(record)
        if record is not None and record["state"] == "cancelled":
            self.tracker.result(record)
        if record is not None and record["state"] in ("submitted", "done"):
            return record
        seconds = self.price(job.executions)
        limit, least = time_limit(seconds), seconds
        if record is not None and record["state"] == "overlong":
            limit = least = min(2 * max(record["reserved"], seconds), MAX_JOB_SECONDS)
        self._check_device(job, seconds)
        mode = self._execution_mode()
        held = (0, 0) if self._session is not None else (limit if whole_limit else least, limit)
        try:
            record = self.call.reserve(step, job.kind, job.executions, seconds, *held)
        except BudgetError:
            # Jobs that have ended may still hold their whole limit.
            self.tracker.settle(self.settings.budget, patiently=not whole_limit)
            record = self.call.reserve(step, job.kind, job.executions, seconds, *held)
        self._submit(job, record, mode, record["reserved"] or math.ceil(limit))
        return record

    def _submit(self, job: Job, record: Record, mode: Any, limit: int) -> None:
        from qiskit_ibm_runtime import EstimatorV2, SamplerV2

        options = self.settings.primitive_options(job.kind)
        options.max_execution_time = limit
        options.environment.job_tags = [*options.environment.job_tags, record["tag"]]
        try:
            with talking(self.tracker.service, "submit a job"):
                primitive = (SamplerV2 if job.kind == "sampler" else EstimatorV2)(mode, options)
                record["job_id"] = job.run_on(primitive).job_id()
        except Exception:
            # It may have arrived all the same, and even several times.
            with contextlib.suppress(BackendError):
                self.tracker.locate(record)
            if record["state"] != "submitted":
                raise
        else:
            self.journal.update(record["id"], job_id=record["job_id"])
            self.tracker.locate(record)

    def _check_device(self, job: Job, seconds: float) -> None:
        """The client posts a job even when the quota is spent, and checks no circuit."""
        with talking(self.tracker.service, "check the account's quota"):
            usage = self.tracker.service.usage()
            for circuit, *_ in job.pubs:
                self.device.check_faulty(circuit)
        remaining = usage.get("usage_remaining_seconds", math.inf)
        if usage.get("usage_limit_reached") or remaining < seconds:
            raise BackendError(
                f"The quota of this IBM instance is spent, or below the {seconds:.1f} QPU seconds "
                "of the next job. Run the same call again when it has time."
            )

    def _execution_mode(self) -> Any:
        """A batch or session opens with the first job that really has to be submitted."""
        from qiskit_ibm_runtime import Batch, Session

        if self._mode is None and self.settings.mode == "batch":
            with talking(self.tracker.service, "open a batch"):
                self._mode = Batch(self.device)
        elif self._mode is None and self.settings.mode == "session":
            need = max(self.call.outstanding(), self.price(0))
            record = self.call.reserve("", "session", 0, need, need, 2 * need + 10)
            try:
                with talking(self.tracker.service, "open a session (the Open plan has none)"):
                    self._mode = Session(self.device, max_time=record["reserved"])
            except BackendError:
                self.journal.update(record["id"], state="unsent", charged=0)
                raise
            self._session = record | {"job_id": self._mode.session_id, "state": "submitted"}
            self.journal.update(record["id"], job_id=self._mode.session_id, state="submitted")
        return self._mode or self.device
