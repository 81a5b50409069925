"""Noticing the rerun of a script that trains without a seed before it uses a device.

Such a rerun has other weights, so its call has another key and would pay again, while the jobs of
the first run lie uncollected.
"""

import sqlite3
from typing import NamedTuple

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.states import CallState, JobState


class UnseededFit(NamedTuple):
    """Where a call's weights come from, if the user gave their fit no seed.

    Attributes:
        shape: A hash of the call's circuit, workload and backend, without its rows and weights.
        seed: The seed that the fit drew.
    """

    shape: str
    seed: int


def check_no_orphan(db: sqlite3.Connection, fit: UnseededFit) -> None:
    """Refuse a new call if one like it, after another unseeded fit, has left paid jobs behind."""
    query = """SELECT calls.*, COALESCE(job_id, tag) AS job,
            EXISTS (SELECT 1 FROM tickets WHERE tickets.call = calls.id) AS has_ticket
        FROM calls JOIN jobs ON jobs.call = calls.id
        WHERE shape = ? AND fit_seed != ? AND calls.state IN (?, ?) AND jobs.state IN (?, ?, ?)
        ORDER BY jobs.id"""
    unfinished = CallState.RUNNING, CallState.INTERRUPTED
    paid = JobState.SUBMITTING, JobState.SUBMITTED, JobState.DONE
    for call in db.execute(query, (fit.shape, str(fit.seed), *unfinished, *paid)).fetchall():
        if _is_orphan(call):
            raise BackendError(
                f"A call like this one is unfinished on {call['device']}, with the paid job "
                f"{call['job']}. Its model was trained without a seed, so its weights differ from "
                "these. Nothing was submitted now. To go on with that call, train on the same rows "
                f"with random_state={call['fit_seed']}, and set random_state=None again after that "
                "fit. To pay for this model too, choose IBMRuntime(..., repeat='new') or --repeat "
                f"new. To give the earlier call up: qmc-qiskit jobs --forget {call['job']}"
            )


def _is_orphan(call: sqlite3.Row) -> bool:
    """A submission waits on purpose, for as long as the program that made it runs."""
    if call["has_ticket"]:
        return not (owners.is_alive(call["owner"]) or owners.is_alive(call["parent"]))
    return call["state"] == CallState.INTERRUPTED or not owners.is_alive(call["owner"])
