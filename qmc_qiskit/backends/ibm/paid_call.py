"""One paid call of the user's, from its record in the journal to the closing of its session."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from qmc_qiskit.backends.base import BackendError
from qmc_qiskit.backends.ibm.calls import Call, Placement, earlier_call
from qmc_qiskit.backends.ibm.journal import Journal
from qmc_qiskit.backends.ibm.modes import BatchMode, JobMode, Mode, SessionMode
from qmc_qiskit.backends.ibm.policy import CallPolicy
from qmc_qiskit.backends.ibm.submitting import Submitter
from qmc_qiskit.backends.ibm.tracking import Tracker
from qmc_qiskit.backends.results import Estimate
from qmc_qiskit.storage import digest


@contextlib.contextmanager
def paid_call(
    policy: CallPolicy,
    key: str,
    seed: int,
    place: Callable[[Placement | None], tuple[Any, tuple[int, ...] | None]],
    price: Callable[[], Estimate],
    job_seconds: Callable[[int], float],
) -> Iterator[Submitter]:
    """Enclose one call, such as a fit or a prediction.

    Args:
        policy: The backend's settings.
        key: What tells this call from others on the same backend.
        seed: The seed for a new call. Use the submitter's, which may be an earlier call's.
        place: Gives the connected device and the layout on it. It is passed the placement to
            return to, or `None` if it is free to choose.
        price: Gives the cost of the whole call on that device.
        job_seconds: Gives one job's QPU seconds from its executions.

    Yields:
        What submits and collects the call's jobs.

    Raises:
        BudgetError: If a new call costs more than the budget has left.
        BackendError: If an earlier run finished this call and `policy.repeat` is `None`, or if an
            earlier call's placement is not to be had.
    """
    journal, finished = Journal(policy.journal), False
    call = Call.open(journal, digest(key, policy.identity), seed, policy.budget, policy.repeat)
    try:
        if call.placement is not None:
            doing = "Reusing a finished" if call.reused_from else "Going on with an interrupted"
            print(f"{doing} call on {call.placement.device}.", file=sys.stderr)
        device, layout = place(call.placement)
        if call.placement is not None and layout != call.placement.layout:
            raise BackendError(
                f"That call ran on the layout {call.placement.layout}, but the pass manager now "
                f"gives {layout}. Give it that layout, or see qmc-qiskit jobs --forget."
            )
        tracker, cost = Tracker(journal, device.service), price()
        tracker.settle(policy.budget)
        if call.placement is None:
            here = Placement(device.name, layout)
            call.start(here, policy.account.name, device._instance, cost.qpu_seconds)
        mode: Mode = JobMode(device)
        if policy.mode == "batch":
            mode = BatchMode(device)
        elif policy.mode == "session" and cost.jobs > 1:
            # A session saves the queue between jobs, so for a single one it only costs more.
            mode = SessionMode(device, call, tracker)
        with contextlib.closing(mode):
            yield Submitter(policy, call, tracker, mode, job_seconds)
        finished = True
    finally:
        call.end(finished=finished)


def resumes(policy: CallPolicy, key: str) -> bool:
    """Whether a call with this key would meet an earlier one, in place of starting afresh."""
    with Journal(policy.journal).transaction() as db:
        return earlier_call(db, digest(key, policy.identity), policy.repeat) is not None
