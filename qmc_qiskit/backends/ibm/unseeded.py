"""Noticing the rerun of a script that trains without a seed before it uses a device.

Such a rerun has other weights, so its call has another key and would pay again, while the jobs of
the first run lie uncollected.
"""

import sqlite3
from typing import NamedTuple

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.states import PAID, UNFINISHED, CallState


class FitSeed(NamedTuple):
    """The seed of a model's first fit, and whether that fit drew it because the user gave none."""

    value: int
    drawn: bool


class Origin(NamedTuple):
    """What a call on a fitted model has in common with its rerun, whatever the rows and weights.

    Attributes:
        shape: A hash of the call's circuit, workload and backend.
        seed: The seed of the model's first fit.
    """

    shape: str
    seed: FitSeed


def check_no_orphan(db: sqlite3.Connection, origin: Origin) -> None:
    """Refuse a new call if one like it, after an unseeded fit, has left paid jobs behind.

    The new call comes after another unseeded fit, or after one that was given the earlier fit's
    seed in order to find those jobs, and has missed them all the same.
    """
    query = """SELECT calls.*, COALESCE(job_id, tag) AS job,
            (SELECT id FROM tickets WHERE tickets.call = calls.id) AS ticket
        FROM calls JOIN jobs ON jobs.call = calls.id
        WHERE shape = ? AND calls.state IN (?, ?) AND jobs.state IN (?, ?, ?)
        ORDER BY jobs.id"""
    seed, drawn = origin.seed
    for call in db.execute(query, (origin.shape, *UNFINISHED, *PAID)).fetchall():
        has_other_seed = call["fit_seed"] != str(seed)
        if has_other_seed == drawn and _is_orphan(call):
            raise BackendError(_refusal(call, drawn))


def _is_orphan(call: sqlite3.Row) -> bool:
    """A submission waits on purpose, for as long as the program that made it runs."""
    if call["ticket"]:
        return not (owners.is_alive(call["owner"]) or owners.is_alive(call["parent"]))
    return call["state"] == CallState.INTERRUPTED or not owners.is_alive(call["owner"])


def _refusal(call: sqlite3.Row, drawn: bool) -> str:
    cause = (
        "Its model was trained without a seed, so its weights differ from these. To go on with "
        "that call, load its model if you saved it. Or train on the very same rows with "
        f"random_state={call['fit_seed']}, and set random_state=None again after that fit. That "
        "cannot help if the rows were split without a seed too."
        if drawn
        else "Its model had this seed too, but its rows, weights or settings differ from these, as "
        "they do if the rows were split without a seed."
    )
    result = f"--collect {call['ticket']}" if call["ticket"] else f"--fetch {call['job']}"
    return (
        f"A call like this one is unfinished on {call['device']}, with the paid job {call['job']}. "
        f"Nothing was submitted now. {cause} To pay for this model too, choose IBMRuntime(..., "
        f"repeat='new') or --repeat new. For what is paid for: qmc-qiskit jobs {result}. To give "
        f"the earlier call up: qmc-qiskit jobs --forget {call['job']}"
    )
