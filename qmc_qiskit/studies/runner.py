"""Running a study, from its config to its tables and figures."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from qmc_qiskit import checks, storage
from qmc_qiskit.config.data import Data, load_data
from qmc_qiskit.config.schema import DataConfig
from qmc_qiskit.studies.executing import Todo, Workers
from qmc_qiskit.studies.figures import draw
from qmc_qiskit.studies.grid import Cell, Source, cells, read_study, study_of
from qmc_qiskit.studies.results import StudyResult, save_tables
from qmc_qiskit.studies.store import planned
from qmc_qiskit.studies.summary import Ended, summarised
from qmc_qiskit.studies.tasks import TASKS, check_task


def run_study(
    config: storage.PathLike | Mapping[str, Any],
    out: storage.PathLike | None = None,
    *,
    data: tuple[Any, Any] | None = None,
    jobs: int = -1,
    scheduler: str | None = None,
    quick: bool = False,
    repeat: str | None = None,
    verbose: bool = False,
) -> StudyResult:
    """Run or resume a study.

    Args:
        config: A TOML file, or a dict with its keys. A dict's `model`, `device` and `grid` may hold
            whatever `QuantumClassifier` takes.
        out: The folder for cells, tables and figures. By default it is `results/<name>`, with the
            file's name, or the dict's `title`, or `study`.
        data: Your own `(X, y)`, in place of the config's `data.name` or `data.path`.
        jobs: Local processes; -1 is one per core.
        scheduler: The address of a Dask scheduler, in place of local processes.
        quick: Apply the config's `[quick]` table.
        repeat: The `repeat` of every IBM backend in the study: `"reuse"` or `"new"`.
        verbose: Show progress on standard error.

    Returns:
        The table, its summary over seeds, the cells that failed, and the files that were written.

    Raises:
        ValueError: If the config or the data are not valid. The message names the key.
    """
    if isinstance(config, Mapping):
        path = Path("config")  # It starts each error, and relative paths start beside it.
        study = study_of(config, path, quick=quick)
        name = "-".join(re.findall(r"\w+", study.title.lower()))[:60] or "study"
    else:
        path = Path(config)
        study, name = read_study(path, quick=quick), path.stem
    folder = Path("results", name + "-quick" * quick) if out is None else Path(out)
    (workers := Workers(jobs, scheduler)).check()
    grid = list(cells(study, path))
    if repeat is not None:
        checks.choice("repeat", repeat, ["reuse", "new"])
        grid = [cell._replace(config=cell.config.repeating(repeat)) for cell in grid]
    for cell in grid:
        _check(cell, on_cluster=scheduler is not None)
    loaded = _loaded({cell.source: cell.config.data for cell in grid}, data)
    # Absolute, since workers that are used again may be in another folder.
    (cell_folder := folder.resolve() / "cells").mkdir(parents=True, exist_ok=True)
    plan = planned(cell_folder, grid, {key: Source.of(rows) for key, rows in loaded.items()})
    todo = {
        record.path: Todo(partial(TASKS[cell.config.task], cell), cell.source, record)
        for cell, record in plan
        if record.rows is None
    }
    if any(cell.is_connected for cell in grid):
        workers = Workers(1)
    outcomes = workers.run(list(todo.values()), loaded, name if verbose else None)

    rows, failures, ended = [], [], []
    for cell, record in plan:
        labels, outcome = cell.labels | {"seed": cell.seed}, outcomes.get(record.path, record)
        if isinstance(outcome, str):
            failures.append((labels, outcome))
        own = [] if isinstance(outcome, str) else outcome.rows or []
        rows += [labels | row | labels for row in own]
        ended.append(Ended(cell, record.path, len(loaded[cell.source].y), own))
    table, summary, files = pd.DataFrame(rows), summarised(ended, study.compare), []
    if rows:
        files += save_tables(table, summary, folder)
        try:
            files += draw(table, study, folder)
        except ValueError as error:
            failures.append(({"figures": path.name}, str(error)))
    n_reused = len({record.path for _, record in plan}) - len(todo)
    return StudyResult(table, failures, files, n_reused, summary)


def _loaded(sections: Mapping[str, DataConfig], given: Any) -> dict[str, Data]:
    """The rows of each `[data]` section: those that it names, or else the user's own."""
    if given is None:
        if any(one.name is None and one.path is None for one in sections.values()):
            raise ValueError("data needs either a name or a path, or run_study(..., data=(X, y)).")
        return {source: load_data(section) for source, section in sections.items()}
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError("data must be a pair (X, y) of rows and their labels.")
    for section in sections.values():
        if unused := section.model_dump(exclude_none=True, exclude={"test_size", "folds"}):
            raise ValueError(
                f"data.{next(iter(unused))} does not apply to rows that are given as data=(X, y). "
                "Only test_size and folds do."
            )
    return dict.fromkeys(sections, Data.of(*given))


def _check(cell: Cell, *, on_cluster: bool) -> None:
    check_task(cell.config)
    if cell.is_paid and cell.config.data.folds:
        raise ValueError("Folds multiply a cell's cost, so they refuse IBM backends.")
    if cell.is_paid and on_cluster:
        raise ValueError(
            "A cluster study refuses IBM backends: the budget is kept on this machine."
        )
