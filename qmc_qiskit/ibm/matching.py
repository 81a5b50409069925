"""Recognising a call among those that the journal holds.

What the user gave must be equal. Inputs, weights and angles may have been computed, on another
processor too, so they are stored and compared within a tolerance.
"""

import json
import sqlite3
import time
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np

from qmc_qiskit.backends import BackendError, Call
from qmc_qiskit.checks import Array
from qmc_qiskit.ibm import owners
from qmc_qiskit.ibm.journal import PAID, CallState, JobState, attendants, from_blob, to_blob
from qmc_qiskit.records import Recipe, described, identity

# In radians. It is above the rounding of single precision, and far below what shots can show.
TOLERANCE = 2e-5


def agree(ours: Array, stored: Array) -> bool:
    return ours.shape == stored.shape and np.allclose(ours, stored, TOLERANCE, TOLERANCE)


@dataclass(frozen=True, eq=False)
class Wanted:
    """A call as the journal records it.

    Attributes:
        key: The `identity` of the circuit and the request or, for a fit, of the labels.
        recipe: That of the fit, or of the model that predicts, with this backend.
        repeat: What the user wants if an earlier run has finished it.
        waits: Whether the caller waits for its jobs.
    """

    call: Call
    key: str
    recipe: Recipe
    repeat: str | None
    waits: bool

    @classmethod
    def of(cls, call: Call, backend: Any, repeat: str | None, *, waits: bool = True) -> Self:
        """`backend` is the backend's identity."""
        given, recipe = dict(call.given), call.recipe or Recipe({}, frozenset(), "")
        if not call.trains:
            given.pop("offsets", None)
            given["observables"] = given["observables"].terms
            recipe |= {"shots": given["request"].shots, "mitigation": given["mitigation"]}
        recipe = replace(recipe | {"backend": described(backend)}, given=recipe.given | {"backend"})
        return cls(call, identity(described(given), call.inputs.shape), recipe, repeat, waits)

    def write(self, db: sqlite3.Connection, row: sqlite3.Row) -> None:
        """Describe the call in its row. A fit keeps the seed that it was begun with."""
        recipe = self.recipe | ({"random_state": int(row["seed"])} if self._draws_seed else {})
        numbers = to_blob({"inputs": self.call.inputs, "weights": self.call.weights})
        values = self.key, json.dumps(recipe.to_json()), numbers, row["id"]
        db.execute("UPDATE calls SET key = ?, recipe = ?, numbers = ? WHERE id = ?", values)

    def is_recorded_in(self, row: sqlite3.Row, *, ignoring: tuple[str, ...] = ()) -> bool:
        record = recipe_in(row)
        if self.call.trains:
            same = self.recipe.without(*ignoring).asks_for(record.without(*ignoring))
        else:
            same = self.recipe.settings["backend"] == record.settings["backend"]
        if not same:
            return False
        stored = from_blob(row["numbers"])
        return all(agree(getattr(self.call, name), stored[name]) for name in stored)

    @property
    def _draws_seed(self) -> bool:
        return self.call.trains and not len(self.call.weights)


def recipe_in(row: sqlite3.Row) -> Recipe:
    return Recipe.from_json(json.loads(row["recipe"]))


def earlier_call(db: sqlite3.Connection, wanted: Wanted) -> sqlite3.Row | None:
    """The call that this one stands for, unless it is a repeat on purpose.

    One that is unfinished comes first, except under `repeat="reuse"`, which goes through the
    latest run's calls in their order. `repeat="new"` passes over finished calls.
    """
    query = "SELECT * FROM calls WHERE key = ? AND state != ? ORDER BY opened, id"
    rows = db.execute(query, (wanted.key, CallState.FORGOTTEN)).fetchall()
    rows = [row for row in rows if not _is_repeat(db, row, wanted)]
    calls = [row for row in rows if wanted.is_recorded_in(row)]
    if not calls and wanted.call.trains and not isinstance(wanted.recipe.settings["shots"], list):
        # A fit of more or fewer epochs begins with the same jobs.
        calls = [
            row
            for row in rows
            if row["state"] == CallState.UNFINISHED
            and wanted.is_recorded_in(row, ignoring=("epochs",))
        ]
    unfinished = [call for call in calls if call["state"] == CallState.UNFINISHED]
    if wanted.repeat == "new" or (wanted.repeat is None and unfinished):
        return next(iter(unfinished), None)
    return next((call for call in calls if call["run"] == calls[-1]["run"]), None)


