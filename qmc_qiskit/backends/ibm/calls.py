"""A call's record in the journal: begun or taken over, drawn on for jobs, and ended."""

import io
import json
import math
import sqlite3
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, qpy

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.experiments import Region
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.journal import Journal, Record, outstanding
from qmc_qiskit.backends.ibm.states import PAID, UNFINISHED, CallState, JobState
from qmc_qiskit.backends.ibm.unseeded import Origin, check_no_orphan
from qmc_qiskit.backends.pricing import Estimate
from qmc_qiskit.backends.provenance import DeviceCalibration, Receipt

_SET_OWNER = "UPDATE calls SET owner = ?, parent = ?, opened = ? WHERE id = ?"


class Placement(NamedTuple):
    """Where a call runs, and its transpiled circuits. Format 1 of the journal kept no circuits."""

    device: str
    layout: tuple[int | None, ...] | None
    circuits: list[QuantumCircuit] | None
    regions: tuple[Region, ...] = ()
    calibration: DeviceCalibration | None = None


@dataclass(frozen=True)
class Call:
    """One call of the user's, with what a rerun must repeat.

    Attributes:
        placement: Where its jobs went, or `None` if IBM has none of them.
        estimate: The QPU seconds at which an earlier run priced it, or else 0.
        reused_from: For a finished call that is replayed, the owner, parent and time that its
            record had before.
    """

    journal: Journal
    id: int
    seed: int
    budget: str
    placement: Placement | None
    estimate: float
    reused_from: tuple[Any, ...] | None

    @classmethod
    def open(
        cls,
        journal: Journal,
        key: str,
        seed: int,
        budget: str,
        repeat: str | None,
        origin: Origin | None,
    ) -> "Call":
        """Take over an earlier call with this key, as `repeat` allows, or else record a new one.

        Raises:
            BackendError: If an earlier run finished this call, and `repeat` is `None`, or if this
                one would pay again only because a fit had no seed.
        """
        with journal.transaction() as db:
            row = earlier_call(db, key, repeat)
            reused = row is not None and row["state"] == CallState.FINISHED
            if row is None:
                if origin and repeat != "new":
                    check_no_orphan(db, origin)
                shape = fit_seed = None
                if origin and origin.seed.drawn:
                    shape, fit_seed = origin.shape, str(origin.seed.value)
                query = """INSERT INTO calls (key, seed, estimate, shape, fit_seed)
                    VALUES (?, ?, 0, ?, ?) RETURNING *"""
                row = db.execute(query, (key, str(seed), shape, fit_seed)).fetchone()
            elif reused and repeat is None:
                raise BackendError(_repeat_question(db, row))
            db.execute(_SET_OWNER, (owners.me(), owners.my_parent(), time.time(), row["id"]))
            if not reused:
                query = "UPDATE calls SET state = ?, budget = ? WHERE id = ?"
                db.execute(query, (CallState.RUNNING, budget, row["id"]))
            query = "SELECT 1 FROM jobs WHERE call = ? AND state != ?"
            placement = None
            if db.execute(query, (row["id"], JobState.UNSENT)).fetchone():
                layout = tuple(json.loads(row["layout"]) or ()) or None
                circuits = row["circuits"] and qpy.load(io.BytesIO(row["circuits"]))
                regions = (Region(tuple(q), p) for q, p in json.loads(row["regions"] or "[]"))
                calibration = json.loads(row["calibration"] or "null")
                placement = Placement(row["device"], layout, circuits, tuple(regions), calibration)
        reused_from = (row["owner"], row["parent"], row["opened"]) if reused else None
        seed, estimate = int(row["seed"]), row["estimate"]
        return cls(journal, row["id"], seed, budget, placement, estimate, reused_from)

    def start(
        self,
        placement: Placement,
        account: str | None,
        instance: str,
        cost: Estimate,
        *,
        waits: bool,
    ) -> None:
        """Promise the call its estimate, or refuse it.

        A resumed call was accepted once, and goes on for as long as each job fits. One that
        does not wait for its jobs is checked by their time limits instead, once they are built.
        """
        seconds = cost.qpu_seconds
        qpy.dump(placement.circuits, circuits := io.BytesIO())
        with self.journal.transaction() as db:
            if waits:
                self.journal.hold(db, self.budget, self.id, seconds, seconds, cost.copies_advice)
            # A ticket of which IBM has no job describes a placement that is replaced here.
            db.execute("DELETE FROM tickets WHERE call = ?", (self.id,))
            db.execute(
                """UPDATE calls SET device = ?, layout = ?, circuits = ?, regions = ?, account = ?,
                instance = ?, estimate = ?, calibration = ? WHERE id = ?""",
                (
                    placement.device,
                    json.dumps(placement.layout),
                    circuits.getvalue(),
                    json.dumps(placement.regions),
                    account,
                    instance,
                    seconds,
                    json.dumps(placement.calibration),
                    self.id,
                ),
            )

    def end(self, *, finished: bool) -> None:
        """Record how the call ended. A replay that was cut short leaves the record as it was."""
        with self.journal.transaction() as db:
            if self.reused_from is not None:
                if not finished:
                    db.execute(_SET_OWNER, (*self.reused_from, self.id))
            elif db.execute("SELECT 1 FROM jobs WHERE call = ?", (self.id,)).fetchone():
                state = CallState.FINISHED if finished else CallState.INTERRUPTED
                db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, self.id))
            else:
                db.execute("DELETE FROM calls WHERE id = ?", (self.id,))
                db.execute("DELETE FROM tickets WHERE call = ?", (self.id,))

    def check_primitives(self, kinds: set[str]) -> None:
        """Refuse to go on through other primitives than those whose jobs are paid for.

        A call's key leaves out whether raw counts are wanted, but for Pauli strings that decides
        between the Sampler and the Estimator.
        """
        query = "call = ? AND kind != 'session' AND jobs.state IN (?, ?, ?)"
        jobs = self.journal.select(query, self.id, *PAID)
        if not kinds or not jobs or any(job["kind"] in kinds for job in jobs):
            return
        job, has_counts = jobs[0]["job_id"] or jobs[0]["tag"], jobs[0]["kind"] == "sampler"
        how = "with" if has_counts else "without"
        raise BackendError(
            f"This call was begun {how} raw counts, so its job {job} cannot serve this run. "
            f"Nothing was submitted now. To use that job, repeat the call with counts={has_counts} "
            f"or, on the command line, {how} --save. After --no-wait, qmc-qiskit jobs --collect ID "
            "--save FILE keeps the result. To give the job up and pay for a new one: qmc-qiskit "
            f"jobs --forget {job}"
        )

    def outstanding(self) -> float:
        with self.journal.transaction() as db:
            return outstanding(db, self.id)

    def latest(self, step: str) -> Record | None:
        """The last attempt at one step."""
        attempts = self.journal.select("call = ? AND step = ?", self.id, step)
        return attempts[-1] if attempts else None

    def reserve(
        self, step: str, kind: str, executions: int, seconds: float, least: float, limit: float
    ) -> Record:
        """Record a job or session before it is submitted, and hold its time limit.

        `seconds` is its estimate. The limit is cut to what is left, but not below `least`. With a
        limit of 0, as inside a session, nothing is held.
        """
        with self.journal.transaction() as db:
            held = limit and self.journal.hold(db, self.budget, self.id, least, math.ceil(limit))
            # An attempt that seemed not to arrive keeps its tag, so that it is found if it did.
            query = "SELECT id, tag FROM jobs WHERE call = ? AND step = ? AND state = ?"
            unsent = db.execute(query, (self.id, step, JobState.UNSENT)).fetchone()
            row_id, tag = unsent or (None, f"qmc-{uuid.uuid4().hex[:16]}")
            row: tuple[Any, ...] = (
                row_id,
                self.id,
                self.budget,
                step,
                kind,
                tag,
                None,
                JobState.SUBMITTING,
                time.time(),
            )
            row += (executions, seconds, held, None, None)
            query = f"REPLACE INTO jobs VALUES ({', '.join('?' * len(row))})"
            row_id = db.execute(query, row).lastrowid
        return self.journal.select("jobs.id = ?", row_id)[0]


