"""One paid call of the user's, from its record in the journal to the closing of its session."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from qmc_qiskit.backends.ibm.calls import Call, Placement, earlier_call
from qmc_qiskit.backends.ibm.journal import Journal
from qmc_qiskit.backends.ibm.modes import BatchMode, JobMode, Mode, SessionMode
from qmc_qiskit.backends.ibm.policy import CallPolicy
from qmc_qiskit.backends.ibm.submitting import Submitter
from qmc_qiskit.backends.ibm.tracking import Tracker
from qmc_qiskit.backends.ibm.unseeded import Origin
from qmc_qiskit.backends.pricing import Estimate, Tariff
from qmc_qiskit.storage import digest


@contextlib.contextmanager
def paid_call(
    policy: CallPolicy, key: str, seed: int, origin: Origin | None, *, waits: bool = True
) -> Iterator[Call]:
    """Enclose one call, such as a fit or a prediction, and record how it ends.

    Args:
        policy: The backend's settings.
        key: What tells this call from others on the same backend.
        seed: The seed for a new call. Use the record's, which may be an earlier call's.
        origin: Where its weights come from, if that is a fit.
        waits: Whether it waits for its jobs. Otherwise it stays unfinished until it is collected.

    Raises:
        BackendError: If an earlier run finished this call and `policy.repeat` is `None`.
    """
    journal, finished = Journal(policy.journal), False
    key = digest(key, policy.identity)
    call = Call.open(journal, key, seed, policy.budget, policy.repeat, origin)
    try:
        if call.placement is not None:
            doing = "Reusing a finished" if call.reused_from else "Going on with an interrupted"
            print(f"{doing} call on {call.placement.device}.", file=sys.stderr)
        yield call
        finished = waits or call.reused_from is not None
    finally:
        call.end(finished=finished)


@contextlib.contextmanager
def submitting(
    policy: CallPolicy,
    call: Call,
    device: Any,
    here: Placement,
    cost: Estimate,
    tariff: Tariff,
    *,
    waits: bool = True,
) -> Iterator[Submitter]:
    """Pass a call's cost through the budget, and yield the executor of its jobs.

    Raises:
        BudgetError: If a new call costs more than the budget has left.
    """
    tracker = Tracker(call.journal, device.service)
    tracker.settle(policy.budget)
    if call.placement is None:
        call.start(here, policy.account.name, device._instance, cost, waits=waits)
    mode: Mode = JobMode(device)
    if policy.mode == "batch":
        mode = BatchMode(device)
    elif policy.mode == "session" and cost.jobs > 1:
        # A session saves the queue between jobs, so for a single one it only costs more.
        mode = SessionMode(device, call, tracker)
    # A checkpoint that lets a rerun skip some jobs also lowers its price.
    from_start = cost.qpu_seconds == call.estimate
    with contextlib.closing(mode):
        yield Submitter(policy, call, tracker, mode, tariff, from_start)


def resumes(policy: CallPolicy, key: str) -> bool:
    """Whether a call with this key would meet an earlier one, in place of starting afresh."""
    with Journal(policy.journal).transaction() as db:
        return earlier_call(db, digest(key, policy.identity), policy.repeat) is not None
