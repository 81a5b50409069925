"""Journals of formats 1 to 3, whose calls and jobs are known by hashes alone.

The tables are upgraded when the journal is opened. A call gets its recipe when the same call is
made again, and a job its number and angles when that call comes to it.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from qmc_qiskit.backends import BackendError, Call, Estimate
from qmc_qiskit.backends.pricing import EXECUTION_SECONDS, Tariff
from qmc_qiskit.backends.sampling.jobs import Job
from qmc_qiskit.migrations import keys

Meaning = TypeVar("Meaning")

_PAID = "jobs.state IN ('submitting', 'submitted', 'done') AND kind != 'session'"
_ADDED_COLUMNS = {
    "calls": (
        *("opened REAL", "circuits BLOB", "regions TEXT", "calibration TEXT"),
        *("run TEXT", "recipe TEXT", "numbers BLOB"),
    ),
    "jobs": ("started TEXT", "number INTEGER"),
}


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Bring the tables to format 4. Those that are new have been created already."""
    for table, columns in _ADDED_COLUMNS.items():
        present = {column["name"] for column in db.execute(f"PRAGMA table_info({table})")}
        for column in columns:
            if column.split()[0] not in present:
                db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
    if version == 1:
        # It had one state for a call that finished and for one that was given up.
        db.execute("UPDATE calls SET opened = id")
        db.execute(
            """UPDATE calls SET state = CASE WHEN EXISTS (
                SELECT step FROM jobs WHERE call = calls.id AND step != ''
                EXCEPT SELECT step FROM jobs JOIN results ON job = jobs.id WHERE call = calls.id
            ) THEN 'forgotten' ELSE 'finished' END WHERE state = 'closed'"""
        )
    db.execute("UPDATE calls SET state = 'unfinished' WHERE state IN ('running', 'interrupted')")
    db.execute("UPDATE calls SET run = COALESCE(parent, owner)")
    for id, call, text in db.execute("SELECT id, call, plan FROM tickets").fetchall():
        plan = json.loads(text)
        for number, (step, *_) in enumerate(plan["jobs"]):
            db.execute(
                "UPDATE jobs SET number = ? WHERE call = ? AND step = ?", (number, call, step)
            )
        plan["jobs"] = [sizes for _, *sizes in plan["jobs"]]
        db.execute("UPDATE tickets SET plan = ? WHERE id = ?", (json.dumps(plan), id))


def calls_with(
    db: sqlite3.Connection, candidates: Iterable[tuple[str, Meaning]]
) -> Iterator[tuple[sqlite3.Row, Meaning]]:
    """The calls without a recipe that have one of the keys. Without any, no key is computed."""
    query = "SELECT * FROM calls WHERE recipe IS NULL AND state != 'forgotten'"
    if rows := db.execute(query).fetchall():
        meanings = dict(reversed(list(candidates)))
        yield from ((row, meanings[row["key"]]) for row in rows if row["key"] in meanings)


def prediction_keys(backend: Any, call: Call) -> Iterator[str]:
    """The keys that a call on fixed weights had, by each of the ways to make it."""
    given, numbers = call.given, (call.inputs, call.weights)
    request, confidence = given["request"], given.get("confidence")
    offsets = [given["offsets"]] if confidence and given["offsets"] else []
    works: list[Any] = [(*numbers, request)]
    if request.gradient is None:
        requests = request, request._replace(outcomes=True)
        works = [(*numbers, one, confidence, *offsets) for one in requests]
        works += [(*numbers, request.shots)] * (confidence is None)
    for work in works:
        yield keys.call_key(
            backend, given["circuit"], given["observables"], given["mitigation"], work
        )


