"""Keeping the journal in step with what IBM says about its jobs."""

import contextlib
import sys
import time
from typing import Any

from qmc_qiskit.backends.base import BackendError
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.account import talking
from qmc_qiskit.backends.ibm.journal import Journal, Record
from qmc_qiskit.backends.primitives import result_arrays
from qmc_qiskit.checks import Array

FIRST_POLL_SECONDS, LAST_POLL_SECONDS = 0.05, 10.0
ACCOUNTING_POLLS, ACCOUNTING_SECONDS = 10, 3.0
# The client's text for a job that IBM stopped at its time limit.
_OVER_TIME_LIMIT = ("error code 1305", "maximum execution time")


class Tracker:
    """Looks up, waits for, settles and cancels the journal's jobs on one service.

    Methods take a job's record and update it along with the journal.
    """

    def __init__(self, journal: Journal, service: Any):
        self.journal, self.service = journal, service
        self._remote: dict[str, Any] = {}

    def locate(self, job: Record) -> None:
        """Find out by its tag whether a submission arrived, and cancel any extra copies."""
        found = self._tagged(job)
        # A copy that has already started is the one to keep, as it is being paid for.
        rank = {"DONE": 0, "RUNNING": 1, "CANCELLED": 3, "ERROR": 3}
        with talking(self.service, "look a job up"):
            if len(found) > 1:
                found.sort(key=lambda remote: rank.get(remote.status(), 2))
        if found:
            self._set(job, job_id=found[0].job_id())
            self._remote[job["job_id"]] = found[0]
            self._cancel_copies(job, found)
        if job["job_id"]:
            self._set(job, state="submitted", charged=None)
        else:
            self._set(job, state="unsent", charged=0)

    def refresh(self, job: Record) -> str:
        """Record a job's state and, once IBM has counted it, its cost. Returns IBM's status."""
        if job["kind"] == "session":
            return self._refresh_session(job)
        if job["state"] in ("submitting", "unsent") and not _in_progress(job):
            self.locate(job)
        if job["state"] in ("submitting", "unsent"):
            return job["state"]
        with talking(self.service, f"follow job {job['job_id']}"):
            remote = self._at_ibm(job)
            status = remote.status()
            if status not in remote.JOB_FINAL_STATES:
                return status
            if job["state"] == "submitted":
                # The search may not have shown a copy so soon after the submission.
                self._cancel_copies(job, self._tagged(job))
                job["reason"] = " ".join((remote.error_message() or "").lower().split())
                failure = (
                    "overlong" if any(map(job["reason"].count, _OVER_TIME_LIMIT)) else "failed"
                )
                self._set(
                    job, state={"DONE": "done", "CANCELLED": "cancelled"}.get(status, failure)
                )
            if job["charged"] is None:
                # A usage that is still pending reads as 0, and is not free.
                usage = remote.metrics().get("usage", {})
                if usage.get("status", "pending") != "pending":
                    self._set(job, charged=usage["qpu_charge_time_seconds"] * bool(job["reserved"]))
        return status

    def settle(self, budget: str, *, patiently: bool = False) -> None:
        """Refresh the jobs that still hold a reservation on a budget.

        A job that cannot be reached, such as one of another account, keeps it. With `patiently`,
        IBM gets some time to count the jobs that have ended.
        """
        for _ in range(ACCOUNTING_POLLS if patiently else 1):
            jobs = [job for job in self.journal.unsettled() if job["budget"] == budget]
            for job in jobs:
                with contextlib.suppress(BackendError):
                    self.refresh(job)
            if not patiently or not any(
                j["state"] == "done" and j["charged"] is None for j in jobs
            ):
                return
            time.sleep(ACCOUNTING_SECONDS)

    def wait(self, job: Record, timeout: float | None) -> None:
        """Until the job ends, showing each change of status on standard error."""
        started, pause, shown = time.monotonic(), FIRST_POLL_SECONDS, None
        while job["state"] == "submitted":
            status = self.refresh(job)
            if status != shown:
                self._show(job, shown := status)
            if job["state"] == "submitted":
                if timeout is not None and time.monotonic() - started > timeout:
                    raise TimeoutError(
                        f"Job {job['job_id']} is still {status.lower()} after {timeout:g} s. It "
                        "is not cancelled: run the same call again to wait for it."
                    )
                time.sleep(pause)
                pause = min(1.5 * pause, LAST_POLL_SECONDS)

    def result(self, job: Record) -> dict[str, Array]:
        """An ended job's arrays. They are downloaded once and then kept in the journal."""
        name = f"Job {job['job_id']}"
        if job["state"] != "done":
            problems = {
                "cancelled": "was cancelled, and is not submitted again unless you allow it: "
                f"qmc-qiskit jobs --retry {job['job_id']}",
                "overlong": "hit its time limit. The same call again gives it twice the time.",
                "failed": f"failed ({job.get('reason')}). The same call again goes on from it.",
            }
            raise BackendError(f"{name} {problems.get(job['state'], 'has no result.')}")
        arrays = self.journal.result(job["id"])
        if arrays is None:
            with talking(self.service, f"fetch the result of job {job['job_id']}"):
                arrays = result_arrays(self._at_ibm(job).result())
            self.journal.store_result(job["id"], arrays)
            del self._remote[job["job_id"]]
        return arrays

    def cancel(self, job: Record) -> None:
        from qiskit_ibm_runtime import Session

        with talking(self.service, f"cancel {job['job_id']}"):
            if job["kind"] == "session":
                Session.from_id(job["job_id"], self.service).cancel()
            else:
                self._at_ibm(job).cancel()
                self._set(job, state="cancelled")
        self.refresh(job)

    def _refresh_session(self, job: Record) -> str:
        """A session is billed by the clock, and settles when it has closed."""
        from qiskit_ibm_runtime import Session

        if job["job_id"] is None:
            # No job was ever put into it, so it never became active.
            if not _in_progress(job):
                self._set(job, state="unsent", charged=0)
            return job["state"]
        with talking(self.service, f"follow session {job['job_id']}"):
            session = Session.from_id(job["job_id"], self.service)
            if not _in_progress(job) and session.status() != "Closed":
                session.close()
            details = session.details()
        if details["state"] == "closed" and details["usage_time"] is not None:
            self._set(job, state="done", charged=details["usage_time"])
        return details["state"]

    def _tagged(self, job: Record) -> list[Any]:
        with talking(self.service, "look a job up"):
            return self.service.jobs(limit=None, job_tags=[job["tag"]], descending=False)

    def _cancel_copies(self, job: Record, found: list[Any]) -> None:
        from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError

        for copy in found:
            if copy.job_id() != job["job_id"]:
                self.journal.add_duplicate(job, copy.job_id())
                ended = contextlib.suppress(RuntimeInvalidStateError)
                with talking(self.service, "cancel a duplicate"), ended:
                    copy.cancel()

    def _at_ibm(self, job: Record) -> Any:
        """The client's object for a job. Making one downloads the device's calibration."""
        if job["job_id"] not in self._remote:
            self._remote[job["job_id"]] = self.service.job(job["job_id"])
        return self._remote[job["job_id"]]

    def _show(self, job: Record, status: str) -> None:
        text = f"Job {job['job_id']} on {job['device']}: {status.lower()}"
        if status == "QUEUED":
            with talking(self.service, "read the queue"):
                text += (
                    f", {self.service.backend(job['device']).status().pending_jobs} in the queue"
                )
        print(text, file=sys.stderr)

    def _set(self, job: Record, **columns: Any) -> None:
        self.journal.update(job["id"], **columns)
        job.update(columns)


def _in_progress(job: Record) -> bool:
    return job["call_state"] == "running" and owners.is_alive(job["owner"])
