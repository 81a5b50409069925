"""Running a study, from its config to its table and figures."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from qmc_qiskit import storage
from qmc_qiskit.config.data import load_data
from qmc_qiskit.studies.executing import Todo, Workers
from qmc_qiskit.studies.figures import draw
from qmc_qiskit.studies.grid import Cell, Source, cells, read_study
from qmc_qiskit.studies.store import planned
from qmc_qiskit.studies.tasks import TASKS, check_task
from qmc_qiskit.tables.writing import save_table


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
    (workers := Workers(jobs, scheduler)).check()
    grid = list(cells(study, path))
    for cell in grid:
        _check(cell, on_cluster=scheduler is not None)
    sections = {cell.source: cell.config.data for cell in grid}
    data = {source: load_data(section) for source, section in sections.items()}
    # Absolute, since workers that are used again may be in another folder.
    (cell_folder := folder.resolve() / "cells").mkdir(parents=True, exist_ok=True)
    plan = planned(cell_folder, grid, {name: Source.of(rows) for name, rows in data.items()})
    todo = {
        record.path: Todo(partial(TASKS[cell.config.task], cell), cell.source, record)
        for cell, record in plan
        if record.rows is None
    }
    ended = workers.run(list(todo.values()), data, path.stem if verbose else None)

    rows, failures = [], []
    for cell, record in plan:
        labels, outcome = cell.labels | {"seed": cell.seed}, ended.get(record.path, record)
        if isinstance(outcome, str):
            failures.append((labels, outcome))
        else:
            rows += [labels | row | labels for row in outcome.rows or ()]
    table, files = pd.DataFrame(rows), []
    if rows:
        save_table(table, folder / "table.csv")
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
