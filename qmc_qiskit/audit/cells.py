"""An audit's runs as the cells of a study, which are stored as they end."""

import contextlib
import itertools
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qmc_qiskit import storage
from qmc_qiskit.audit.contender import Contender, Run
from qmc_qiskit.config.data import Data
from qmc_qiskit.records import Recipe, identity
from qmc_qiskit.studies.executing import Todo, Workers
from qmc_qiskit.studies.store import CellRecord, stored_cells
from qmc_qiskit.studies.tasks import TableRow

# Raise this when a release changes what a contender computes, so that no table mixes the two.
NUMERICS = 2
Key = tuple[str, Run]


class Cells:
    """A cell for each contender and run, all of which follow from the model's `recipe`."""

    def __init__(self, recipe: Recipe, scoring: str):
        self._recipe, self._scoring = recipe, scoring
        self._planned: dict[Key, tuple[Contender, Recipe]] = {}

    def add(self, contenders: Sequence[Contender], runs: Sequence[Run], noise: Any = None) -> None:
        """Plan each contender in each run. `noise` describes where they predict, if not exactly."""
        for contender, run in itertools.product(contenders, runs):
            own = {"contender": contender.name, "noise": noise, **run._asdict()}
            own["tuned_for"] = self._scoring if contender.is_tuned else None
            self._planned[contender.name, run] = contender, self._recipe | own

    def run(
        self, data: Data, out: storage.PathLike | None, workers: Workers, *, verbose: bool
    ) -> tuple[dict[Key, list[TableRow]], dict[Key, str]]:
        """Compute what the folder `out` lacks. Returns each cell's rows, or else its error."""
        if out is not None:
            self._recipe.check_recognisable()
        with tempfile.TemporaryDirectory() if out is None else contextlib.nullcontext(out) as top:
            # Absolute, since workers that are used again may be in another folder.
            (folder := Path(top).resolve() / "cells").mkdir(parents=True, exist_ok=True)
            ended: dict[Path, CellRecord | str] = {one.path: one for one in stored_cells(folder)}
            paths: dict[Key, Path] = {}
            todo = []
            for key, (contender, recipe) in self._planned.items():
                name = identity(recipe.data, recipe.settings, NUMERICS)[:32]
                record = CellRecord(paths.setdefault(key, folder / f"{name}.qmc"), recipe, NUMERICS)
                if record.path not in ended:
                    todo.append(Todo(partial(key[1].rows, contender), "", record))
            ended |= workers.run(todo, {"": data}, "Audit" if verbose else None)
        outcomes = {key: ended[path] for key, path in paths.items()}
        rows = {key: one.rows or [] for key, one in outcomes.items() if not isinstance(one, str)}
        return rows, {key: one for key, one in outcomes.items() if isinstance(one, str)}