def _is_repeat(db: sqlite3.Connection, row: sqlite3.Row, wanted: Wanted) -> bool:
    """Whether this program has had the call's result or is waiting for it, and so wants another."""
    waiting = any(
        one["waits"] and one["run"] == owners.my_run() for one in attendants(db, row["id"])
    )
    has_had = row["state"] == CallState.FINISHED and row["run"] == owners.my_run()
    return has_had or (waiting and wanted.waits)


def refuse_repeat(db: sqlite3.Connection, call: sqlite3.Row) -> NoReturn:
    query = "SELECT job_id, created FROM jobs WHERE call = ? AND state = ? AND kind != 'session'"
    jobs = db.execute(f"{query} ORDER BY id", (call["id"], JobState.DONE)).fetchall()
    names = ", ".join(job["job_id"] for job in jobs[:5])
    more = f" and {len(jobs) - 5:,} more" if len(jobs) > 5 else ""
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(jobs[0]["created"] if jobs else None))
    raise BackendError(
        f"An earlier run has already paid for this very call, on {call['device']} at {when}: "
        f"{names}{more}. Nothing was submitted now. Choose IBMRuntime(..., repeat='reuse') for "
        "that result at no cost, or repeat='new' to pay for new shots. On the command line, add "
        "--repeat reuse or --repeat new."
    )


def check_no_orphan(db: sqlite3.Connection, wanted: Wanted) -> None:
    """Refuse a new call if its script has evidently left paid jobs behind and then trained anew.

    The weights of such a rerun differ, so it does not find those jobs and would pay again.
    """
    if wanted.repeat == "new":
        return
    query = """SELECT calls.*, MIN(jobs.id), COALESCE(job_id, tag) AS job,
            (SELECT id FROM tickets WHERE tickets.call = calls.id) AS ticket
        FROM calls JOIN jobs ON jobs.call = calls.id
        WHERE recipe IS NOT NULL AND calls.state = ? AND jobs.state IN (?, ?, ?)
        GROUP BY calls.id"""
    for row in db.execute(query, (CallState.UNFINISHED, *PAID)).fetchall():
        # A submission waits on purpose, for as long as the program that made it runs.
        is_kept = attendants(db, row["id"]) or (row["ticket"] and owners.is_alive(row["run"]))
        if not is_kept and (cause := _why_retrained(row, wanted)):
            result = f"--collect {row['ticket']}" if row["ticket"] else f"--fetch {row['job']}"
            raise BackendError(
                f"A call like this one is unfinished on {row['device']}, with the paid job "
                f"{row['job']}. Nothing was submitted now. {cause} To pay for this model too, "
                "choose IBMRuntime(..., repeat='new') or --repeat new. For what is paid for: "
                f"qmc-qiskit jobs {result}. To give the earlier call up: qmc-qiskit jobs --forget "
                f"{row['job']}"
            )


def _why_retrained(row: sqlite3.Row, wanted: Wanted) -> str | None:
    """Why the same script may have come to other weights than those of a call, if it may."""
    ours, record, stored = wanted.recipe, recipe_in(row), from_blob(row["numbers"])
    if not ("random_state" in ours.settings and "random_state" in record.settings):
        return None
    same_settings = ours.without("random_state").asks_for(record.without("random_state"))
    same_place = all(ours.settings[n] == record.settings[n] for n in ("backend", "shots"))
    is_alike = same_place and (row["key"] == wanted.key or same_settings)
    is_alike &= len(stored["inputs"]) == len(wanted.call.inputs) and len(stored["weights"]) > 0
    if not is_alike or agree(wanted.call.weights, stored["weights"]):
        return None
    seed = record.settings["random_state"]
    same_seed = ours.settings["random_state"] == seed
    if "random_state" in record.given:
        return _OTHER_WEIGHTS if same_seed and same_settings and ours.data == record.data else None
    if "random_state" not in ours.given:
        return None if same_seed else _UNSEEDED.format(seed)
    return _OTHER_ROWS if same_seed else None


_OTHER_WEIGHTS = (
    "Its model was trained on the same rows with the same seed and settings, and yet its weights "
    "differ from these, as they can on another processor or after an upgrade. To go on with that "
    "call, load its model if you saved it."
)
_UNSEEDED = (
    "Its model was trained without a seed, so its weights differ from these. To go on with that "
    "call, load its model if you saved it. Or train on the very same rows with random_state={}, "
    "and set random_state=None again after that fit. That cannot help if the rows were split "
    "without a seed too."
)
_OTHER_ROWS = (
    "Its model had this seed too, but its rows, weights or settings differ from these, as they do "
    "if the rows were split without a seed."
)
