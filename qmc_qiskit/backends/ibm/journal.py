"""The record of every hardware job, and the budgets that they draw on (SQLite)."""

import contextlib
import io
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.states import CallState, JobState
from qmc_qiskit.checks import Array
from qmc_qiskit.storage import FileFormatError, PathLike

FORMAT = 3
DEFAULT_BUDGET = 60.0
# For this long, a submission that seemed not to arrive is looked for again.
DOUBT_SECONDS = 3600
# A ticket is a submission to be collected later. One that ran on a simulator has no call.
_TICKETS = """tickets (id TEXT PRIMARY KEY, call INTEGER, created REAL, plan TEXT, header TEXT,
    arrays BLOB, collected INTEGER)"""
_TABLES = (
    "budgets (name TEXT PRIMARY KEY, seconds REAL NOT NULL)",
    # owner, parent and opened: the process that used the call last, and when it began to.
    # shape and fit_seed: the call's `Origin`, if its weights come from a fit without a seed.
    """calls (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, state TEXT, owner TEXT, parent TEXT,
        seed TEXT, budget TEXT, account TEXT, instance TEXT, device TEXT, layout TEXT,
        estimate REAL, opened REAL, circuits BLOB, regions TEXT, calibration TEXT,
        shape TEXT, fit_seed TEXT)""",
    """jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, call INTEGER, budget TEXT, step TEXT,
        kind TEXT, tag TEXT, job_id TEXT, state TEXT, created REAL, executions INTEGER,
        estimate REAL, reserved INTEGER, charged REAL, started TEXT)""",
    "results (job INTEGER PRIMARY KEY, arrays BLOB)",
    _TICKETS,
)

Record = dict[str, Any]


class BudgetError(BackendError):
    """Work would take more QPU time than the budget has left."""


