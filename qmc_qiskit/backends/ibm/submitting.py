"""The jobs of one call: reserved, submitted, and found again on a rerun."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.ibm import replies
from qmc_qiskit.backends.ibm.account import RateLimitError, as_backend_error, quota_of
from qmc_qiskit.backends.ibm.calls import Call
from qmc_qiskit.backends.ibm.journal import BudgetError, Record
from qmc_qiskit.backends.ibm.modes import BatchMode, Mode, SessionMode
from qmc_qiskit.backends.ibm.pacing import Pacer
from qmc_qiskit.backends.ibm.policy import CallPolicy
from qmc_qiskit.backends.ibm.states import JobState
from qmc_qiskit.backends.ibm.tracking import Tracker
from qmc_qiskit.backends.placing.transpiling import broken_parts
from qmc_qiskit.backends.pricing import Tariff
from qmc_qiskit.backends.sampling.jobs import Finished, Job
from qmc_qiskit.storage import digest

MAX_JOB_SECONDS = 3 * 3600
# IBM publishes no price for loading a set of parameters. A job of copies takes so few shots per set
# that this could be most of its time, so its limit allows this much for each, and is never cut.
BINDING_SECONDS = 0.02
# How often a batch may end without a single job being done before the call gives up.
MAX_FRUITLESS_BATCHES = 3


def time_limit(seconds: float) -> float:
    """Room for the estimate to be too low. Only what is used is charged."""
    return min(1.5 * seconds + 5, MAX_JOB_SECONDS)


@dataclass(eq=False)
class Handle:
    """A submitted job, the step of its call that it is, and the record of its latest attempt."""

    job: Job
    step: str
    record: Record


class Submitter:
    """Runs the jobs of one call on one device.

    Args:
        policy: The backend's settings.
        call: The journal's record.
        tracker: Follows the jobs on the device's service.
        mode: The device, and how jobs are grouped on it.
        tariff: The device's prices.
        from_start: Whether this is known to be a rerun that skips none of the earlier jobs.
    """

    def __init__(
        self,
        policy: CallPolicy,
        call: Call,
        tracker: Tracker,
        mode: Mode,
        tariff: Tariff,
        from_start: bool,
    ):
        self._policy, self._call, self._tracker = policy, call, tracker
        self._mode, self._tariff, self._pacer = mode, tariff, Pacer()
        self._seen: Counter[str] = Counter()
        self._waiting: list[Handle] = []
        # The steps that this run has come to, and the last record of an earlier run among them.
        self._reached: set[str] = set()
        self._last_replayed: int | None = 0 if from_start else None

    def submit(self, job: Job, *, in_sequence: bool = True) -> Handle:
        """Queue a job, unless the journal has one that serves for it.

        If the budget cannot hold another time limit, this first waits for earlier jobs.

        Args:
            job: The job.
            in_sequence: Whether the call's later jobs follow on this one. They need not follow on
                a calibration, which is read again even where a checkpoint skips some of them.

        Raises:
            BudgetError: If the job does not fit even then.
            BackendError: If IBM refuses the job, an earlier job has no result, or a rerun would
                pay again for work that it should have found.
        """
        step = self._next_step(job)
        self._reached.add(step)
        if in_sequence:
            self._check_replay(job, step)
        while True:
            try:
                handle = Handle(job, step, self._attach(job, step, may_cut_limit=not self._waiting))
            except BudgetError:
                if not self._waiting:
                    raise
                self._await(self._waiting[0])
            else:
                self._waiting.append(handle)
                return handle

    def collect(self, handle: Handle) -> Finished:
        """Wait for a job, and return its id and result.

        Raises:
            BackendError: If it ended without a result.
            TimeoutError: If the backend's `timeout` passed first.
        """
        if handle in self._waiting:
            self._await(handle)
        return Finished(handle.record["job_id"], self._tracker.result(handle.record))

    def plan(self, jobs: Iterable[Job]) -> list[tuple[str, int, int | None]]:
        """The step, rows and shots of each of some jobs that shall all be queued at once.

        Raises:
            BudgetError: If the budget cannot hold the time limits of those that IBM lacks.
        """
        planned, limits = [], []
        for job in jobs:
            step = self._next_step(job)
            planned.append((step, len(job.gate_angles), job.shots))
            if not _serves(earlier := self._earlier(step)):
                limits.append(math.ceil(self._limits(job, earlier)[1]))
        self._call.journal.check_room(self._policy.budget, self._call.id, limits)
        return planned

    def queue(self, job: Job, step: str) -> None:
        """Send a planned job with its whole time limit, unless the journal has one that serves."""
        self._attach(job, step, may_cut_limit=False)

    def _next_step(self, job: Job) -> str:
        self._policy.options.check_applies(job.kind)
        content = digest(job.kind, job.shots, job.gate_angles)
        self._seen[content] += 1
        return f"{content}/{self._seen[content]}"

    def _check_replay(self, job: Job, step: str) -> None:
        """Stop a rerun that has strayed from the paid jobs, as other rounding can make a fit do."""
        if (record := self._call.latest(step)) is not None:
            self._last_replayed = record["id"]
        elif self._last_replayed is not None and self._call.reused_from is None:
            query = "call = ? AND jobs.id > ? AND kind = ?"
            later = self._call.journal.select(query, self._call.id, self._last_replayed, job.kind)
            if missed := [
                one for one in later if _serves(one) and one["step"] not in self._reached
            ]:
                raise BackendError(
                    "This run no longer computes the same angles as the one that it goes on from, "
                    f"so it cannot use {len(missed):,} of the jobs that are already paid for. "
                    "Another processor, another version of NumPy or another number of PyTorch "
                    "threads can round differently. Go on where the call began, or give it up and "
                    f"pay for a new one: qmc-qiskit jobs --forget {missed[0]['job_id']}"
                )

    def _await(self, handle: Handle) -> None:
        """Wait until a job is done. One whose batch ran out of time goes into a new batch."""
        in_session = isinstance(self._mode, SessionMode)
        for batches_left in reversed(range(MAX_FRUITLESS_BATCHES)):
            self._tracker.wait(handle.record, self._policy.timeout, in_session=in_session)
            expired = handle.record["state"] == JobState.EXPIRED
            if not (expired and batches_left and isinstance(self._mode, BatchMode)):
                break
            self._requeue_expired()
        self._waiting.remove(handle)
        self._tracker.check_done(handle.record)

    def _requeue_expired(self) -> None:
        """Move all expired jobs at once, so that they queue for the device only once more."""
        self._mode.close()
        for handle in self._waiting:
            self._tracker.refresh(handle.record)
        for handle in self._waiting:
            if handle.record["state"] == JobState.EXPIRED:
                handle.record = self._attach(handle.job, handle.step, may_cut_limit=True)

    def _earlier(self, step: str) -> Record | None:
        """The latest attempt at a step, brought up to date."""
        record = self._call.latest(step)
        if record is not None:
            if record["state"].unconfirmed:
                self._tracker.locate(record)
            if record["state"] == JobState.SUBMITTED:
                self._tracker.refresh(record)
            if record["state"] == JobState.CANCELLED:
                self._tracker.check_done(record)
        if self._call.reused_from is not None and not _serves(record):
            raise BackendError(
                "This run needs a job that the finished call did not have, and repeat='reuse' "
                "pays for none. Choose repeat='new'."
            )
        return record

    def _limits(self, job: Job, record: Record | None) -> tuple[float, float]:
        """The least time limit that a job may get after an earlier attempt, and its usual one."""
        seconds = self._tariff.seconds(1, job.executions)
        least, limit = seconds, time_limit(seconds)
        if job.copies > 1:
            allowance = BINDING_SECONDS * sum(len(pub[-1]) for pub in job.pubs)
            least = limit = min(limit + allowance, MAX_JOB_SECONDS)
        if record is not None and record["state"] == JobState.OVERLONG:
            least = limit = min(2 * max(record["reserved"] or limit, seconds), MAX_JOB_SECONDS)
        return least, limit

    def _attach(self, job: Job, step: str, *, may_cut_limit: bool) -> Record:
        """The record of this step: an earlier submission if it can serve, or else a new one."""
        record = self._earlier(step)
        if record is not None and _serves(record):
            return record
        seconds = self._tariff.seconds(1, job.executions)
        least, limit = self._limits(job, record)
        self._check_device(job, seconds)
        if isinstance(self._mode, SessionMode):
            if self._mode.job_limit < least:
                self._open_session(self._mode, least, limit)
            record = self._call.reserve(step, job.kind, job.executions, seconds, 0, 0)
            limit = min(math.ceil(limit), self._mode.job_limit)
        else:
            # Rather than cut its limit, a job waits for earlier ones to give back their holds.
            held = (least if may_cut_limit else limit), limit
            try:
                record = self._call.reserve(step, job.kind, job.executions, seconds, *held)
            except BudgetError:
                # Jobs that have ended may still hold their whole limit.
                self._tracker.settle(self._policy.budget, patiently=may_cut_limit)
                record = self._call.reserve(step, job.kind, job.executions, seconds, *held)
            limit = record["reserved"]
        self._send(job, record, int(limit))
        return record

    def _open_session(self, mode: SessionMode, least: float, limit: float) -> None:
        """Open the first session, or a new one for a job too long for the hold of the last."""
        while mode.job_limit and self._waiting:
            self._await(self._waiting[0])
        mode.close()
        mode.open(least, limit)

    def _send(self, job: Job, record: Record, limit: int) -> None:
        from qiskit_ibm_runtime import EstimatorV2, SamplerV2

        primitive = SamplerV2 if job.kind == "sampler" else EstimatorV2
        options = self._policy.options.for_primitive(job.kind)
        options.max_execution_time = limit
        options.environment.job_tags = [*options.environment.job_tags, record["tag"]]

        def post() -> None:
            target = self._mode.target()
            try:
                with as_backend_error(self._tracker.service, "submit a job"):
                    record["job_id"] = job.run_on(primitive(target, options)).job_id()
            except RateLimitError:
                # What was refused may be the client's own retry of a post that arrived.
                if not self._tracker.has_arrived(record):
                    raise

        try:
            self._pacer.send(post)
        except Exception:
            # It may have arrived all the same, and even several times.
            with contextlib.suppress(BackendError):
                self._tracker.locate(record)
            if record["state"] != JobState.SUBMITTED:
                raise
        else:
            self._tracker.journal.update(record["id"], job_id=record["job_id"])
            self._tracker.locate(record)

    def _check_device(self, job: Job, seconds: float) -> None:
        """The client posts a job even when the quota is spent, and checks no circuit."""
        with as_backend_error(self._tracker.service, "check the account's quota"):
            usage = quota_of(self._mode.device)
        if broken := broken_parts([circuit for circuit, *_ in job.pubs], self._mode.device.target):
            begun = self._call.journal.select("call = ? AND job_id IS NOT NULL", self._call.id)
            way_out = (
                f", or give it up: qmc-qiskit jobs --forget {begun[0]['job_id']}" if begun else "."
            )
            raise BackendError(
                f"This call was placed on {', '.join(broken)}, which {self._mode.device.name} now "
                "reports as broken, so its next job was not submitted. Run it again after the "
                f"repair{way_out}"
            )
        if not replies.quota_allows(usage, seconds):
            raise BackendError(
                f"The quota of this IBM instance is spent, or below the {seconds:.1f} QPU seconds "
                "of the next job. Run the same call again when it has time."
            )


def _serves(record: Record | None) -> bool:
    """Whether an attempt has given a result, or may still give one."""
    return record is not None and record["state"] in (JobState.SUBMITTED, JobState.DONE)
