"""The record of every hardware job, and the budgets that they draw on (SQLite)."""

import contextlib
import io
import json
import math
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.backends.base import BackendError
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.checks import Array
from qmc_qiskit.storage import FileFormatError, PathLike

FORMAT = 1
DEFAULT_BUDGET = 60.0
_TABLES = (
    "budgets (name TEXT PRIMARY KEY, seconds REAL NOT NULL)",
    # state: running, interrupted, finished, or closed once its process has ended well.
    """calls (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, state TEXT, owner TEXT, seed TEXT,
        budget TEXT, account TEXT, instance TEXT, device TEXT, layout TEXT, estimate REAL)""",
    # state: submitting, unsent, submitted, done, failed, overlong, cancelled, released, duplicate.
    """jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, call INTEGER, budget TEXT, step TEXT,
        kind TEXT, tag TEXT, job_id TEXT, state TEXT, created REAL, executions INTEGER,
        estimate REAL, time_limit INTEGER, reserved REAL, charged REAL)""",
    "results (job INTEGER PRIMARY KEY, arrays BLOB)",
)
_JOBS = """SELECT jobs.*, calls.owner, calls.state AS call_state, account, instance, device
    FROM jobs JOIN calls ON calls.id = jobs.call"""


class BudgetError(BackendError):
    """Work would take more QPU time than the budget has left."""


class Call(NamedTuple):
    """One call of the user's, with what a rerun must repeat."""

    id: int
    seed: int
    device: str
    layout: tuple[int, ...] | None