class Journal:
    """Budgets and jobs. Every process that opens the same file draws on the same budgets.

    Args:
        path: The file. By default it is `$QMC_QISKIT_JOURNAL`, or else
            `~/.qmc_qiskit/journal.sqlite`.
    """

    def __init__(self, path: PathLike | None = None):
        self.path = _located(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.transaction() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise FileFormatError(f"A newer release wrote {self.path}: upgrade qmc_qiskit.")
            if version == 0:
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")
                db.execute("CREATE INDEX steps ON jobs (call, step)")
            if version == 1:
                _migrate_format_1(db)
            if version in (1, 2):
                _migrate_format_2(db)
            if version < FORMAT:
                db.execute(f"PRAGMA user_version = {FORMAT}")

    def budget(self, name: str = "default") -> float:
        """Read a budget.

        Args:
            name: The budget's name.

        Returns:
            The QPU seconds that may be spent in all, past jobs included.
        """
        with self.transaction() as db:
            return _budget(db, name)

    def set_budget(self, seconds: float, name: str = "default") -> None:
        """Set a budget.

        Args:
            seconds: The QPU seconds that may be spent in all, past jobs included.
            name: The budget's name.

        Raises:
            ValueError: If `seconds` is negative.
        """
        seconds = checks.positive("The budget", seconds, or_zero=True)
        with self.transaction() as db:
            db.execute("REPLACE INTO budgets VALUES (?, ?)", (name, seconds))

    def left(self, name: str = "default") -> float:
        """Say what may still be spent.

        Args:
            name: The budget's name.

        Returns:
            The budget less what is charged, reserved for jobs, and promised to running calls.
        """
        with self.transaction() as db:
            return _left(db, name, None)

    def jobs(self) -> list[Record]:
        """List the records.

        Returns:
            Every job and session that IBM may have, oldest first.
        """
        return self.select("jobs.state != ?", JobState.UNSENT)

    def job(self, job_id: str) -> Record:
        if found := self.select("? IN (job_id, tag)", job_id):
            return found[0]
        raise ValueError(f"The journal has no job {job_id!r}.")

    def release(self, job_id: str) -> None:
        """Let a rerun submit a job again that was cancelled, or whose result cannot be had.

        Args:
            job_id: IBM's id of the job.

        Raises:
            ValueError: If the job is neither cancelled nor done without a stored result.
        """
        job = self.job(job_id)
        lost = job["state"] == JobState.DONE and self.result(job["id"]) is None
        if job["state"] != JobState.CANCELLED and not lost:
            raise ValueError(
                f"Job {job_id} is {job['state']}, not cancelled. Only a job that was cancelled, or "
                "whose result is lost, needs permission to be submitted again."
            )
        self.update(job["id"], state=JobState.RELEASED)

    def forget(self, job_id: str) -> None:
        """Give up the call that a job belongs to, so that a rerun starts afresh.

        Nothing is cancelled. Its unsettled jobs are charged at their estimate.

        Args:
            job_id: IBM's id of the job.
        """
        call = self.job(job_id)["call"]
        with self.transaction() as db:
            db.execute("UPDATE calls SET state = ? WHERE id = ?", (CallState.FORGOTTEN, call))
            query = "UPDATE jobs SET charged = estimate WHERE call = ? AND charged IS NULL"
            db.execute(query, (call,))

    # The methods below serve the rest of this package.

    def hold(
        self,
        db: sqlite3.Connection,
        name: str,
        call: int,
        least: float,
        most: float,
        advice: str | None = None,
    ) -> float:
        """As much of `most` as a call may take from a budget, in whole seconds, or a refusal."""
        left, total = _left(db, name, call), _budget(db, name)
        if least and math.ceil(least) > left:
            cheaper = f"It would take {advice}. Other cheaper ways" if advice else "Cheaper ways"
            raise BudgetError(
                f"This needs about {least:,.1f} QPU seconds, and the budget {name!r} has "
                f"{max(left, 0):,.1f} of {total:,.0f} left. {cheaper}: fewer shots or rows; "
                "measure(confidence=0.99); training on a simulator, and fine-tuning on the device "
                "with warm_start, few epochs and gradient='spsa'. "
                + _how_to_allow(name, total - left + 1.2 * least)
            )
        return min(most, math.floor(left))

    def check_room(self, name: str, call: int, limits: list[int]) -> None:
        """Refuse jobs whose time limits a budget cannot hold all at once."""
        with self.transaction() as db:
            left, total = _left(db, name, call), _budget(db, name)
        if limits and (need := sum(limits)) > left:
            raise BudgetError(
                f"To queue all jobs at once, the budget must hold their time limits of {need:,} "
                f"QPU seconds, and {name!r} has {max(left, 0):,.1f} of {total:,.0f} left. Nothing "
                "was submitted, and only what is used would be charged. Take fewer shots or rows, "
                "or copies='auto', or wait for the result, which holds one limit after another. "
                + _how_to_allow(name, total - left + need)
            )

    def add_duplicate(self, job: Record, job_id: str) -> None:
        """A second job made by the client's retry. It is held like the first until it settles."""
        with self.transaction() as db:
            db.execute(
                """INSERT INTO jobs SELECT NULL, call, budget, NULL, kind, tag, ?, ?,
                    created, executions, estimate, reserved, NULL, NULL FROM jobs
                WHERE id = ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE job_id = ?)""",
                (job_id, JobState.DUPLICATE, job["id"], job_id),
            )

    def unsettled(self) -> list[Record]:
        recent = time.time() - DOUBT_SECONDS
        return self.select(
            "charged IS NULL OR jobs.state = ? AND created > ?", JobState.UNSENT, recent
        )

    def select(self, condition: str, *values: Any) -> list[Record]:
        query = f"""SELECT jobs.*, owner, calls.state AS call_state, account, instance, device
            FROM jobs JOIN calls ON calls.id = jobs.call WHERE {condition} ORDER BY jobs.id"""
        with self.transaction() as db:
            rows = db.execute(query, values).fetchall()
        return [dict(row, state=JobState(row["state"])) for row in rows]

    def update(self, row_id: int, **columns: Any) -> None:
        with self.transaction() as db:
            assignments = ", ".join(f"{name} = ?" for name in columns)
            db.execute(f"UPDATE jobs SET {assignments} WHERE id = ?", (*columns.values(), row_id))

    def store_result(self, row_id: int, arrays: dict[str, Any]) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        with self.transaction() as db:
            db.execute("REPLACE INTO results VALUES (?, ?)", (row_id, content.getvalue()))

    def result(self, row_id: int) -> dict[str, Array] | None:
        with self.transaction() as db:
            row = db.execute("SELECT arrays FROM results WHERE job = ?", (row_id,)).fetchone()
        return None if row is None else dict(np.load(io.BytesIO(row[0])))

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.row_factory = sqlite3.Row
                db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.DatabaseError as error:
            raise BackendError(f"The journal {self.path} cannot be used: {error}.") from error


def _migrate_format_1(db: sqlite3.Connection) -> None:
    """Format 1 has one state, closed, for a call that finished and for one that was given up.

    One that has the result of each of its steps counts as finished, so a repeat stops to ask.
    """
    db.execute("ALTER TABLE calls ADD COLUMN opened REAL")
    db.execute("ALTER TABLE calls ADD COLUMN circuits BLOB")
    db.execute("ALTER TABLE calls ADD COLUMN regions TEXT")
    db.execute("ALTER TABLE calls ADD COLUMN calibration TEXT")
    db.execute("ALTER TABLE jobs ADD COLUMN started TEXT")
    db.execute(f"CREATE TABLE {_TICKETS}")
    db.execute("UPDATE calls SET opened = id")
    db.execute(
        """UPDATE calls SET state = CASE WHEN EXISTS (
            SELECT step FROM jobs WHERE call = calls.id AND step != ''
            EXCEPT SELECT step FROM jobs JOIN results ON job = jobs.id WHERE call = calls.id
        ) THEN ? ELSE ? END WHERE state = 'closed'""",
        (CallState.FORGOTTEN, CallState.FINISHED),
    )


def _migrate_format_2(db: sqlite3.Connection) -> None:
    """Journals of format 2 exist both with and without the columns of a call's origin."""
    present = {column["name"] for column in db.execute("PRAGMA table_info(calls)")}
    for column in ("shape", "fit_seed"):
        if column not in present:
            db.execute(f"ALTER TABLE calls ADD COLUMN {column} TEXT")


def outstanding(db: sqlite3.Connection, call: int) -> float:
    """The part of a call's estimate that has no job yet."""
    query = """SELECT MAX(0, estimate - (SELECT TOTAL(estimate) FROM jobs WHERE call = calls.id
        AND kind != 'session' AND state IN (?, ?, ?, ?)))
        FROM calls WHERE id = ?"""
    counted = JobState.SUBMITTING, JobState.SUBMITTED, JobState.DONE, JobState.CANCELLED
    return round(db.execute(query, (*counted, call)).fetchone()[0], 6)


def _how_to_allow(name: str, seconds: float) -> str:
    which = "" if name == "default" else f" --name {name}"
    return f"To allow it: qmc-qiskit jobs{which} --budget {math.ceil(seconds)}"


def _located(path: PathLike | None) -> Path:
    default = os.environ.get("QMC_QISKIT_JOURNAL") or "~/.qmc_qiskit/journal.sqlite"
    return Path(path or default).expanduser().resolve()


def _budget(db: sqlite3.Connection, name: str) -> float:
    row = db.execute("SELECT seconds FROM budgets WHERE name = ?", (name,)).fetchone()
    return DEFAULT_BUDGET if row is None else row[0]


def _left(db: sqlite3.Connection, name: str, own_call: int | None) -> float:
    query = "SELECT TOTAL(COALESCE(charged, reserved)) FROM jobs WHERE budget = ?"
    spent = db.execute(query, (name,)).fetchone()[0]
    query = "SELECT id, owner FROM calls WHERE budget = ? AND state = ? AND id IS NOT ?"
    running = db.execute(query, (name, CallState.RUNNING, own_call)).fetchall()
    promised = sum(outstanding(db, call) for call, owner in running if owners.is_alive(owner))
    return _budget(db, name) - spent - promised