def finish(db: sqlite3.Connection, call: int) -> None:
    """Record that this run has had the result of a call that was left unfinished."""
    row = db.execute("SELECT * FROM calls WHERE id = ?", (call,)).fetchone()
    if row["state"] in UNFINISHED and _is_abandoned(row):
        db.execute(_SET_OWNER, (owners.me(), owners.my_parent(), time.time(), call))
        db.execute("UPDATE calls SET state = ? WHERE id = ?", (CallState.FINISHED, call))


def receipt(journal: Journal, call: int) -> Receipt:
    """When a call's first job with a result ran, and what all of its jobs and sessions cost."""
    jobs = journal.select("call = ?", call)
    times = [
        datetime.fromisoformat(job["started"]).astimezone(UTC)
        if job["started"]
        else datetime.fromtimestamp(job["created"], UTC)
        for job in jobs
        if job["state"] == JobState.DONE and job["kind"] != "session"
    ]
    charges = [job["charged"] for job in jobs]
    return Receipt(min(times, default=datetime.now(UTC)), None if None in charges else sum(charges))


def earlier_call(db: sqlite3.Connection, key: str, repeat: str | None) -> sqlite3.Row | None:
    """The call with this key that a new one stands for, among those that no live run keeps.

    One that was cut short comes first, except under `repeat="reuse"`, which goes through the
    latest run's calls in their order. `repeat="new"` passes over finished calls.
    """
    query = "SELECT * FROM calls WHERE key = ? AND state != ? ORDER BY opened, id"
    calls = list(filter(_is_abandoned, db.execute(query, (key, CallState.FORGOTTEN))))
    unfinished = [call for call in calls if call["state"] != CallState.FINISHED]
    if repeat == "new" or (repeat is None and unfinished):
        return next(iter(unfinished), None)
    return next((call for call in calls if _run(call) == _run(calls[-1])), None)


def _run(call: sqlite3.Row) -> str:
    """The main process of the run that used a call last."""
    return call["parent"] or call["owner"]


def _is_abandoned(call: sqlite3.Row) -> bool:
    """A worker's finished call still belongs to its parent, which may have ended the worker."""
    if call["state"] == CallState.INTERRUPTED:
        return True
    keepers = [call["owner"], call["parent"] if call["state"] == CallState.FINISHED else None]
    return not any(map(owners.is_alive, keepers))


def _repeat_question(db: sqlite3.Connection, call: sqlite3.Row) -> str:
    query = "SELECT job_id, created FROM jobs WHERE call = ? AND state = ? AND kind != 'session'"
    jobs = db.execute(f"{query} ORDER BY id", (call["id"], JobState.DONE)).fetchall()
    names = ", ".join(job["job_id"] for job in jobs[:5])
    more = f" and {len(jobs) - 5:,} more" if len(jobs) > 5 else ""
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(jobs[0]["created"] if jobs else None))
    return (
        f"An earlier run has already paid for this very call, on {call['device']} at {when}: "
        f"{names}{more}. Nothing was submitted now. Choose IBMRuntime(..., repeat='reuse') for "
        "that result at no cost, or repeat='new' to pay for new shots. On the command line, add "
        "--repeat reuse or --repeat new."
    )