def check_no_longer_curve(db: sqlite3.Connection, backend: Any, call: Call, n_bases: int) -> None:
    """Refuse a new curve if 0.1.0 left it unfinished, at the 3,072 shots that were its default."""
    if call.given.get("confidence") or not any(work.request.outcomes for work in call.workload):
        return
    request = call.given["request"]._replace(shots=3072 // n_bases)
    longer = prediction_keys(backend, call._replace(given={**call.given, "request": request}))
    for row, _ in calls_with(db, ((key, None) for key in longer)):
        if row["state"] == "unfinished" and (paid := _paid_jobs(db, row["id"])):
            raise BackendError(
                f"An earlier release left a curve of these rows unfinished. {_way_out(paid)} "
                "To go on with it, end total_shots at 3072."
            )


def check_no_lookalike(db: sqlite3.Connection, cost: Estimate) -> None:
    """Refuse a new call that has just the size of an unfinished one which no key has found.

    Keys held computed numbers, so it may be the same call on another processor, or a prediction by
    a model that today's defaults have trained otherwise. A finished call counts too if its program
    was stopped in a later one, since the rerun comes to it first.
    """
    query = f"""SELECT calls.estimate AS total, jobs.estimate, executions,
            (SELECT id FROM tickets WHERE tickets.call = calls.id) AS ticket, calls.id, MIN(jobs.id)
        FROM calls JOIN jobs ON jobs.call = calls.id
        WHERE recipe IS NULL AND device = ? AND {_PAID} AND (
            calls.state = 'unfinished' OR calls.state = 'finished' AND EXISTS (
                SELECT 1 FROM calls AS later JOIN jobs ON jobs.call = later.id
                WHERE later.run = calls.run AND later.id > calls.id AND later.recipe IS NULL
                    AND later.state = 'unfinished' AND {_PAID}))
        GROUP BY calls.id ORDER BY calls.id DESC"""
    for total, seconds, executions, ticket, id, _ in db.execute(query, (cost.backend,)).fetchall():
        # A job cost 2 seconds, or 7 in a session, and the rest was for its executions.
        prices = (
            cost.jobs * start + cost.executions * (seconds - start) / executions for start in (2, 7)
        )
        if any(math.isclose(price, total, rel_tol=1e-9) for price in prices):
            collect = f" Its labels: qmc-qiskit jobs --collect {ticket}." if ticket else ""
            raise BackendError(
                "An earlier release left unfinished work with a call of this very size, whose "
                "record cannot show whether it is this one. "
                f"{_way_out(_paid_jobs(db, id))}{collect} "
                "If this is other work, choose IBMRuntime(..., repeat='new') or --repeat new."
            )


class _RuleOfThumb(Tariff):
    """The price of releases 0.1.0 and 0.2.0, which was not in whole seconds."""

    def seconds(self, executions: int, sets: int = 0) -> float:
        return self.job + executions * self.execution


def tariff_of_call(jobs: list[dict[str, Any]], tariff: Tariff) -> Tariff:
    """The tariff by which the call with these jobs chose its sequential rounds."""
    if not any(job.get("step") for job in jobs):
        return tariff
    return _RuleOfThumb(tariff.job, max(0.00035, tariff.execution - EXECUTION_SECONDS))


def adopted_job(db: sqlite3.Connection, call: int, number: int, job: Job) -> list[int]:
    """The attempts that a release made at this very job of a call, which now get its number.

    Raises:
        BackendError: If the call has paid jobs that the rerun has not come to, and this is none.
    """
    query = """SELECT * FROM jobs WHERE call = ? AND kind != 'session' AND state != 'duplicate'
        AND NOT EXISTS (SELECT 1 FROM angles WHERE job = jobs.id) ORDER BY id"""
    rows = db.execute(query, (call,)).fetchall()
    if not rows:
        return []
    content = keys.digest(job.kind, job.shots, job.gate_angles)
    same = [row for row in rows if row["step"].startswith(content)]
    if db.execute("SELECT circuits IS NULL FROM calls WHERE id = ?", (call,)).fetchone()[0]:
        # Version 0.1.0 calibrated the readout in a job of its own, which these lack.
        same = [row for row in same if row["executions"] == job.executions]
    if step := same and same[0]["step"]:
        db.execute("UPDATE jobs SET number = ? WHERE call = ? AND step = ?", (number, call, step))
        return [row["id"] for row in rows if row["step"] == step]
    paid = _paid_jobs(db, call)
    query = "SELECT COUNT(DISTINCT number) FROM jobs JOIN angles ON job = jobs.id WHERE call = ?"
    # So many jobs came before this run's first, and are in its checkpoint.
    n_skipped = number - db.execute(query, (call,)).fetchone()[0]
    if missed := paid[max(n_skipped, 0) :]:
        raise BackendError(
            "An earlier release began this call, and its record cannot show that its jobs are "
            f"those that this run needs. {_way_out(missed)}"
        )
    return []


def _paid_jobs(db: sqlite3.Connection, call: int) -> list[str]:
    """The paid jobs of a call that have not been adopted."""
    query = f"""SELECT COALESCE(job_id, tag) FROM jobs WHERE call = ? AND {_PAID}
        AND NOT EXISTS (SELECT 1 FROM angles WHERE job = jobs.id) ORDER BY id"""
    return [name for (name,) in db.execute(query, (call,))]


def _way_out(jobs: list[str]) -> str:
    more = f" and {len(jobs) - 10:,} more" if len(jobs) > 10 else ""
    return (
        f"Nothing was submitted now. Its paid jobs are {', '.join(jobs[:10])}{more}, and "
        "qmc-qiskit jobs --fetch JOB gives the result of each. To give it up and pay for a new "
        f"call: qmc-qiskit jobs --forget {jobs[0]}."
    )