class Journal:
    """Budgets and jobs. Every process that opens the same file draws on the same budgets.

    Args:
        path: By default `$QMC_QISKIT_JOURNAL`, or else `~/.qmc_qiskit/journal.sqlite`.
    """

    def __init__(self, path: PathLike | None = None):
        default = os.environ.get("QMC_QISKIT_JOURNAL") or "~/.qmc_qiskit/journal.sqlite"
        self.path = Path(path or default).expanduser().resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise FileFormatError(f"A newer release wrote {self.path}: upgrade qmc_qiskit.")
            if version == 0:
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")
                db.execute("CREATE INDEX steps ON jobs (call, step)")
                db.execute(f"PRAGMA user_version = {FORMAT}")

    def budget(self, name: str = "default") -> float:
        """The QPU seconds that may be spent in all, past jobs included."""
        with self._transaction() as db:
            return self._budget(db, name)

    def set_budget(self, seconds: float, name: str = "default") -> None:
        """Set that total."""
        seconds = checks.positive("The budget", seconds, or_zero=True)
        with self._transaction() as db:
            db.execute("REPLACE INTO budgets VALUES (?, ?)", (name, seconds))

    def left(self, name: str = "default") -> float:
        """The budget less what is charged, reserved for jobs, and promised to running calls."""
        with self._transaction() as db:
            return self._left(db, name, None)

    def jobs(self) -> list[dict[str, Any]]:
        """Every job and session, oldest first."""
        return self._jobs("")

    def job(self, job_id: str) -> dict[str, Any]:
        if found := self._jobs("WHERE job_id = ?", job_id):
            return found[0]
        raise ValueError(f"The journal has no job {job_id!r}.")

    def release(self, job_id: str) -> None:
        """Allow a cancelled job to be submitted again when its call is rerun."""
        job = self.job(job_id)
        if job["state"] != "cancelled":
            raise ValueError(f"Job {job_id} is {job['state']}, not cancelled.")
        self.update(job["id"], state="released")

    # The methods below serve the IBM runner.

    def claim(self, key: str) -> Call | None:
        """Take over the oldest call with this key that was cut short, or whose process was."""
        with self._transaction() as db:
            query = "SELECT * FROM calls WHERE key = ? AND state != 'closed' ORDER BY id"
            for row in db.execute(query, (key,)).fetchall():
                if row["state"] == "interrupted" or not owners.is_alive(row["owner"]):
                    db.execute(
                        "UPDATE calls SET state = 'running', owner = ? WHERE id = ?",
                        (owners.me(), row["id"]),
                    )
                    layout = json.loads(row["layout"])
                    return Call(
                        row["id"], int(row["seed"]), row["device"], layout and tuple(layout)
                    )
        return None

    def begin(self, key: str, call: Call, seconds: float, *place: str | None) -> Call:
        """Record a new call. `place` is its budget, saved account and instance."""
        with self._transaction() as db:
            row = (key, owners.me(), str(call.seed), *place, call.device, json.dumps(call.layout))
            query = "INSERT INTO calls VALUES (NULL, ?, 'running', ?, ?, ?, ?, ?, ?, ?, 0)"
            call_id: Any = db.execute(query, row).lastrowid
            self._promise(db, call_id, seconds)
        return call._replace(id=call_id)

    def outstanding(self, call: Call) -> float:
        with self._transaction() as db:
            return self._outstanding(db, self._call(db, call.id))

    def resume(self, call: Call, budget: str) -> None:
        """Check that what a claimed call has not yet submitted fits the budget."""
        with self._transaction() as db:
            db.execute("UPDATE calls SET budget = ? WHERE id = ?", (budget, call.id))
            self._promise(db, call.id, self._call(db, call.id)["estimate"])

    def end(self, call: Call, *, finished: bool) -> None:
        with self._transaction() as db:
            paid = db.execute("SELECT 1 FROM jobs WHERE call = ?", (call.id,)).fetchone()
            state = ("finished" if finished else "interrupted") if paid else "closed"
            db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, call.id))
        owners.at_clean_exit(str(self.path), self._close_finished)

    def reserve(
        self,
        call: Call,
        step: str,
        kind: str,
        executions: int,
        seconds: float,
        least: float,
        limit: float,
    ) -> dict[str, Any]:
        """Record a job or session before it is submitted, and hold its time limit.

        `seconds` is its estimate. The limit is cut to what is left, but not below `least`. With a
        limit of 0, as inside a session, nothing is held.
        """
        with self._transaction() as db:
            budget = self._call(db, call.id)["budget"]
            if limit:
                left = self._left(db, budget, call.id)
                limit = min(math.ceil(limit), math.floor(left))
                if limit < least:
                    raise self._refusal(db, budget, least, left)
            # An attempt that seemed not to arrive keeps its tag, so that it is found if it did.
            query = "SELECT id, tag FROM jobs WHERE call = ? AND step = ? AND state = 'unsent'"
            unsent = db.execute(query, (call.id, step)).fetchone()
            row_id, tag = unsent or (None, f"qmc-{uuid.uuid4().hex[:16]}")
            row = (row_id, call.id, budget, step, kind, tag, None, "submitting", time.time())
            costs = (executions, seconds, limit, limit, None)
            query = f"REPLACE INTO jobs VALUES ({', '.join('?' * len(row + costs))})"
            row_id = db.execute(query, row + costs).lastrowid
        return self._jobs("WHERE jobs.id = ?", row_id)[0]

    def add_duplicate(self, job: dict[str, Any], job_id: str) -> None:
        """A second job made by the client's retry. It is held like the first until it settles."""
        with self._transaction() as db:
            db.execute(
                """INSERT INTO jobs SELECT NULL, call, budget, NULL, kind, tag, ?, 'duplicate',
                    created, executions, 0, time_limit, reserved, NULL FROM jobs
                WHERE id = ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE job_id = ?)""",
                (job_id, job["id"], job_id),
            )

    def latest(self, call: Call, step: str) -> dict[str, Any] | None:
        """The last attempt at one step of a call."""
        attempts = self._jobs("WHERE call = ? AND step = ?", call.id, step)
        return attempts[-1] if attempts else None

    def unsettled(self) -> list[dict[str, Any]]:
        return self._jobs("WHERE charged IS NULL")

    def update(self, row_id: int, **columns: Any) -> None:
        with self._transaction() as db:
            assignments = ", ".join(f"{name} = ?" for name in columns)
            db.execute(f"UPDATE jobs SET {assignments} WHERE id = ?", (*columns.values(), row_id))

    def store_result(self, row_id: int, arrays: dict[str, Any]) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        with self._transaction() as db:
            db.execute("REPLACE INTO results VALUES (?, ?)", (row_id, content.getvalue()))

    def result(self, row_id: int) -> dict[str, Array] | None:
        with self._transaction() as db:
            row = db.execute("SELECT arrays FROM results WHERE job = ?", (row_id,)).fetchone()
        return None if row is None else dict(np.load(io.BytesIO(row[0])))

    def _promise(self, db: sqlite3.Connection, call_id: Any, seconds: float) -> None:
        db.execute("UPDATE calls SET estimate = ? WHERE id = ?", (seconds, call_id))
        call = self._call(db, call_id)
        needed, left = self._outstanding(db, call), self._left(db, call["budget"], call_id)
        if needed and math.ceil(needed) > left:
            raise self._refusal(db, call["budget"], needed, left)

    def _refusal(
        self, db: sqlite3.Connection, name: str, seconds: float, left: float
    ) -> BudgetError:
        total = self._budget(db, name)
        which = "" if name == "default" else f" --name {name}"
        return BudgetError(
            f"This needs about {seconds:,.1f} QPU seconds, and the budget {name!r} has "
            f"{max(left, 0):,.1f} of {total:,.0f} left. Cheaper ways: fewer shots or rows; "
            "measure(confidence=0.99); training on a simulator, and fine-tuning on the device "
            "with warm_start, few epochs and gradient='spsa'. To allow it: qmc-qiskit jobs"
            f"{which} --budget {math.ceil(total - left + 1.2 * seconds)}"
        )

    def _left(self, db: sqlite3.Connection, name: str, own_call: int | None) -> float:
        query = "SELECT TOTAL(COALESCE(charged, reserved)) FROM jobs WHERE budget = ?"
        spent = db.execute(query, (name,)).fetchone()[0]
        query = "SELECT * FROM calls WHERE budget = ? AND state = 'running' AND id IS NOT ?"
        running = db.execute(query, (name, own_call)).fetchall()
        promised = sum(self._outstanding(db, c) for c in running if owners.is_alive(c["owner"]))
        return self._budget(db, name) - spent - promised

    def _outstanding(self, db: sqlite3.Connection, call: sqlite3.Row) -> float:
        """The part of a call's estimate that has no job yet."""
        query = """SELECT TOTAL(estimate) FROM jobs WHERE call = ? AND kind != 'session'
            AND state IN ('submitting', 'submitted', 'done', 'cancelled')"""
        return max(0.0, round(call["estimate"] - db.execute(query, (call["id"],)).fetchone()[0], 6))

    def _budget(self, db: sqlite3.Connection, name: str) -> float:
        row = db.execute("SELECT seconds FROM budgets WHERE name = ?", (name,)).fetchone()
        return DEFAULT_BUDGET if row is None else row[0]

    def _call(self, db: sqlite3.Connection, call_id: int) -> sqlite3.Row:
        return db.execute("SELECT * FROM calls WHERE id = ?", (call_id,)).fetchone()

    def _jobs(self, condition: str, *values: Any) -> list[dict[str, Any]]:
        with self._transaction() as db:
            return [
                dict(row) for row in db.execute(f"{_JOBS} {condition} ORDER BY jobs.id", values)
            ]

    def _close_finished(self) -> None:
        if self.path.exists():
            with self._transaction() as db:
                query = "UPDATE calls SET state = 'closed' WHERE owner = ? AND state = 'finished'"
                db.execute(query, (owners.me(),))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.row_factory = sqlite3.Row
                db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.DatabaseError as error:
            raise BackendError(f"The journal {self.path} cannot be used: {error}.") from error
