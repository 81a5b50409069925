"""A device drifts while jobs wait in its queue, so a call's record takes its calibration anew."""

import contextlib
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from qmc_qiskit.backends.placing.reported import with_properties
from qmc_qiskit.backends.provenance import DeviceCalibration, as_of_run
from qmc_qiskit.ibm.journal import JobState, Journal, Record


def recorded(journal: Journal, call: int) -> DeviceCalibration | None:
    """The calibration that the journal has for a call."""
    with journal.transaction() as db:
        row = db.execute("SELECT calibration FROM calls WHERE id = ?", (call,)).fetchone()
    return row and json.loads(row[0] or "null")


def record_as_of_run(journal: Journal, call: int, device_of: Callable[[Record], Any]) -> None:
    """Replace a call's calibration, once, by that of the time at which its first job started.

    Whatever goes wrong, the earlier one stays: a paid result is worth more than its record.
    """
    from qiskit_ibm_runtime.utils.backend_converter import convert_to_target

    with contextlib.suppress(Exception):
        placed = recorded(journal, call)
        jobs = journal.select("call = ? AND jobs.state = ? AND started != ''", call, JobState.DONE)
        if not jobs or placed is None or placed.get("as_of_run"):
            return
        device = device_of(jobs[0])
        start = min(datetime.fromisoformat(job["started"]) for job in jobs)
        if (properties := device.properties(datetime=start)) is None:
            return
        # A part that had failed by then was used all the same, so its figures belong here.
        target = convert_to_target(device.configuration(), properties, filter_faulty=False)
        content = json.dumps(as_of_run(placed, with_properties(target, properties)))
        with journal.transaction() as db:
            db.execute("UPDATE calls SET calibration = ? WHERE id = ?", (content, call))
