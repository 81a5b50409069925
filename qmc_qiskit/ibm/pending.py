"""Predictions that are submitted now and collected later."""

import functools
from dataclasses import replace
from typing import Any

from qmc_qiskit import checks
from qmc_qiskit.backends import Work
from qmc_qiskit.checks import Array
from qmc_qiskit.encoding import Repairs
from qmc_qiskit.ibm.journal import Journal
from qmc_qiskit.ibm.runtime import IBMRuntime
from qmc_qiskit.ibm.tickets import Contents, Ticket, keep, send
from qmc_qiskit.model import predicting
from qmc_qiskit.model.execution import Execution
from qmc_qiskit.model.fitted import FittedModel
from qmc_qiskit.model.measurement import Measurement, from_stored, to_stored
from qmc_qiskit.storage import PathLike


class Pending:
    """A prediction that has been submitted. `QuantumClassifier.submit` returns one."""

    def __init__(self, ticket: Ticket):
        self._ticket = ticket

    @property
    def id(self) -> str:
        """What `collect` takes, in this process or any later one."""
        return self._ticket.id

    def done(self) -> bool:
        """Ask how the jobs are doing.

        Returns:
            Whether none is queued or running, so that `result` returns or raises without waiting.
        """
        return self._ticket.done()

    def result(self, timeout: float | None = None) -> Measurement:
        """Wait for the jobs, and label the rows. It costs nothing, however often it is asked.

        Args:
            timeout: Seconds to wait for one job. The job is not cancelled.

        Returns:
            What `measure` would have returned.

        Raises:
            BackendError: If a job ended without a result. The message says how to go on.
            TimeoutError: If the timeout passed first.
        """
        if timeout is not None:
            checks.positive("timeout", timeout, or_zero=True)
        ticket = self._ticket
        header, arrays = ticket.contents
        result = from_stored(header["fields"], arrays)
        if ticket.has_jobs:
            values = ticket.evaluation(timeout).scored(result.observables, ticket.decoder.bases)
            seed, counts = header["seed"], header["counts"]
            result = predicting.labelled(result, values, seed, ticket.receipt(), counts)
        ticket.mark_collected()
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        # A connected service would carry the API key.
        return _reopened, (self.id, self._ticket.journal.path)

    def __repr__(self) -> str:
        return f"Pending({self.id!r})"


def collect(id: str, journal: PathLike | None = None, *, service: Any = None) -> Measurement:
    """Wait for a submitted prediction, and label its rows from the journal alone.

    Args:
        id: The id of the `Pending` that `submit` returned.
        journal: The journal's path, if not the default one.
        service: A connected `QiskitRuntimeService`, if the account that submitted is not saved.

    Returns:
        What `measure` would have returned. It is the same each time, and costs nothing.

    Raises:
        ValueError: If the journal has no such id.
        BackendError: If a job ended without a result. The message says how to go on.
    """
    return Pending(Ticket(Journal(journal), id, service)).result()


def submit(
    model: FittedModel,
    execution: Execution,
    inputs: Array,
    seed: int,
    counts: bool,
    notes: Any,
    repairs: Repairs,
) -> Pending:
    """Queue encoded rows, as `QuantumClassifier.submit` describes it.

    `notes` is any JSON that the ticket's header shall keep for whoever collects. `repairs` are
    those of the rows.
    """
    evaluator, weights = model.evaluator(execution), model.parameters.circuit
    if not isinstance(backend := evaluator.backend, IBMRuntime):
        journal = Journal()
        result = predicting.measure(model, execution, inputs, seed, None, counts)
        fields, arrays = to_stored(replace(result, repairs=repairs))
        id = keep(journal, Contents({"fields": fields, "notes": notes}, arrays))
        return Pending(Ticket(journal, id))
    if backend.mode == "session":
        raise ValueError(
            "A session is billed by the clock, so it cannot be left to run. To submit now and "
            "collect later, use mode='job' or mode='batch'."
        )
    request = evaluator.request(outcomes=counts)
    call = evaluator.call_on(inputs, weights, [Work(len(inputs), request)], seed, model.recipe)
    with backend.call(evaluator.runner, call, waits=False) as paid:
        blank = predicting.blank(model, evaluator, paid, inputs, request)
        fields, arrays = to_stored(replace(blank, repairs=repairs))
        header = {"fields": fields, "notes": notes, "seed": paid.seed, "counts": counts}
        blocks = functools.partial(evaluator.gate_angles, inputs, weights, request)
        id = send(paid, blocks, request, Contents(header, arrays), _gist)
    return Pending(Ticket(paid.record.journal, id, backend.service))


def _gist(header: dict[str, Any]) -> list[Any]:
    """What can make two submissions of the same jobs give different outputs."""
    fields = ("classes", "observables", "temperature", "offsets", "repairs")
    return [header["counts"], header["notes"], *(header["fields"][name] for name in fields)]


def _reopened(id: str, journal: PathLike) -> Pending:
    return Pending(Ticket(Journal(journal), id))
