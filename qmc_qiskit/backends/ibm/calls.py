"""A call's record in the journal: begun or taken over, drawn on for jobs, and ended."""

import json
import math
import time
import uuid
from dataclasses import dataclass
from typing import Any, NamedTuple

from qmc_qiskit.backends.ibm import owners
from qmc_qiskit.backends.ibm.journal import Journal, Record, outstanding


class Placement(NamedTuple):
    device: str
    layout: tuple[int, ...] | None


@dataclass(frozen=True)
class Call:
    """One call of the user's, with what a rerun must repeat.

    Attributes:
        placement: Where its jobs went, or `None` if IBM has none of them.
    """

    journal: Journal
    id: int
    seed: int
    budget: str
    placement: Placement | None

    @classmethod
    def open(cls, journal: Journal, key: str, seed: int, budget: str) -> "Call":
        """Take over the oldest call with this key that was cut short, or else record a new one."""
        with journal.transaction() as db:
            query = "SELECT * FROM calls WHERE key = ? AND state != 'closed' ORDER BY id"
            row = next(filter(_is_abandoned, db.execute(query, (key,)).fetchall()), None)
            if row is None:
                query = "INSERT INTO calls (key, seed, estimate) VALUES (?, ?, 0) RETURNING *"
                row = db.execute(query, (key, str(seed))).fetchone()
            db.execute(
                """UPDATE calls SET state = 'running', owner = ?, parent = ?, budget = ?
                WHERE id = ?""",
                (owners.me(), owners.my_parent(), budget, row["id"]),
            )
            query = "SELECT 1 FROM jobs WHERE call = ? AND state != 'unsent'"
            placement = None
            if db.execute(query, (row["id"],)).fetchone():
                placement = Placement(row["device"], tuple(json.loads(row["layout"]) or ()) or None)
        return cls(journal, row["id"], int(row["seed"]), budget, placement)

    def start(
        self, placement: Placement, account: str | None, instance: str, seconds: float
    ) -> None:
        """Promise the call its estimate, or refuse it.

        A resumed call was accepted once, and goes on for as long as each job fits.
        """
        with self.journal.transaction() as db:
            self.journal.hold(db, self.budget, self.id, seconds, seconds)
            db.execute(
                """UPDATE calls SET device = ?, layout = ?, account = ?, instance = ?, estimate = ?
                WHERE id = ?""",
                (
                    placement.device,
                    json.dumps(placement.layout),
                    account,
                    instance,
                    seconds,
                    self.id,
                ),
            )

    def end(self, *, finished: bool) -> None:
        with self.journal.transaction() as db:
            if db.execute("SELECT 1 FROM jobs WHERE call = ?", (self.id,)).fetchone():
                state = "finished" if finished else "interrupted"
                db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, self.id))
            else:
                db.execute("DELETE FROM calls WHERE id = ?", (self.id,))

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
            query = "SELECT id, tag FROM jobs WHERE call = ? AND step = ? AND state = 'unsent'"
            unsent = db.execute(query, (self.id, step)).fetchone()
            row_id, tag = unsent or (None, f"qmc-{uuid.uuid4().hex[:16]}")
            row: tuple[Any, ...] = (
                row_id,
                self.id,
                self.budget,
                step,
                kind,
                tag,
                None,
                "submitting",
                time.time(),
            )
            row += (executions, seconds, held, None)
            query = f"REPLACE INTO jobs VALUES ({', '.join('?' * len(row))})"
            row_id = db.execute(query, row).lastrowid
        return self.journal.select("jobs.id = ?", row_id)[0]


def _is_abandoned(call: Any) -> bool:
    """A worker's finished call still belongs to its parent, which may have ended the worker."""
    if call["state"] == "interrupted":
        return True
    keepers = [call["owner"], call["parent"] if call["state"] == "finished" else None]
    return not any(map(owners.is_alive, keepers))
