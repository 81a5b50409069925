"""The states that the journal records."""

from enum import StrEnum


class CallState(StrEnum):
    """How far one call of the user's has come."""

    RUNNING = "running"  # Or killed, if its process is gone.
    INTERRUPTED = "interrupted"
    FINISHED = "finished"
    FORGOTTEN = "forgotten"


class JobState(StrEnum):
    """How far one job or session has come."""

    SUBMITTING = "submitting"  # Recorded, but whether IBM has it is not known yet.
    UNSENT = "unsent"
    SUBMITTED = "submitted"
    DONE = "done"
    FAILED = "failed"
    OVERLONG = "overlong"  # Stopped at its own time limit.
    EXPIRED = "expired"  # Still queued when its batch or session reached its time limit.
    CANCELLED = "cancelled"
    RELEASED = "released"  # The user allows it to be submitted again.
    DUPLICATE = "duplicate"

    @property
    def unconfirmed(self) -> bool:
        """Whether IBM has not been seen to have the job."""
        return self in (JobState.SUBMITTING, JobState.UNSENT)


UNFINISHED = CallState.RUNNING, CallState.INTERRUPTED
# A job in one of these states has given a result, or IBM may still run it and charge for it.
PAID = JobState.SUBMITTING, JobState.SUBMITTED, JobState.DONE
