"""Running a study's cells, locally or on Dask, and storing each as it ends."""

import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from rich.console import Console
from rich.progress import track

from qmc_qiskit import checks, lazy, storage
from qmc_qiskit.config.data import Data, load_data
from qmc_qiskit.encoding import OutOfRangeWarning
from qmc_qiskit.ibm import until_delivered
from qmc_qiskit.studies.figures import draw
from qmc_qiskit.studies.grid import Cell, Source, cells, read_study
from qmc_qiskit.studies.store import CellRecord, planned
from qmc_qiskit.studies.tasks import TASKS, TableRow, check_task
from qmc_qiskit.tables.writing import csv_bytes

# The cells that are still to run, by their files. Each ends with its record or with an error.
Todo = dict[Path, tuple[Cell, CellRecord]]
Outcome = tuple[Path, CellRecord | str]


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """What a study gave.

    Attributes:
        table: The grid's axes, `seed` and the figures, with a row per cell (per locality, for
            plateaus).
        failures: The labels and the error of each cell or figure that failed.
        files: The table and figures that were written.
        n_reused: How many cells an earlier run had finished.
    """

    table: pd.DataFrame
    failures: list[tuple[dict[str, Any], str]]
    files: list[Path]
    n_reused: int

    def __repr__(self) -> str:
        counts = f"{len(self.table)} rows, {self.n_reused} reused, {len(self.failures)} failed"
        return f"StudyResult({counts})"


def run_study(
    config: storage.PathLike,
    out: storage.PathLike | None = None,
    *,
    jobs: int = -1,
    scheduler: str | None = None,
    quick: bool = False,
    verbose: bool = False,
) -> StudyResult:
    """Run or resume the study that a TOML file describes.

    Args:
        config: The file.
        out: The folder for cells, table and figures; by default `results/<config's name>`.
        jobs: Local processes; -1 is one per core.
        scheduler: The address of a Dask scheduler, in place of local processes.
        quick: Apply the config's `[quick]` table.
        verbose: Show progress on standard error.

    Returns:
        The table, the cells that failed, and the files that were written.
    """
    path = Path(config)
    study = read_study(path, quick=quick)
    folder = Path("results", path.stem + "-quick" * quick) if out is None else Path(out)
    if jobs != -1:
        checks.count("jobs", jobs)
    grid = list(cells(study, path))
    for cell in grid:
        _check(cell, on_cluster=scheduler is not None)
    sections = {cell.source: cell.config.data for cell in grid}
    data = {source: load_data(section) for source, section in sections.items()}
    # Absolute, since workers that are used again may be in another folder.
    (cell_folder := folder.resolve() / "cells").mkdir(parents=True, exist_ok=True)
    plan = planned(cell_folder, grid, {name: Source.of(rows) for name, rows in data.items()})
    todo = {record.path: (cell, record) for cell, record in plan if record.rows is None}
    outcomes = _on_cluster(todo, data, scheduler) if scheduler else _locally(todo, data, jobs)
    bar = {"console": Console(stderr=True), "disable": not verbose or not todo}
    ended = dict(track(outcomes, path.stem, len(todo), **bar))  # type: ignore[arg-type]

    rows, failures = [], []
    for cell, record in plan:
        labels, outcome = cell.labels | {"seed": cell.seed}, ended.get(record.path, record)
        if isinstance(outcome, str):
            failures.append((labels, outcome))
        else:
            rows += [labels | row | labels for row in outcome.rows or ()]
    table, files = pd.DataFrame(rows), []
    if rows:
        with storage.replacing(folder / "table.csv") as partial:
            partial.write_bytes(csv_bytes(table))
        files.append(folder / "table.csv")
        try:
            files += draw(table, study, folder)
        except ValueError as error:
            failures.append(({"figures": path.name}, str(error)))
    return StudyResult(table, failures, files, len({one.path for _, one in plan}) - len(todo))


def _check(cell: Cell, *, on_cluster: bool) -> None:
    check_task(cell.config)
    if cell.is_paid and cell.config.data.folds:
        raise ValueError("Folds multiply a cell's cost, so they refuse IBM backends.")
    if cell.is_paid and on_cluster:
        raise ValueError(
            "A cluster study refuses IBM backends: the budget is kept on this machine."
        )


def _rows(cell: Cell, data: Data) -> list[TableRow]:
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
        return TASKS[cell.config.task](cell, data)


def _stored(cell: Cell, record: CellRecord, data: Data) -> Outcome:
    """Compute and store a cell. Until then its paid calls stay unfinished, for a rerun to find."""
    try:
        with until_delivered():
            return record.path, record.written(_rows(cell, data))
    except Exception as error:
        return record.path, _reason(error)


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _locally(todo: Todo, data: dict[str, Data], jobs: int) -> Iterator[Outcome]:
    parallel = joblib.Parallel(
        jobs if len(todo) > 1 else 1, return_as="generator_unordered", batch_size=1
    )
    store, left = joblib.delayed(_stored), set(todo)
    try:
        for outcome in parallel(store(cell, one, data[cell.source]) for cell, one in todo.values()):
            left.remove(outcome[0])
            yield outcome
    except BrokenExecutor:
        reason = "A worker process died, perhaps for lack of memory. Run again, with fewer jobs."
        yield from ((path, reason) for path in left)


def _on_cluster(todo: Todo, data: dict[str, Data], address: str) -> Iterator[Outcome]:
    distributed = lazy.load("distributed")
    with distributed.Client(address, set_as_default=False) as client:
        # As tasks and not scattered, so that the scheduler can send them again if a worker dies.
        held = {source: client.submit(Data, *rows, pure=False) for source, rows in data.items()}
        records = {
            client.submit(_rows, cell, held[cell.source], pure=False): record
            for cell, record in todo.values()
        }
        for future in distributed.as_completed(records, loop=client.loop):
            record, error = records[future], future.exception()
            yield record.path, record.written(future.result()) if error is None else _reason(error)
