"""A study's folder of cells, and which of them a grid goes on from."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from qmc_qiskit import storage
from qmc_qiskit.backends import Device
from qmc_qiskit.classifier.settings import restored
from qmc_qiskit.migrations import cells as earlier_releases
from qmc_qiskit.records import Recipe, identity
from qmc_qiskit.studies.grid import Cell, Source
from qmc_qiskit.studies.tasks import TableRow

FORMAT = 3
# Raise these when a release changes what cells compute, so that no table mixes the two. The second
# is for curves and for fake devices.
NUMERICS, NOISY_NUMERICS = 1, 2
# These follow the data and each other, so they pass only to a cell that agrees in all of them.
_SHAPING = ("observables", "encoding", "n_qubits")

logger = logging.getLogger(__name__)


class CellRecord(NamedTuple):
    """A cell's file: its recipe, the version of the code that computed it, and any rows so far."""

    path: Path
    recipe: Recipe
    numerics: int
    rows: list[TableRow] | None = None

    def written(self, rows: list[TableRow]) -> "CellRecord":
        header = {"recipe": self.recipe.to_json(), "numerics": self.numerics, "rows": rows}
        storage.write_archive(self.path, "cell", FORMAT, header, {})
        return self._replace(rows=json.loads(storage.to_json(rows)))


def planned(
    folder: Path, grid: list[Cell], sources: Mapping[str, Source]
) -> list[tuple[Cell, CellRecord]]:
    """Each cell as it is to run, with its record. Equal cells share one.

    A study goes on under the defaults that it was begun with: missing cells take from the finished
    ones what the config leaves out.
    """
    stored, unnamed = _read(folder)
    fresh = [_fresh(folder, cell, sources[cell.source]) for cell in grid]
    found = _found(fresh, stored)
    if unnamed:
        found |= _adopted(grid, sources, fresh, found, unnamed)
    donors = [(grid[i], fresh[i], record) for i, record in found.items()]
    if not any(today.recipe.left_out(record.recipe) for _, today, record in donors):
        donors = []
    is_whole, plan, kept = len(found) == len(grid), [], set[str]()
    for index, (cell, today) in enumerate(zip(grid, fresh, strict=True)):
        record, is_paid = found.get(index), any(one.billed for one in cell.config.backends())
        if record is None:
            recipe = _inherited(cell, sources[cell.source], today.recipe, donors)
            record = today._replace(recipe=recipe)
        elif record.numerics < today.numerics and not (is_whole or is_paid):
            record = record._replace(numerics=today.numerics, rows=None)
        begun = today.recipe.left_out(record.recipe)
        kept.update(begun)
        plan.append((cell._replace(begun=restored(begun)), record))
    if kept:
        names = ", ".join(sorted(kept))
        logger.warning(
            "%s goes on under the defaults that it was begun with (%s). Give it another folder "
            "for today's.",
            folder.parent,
            names,
        )
    if any(plan[index][1].rows is None for index in found):
        logger.warning(
            "Some finished cells would now come out otherwise. They are computed again, so that "
            "the table does not mix the two."
        )
    return plan


def _read(folder: Path) -> tuple[list[CellRecord], dict[str, tuple[Path, Any]]]:
    """The folder's records and, by name, the files and rows of cells that have no recipe."""
    records, unnamed = [], {}
    for path in sorted(folder.glob("[!.]*.qmc")):
        with storage.read_archive(path, "cell", FORMAT) as (header, _):
            rows = list(header["rows"])
            if header["format"] < FORMAT:
                unnamed[path.stem] = path, rows
            else:
                recipe = Recipe.from_json(header["recipe"])
                records.append(CellRecord(path, recipe, int(header["numerics"]), rows))
    return records, unnamed


def _fresh(folder: Path, cell: Cell, source: Source) -> CellRecord:
    """The record that a cell would have if it were begun today."""
    recipe = cell.recipe(source)
    name = identity(recipe.data, {name: recipe.settings[name] for name in recipe.given})[:32]
    is_noisy = any(isinstance(backend, Device) for backend in cell.config.backends())
    numerics = NOISY_NUMERICS if is_noisy or cell.config.task == "curves" else NUMERICS
    return CellRecord(folder / f"{name}.qmc", recipe, numerics)


def _found(fresh: list[CellRecord], stored: list[CellRecord]) -> dict[int, CellRecord]:
    """By its place in the grid, the stored record of each cell that has one."""
    by_path, alike = {record.path: record for record in stored}, defaultdict(list)
    for record in stored:
        alike[record.recipe.data, record.recipe.settings["seed"]].append(record)
    found = {}
    for index, (path, recipe, *_) in enumerate(fresh):
        # Mostly the name leads to it, but the same work can be written in several ways.
        records = (
            [by_path[path]] if path in by_path else alike[recipe.data, recipe.settings["seed"]]
        )
        if same := [one for one in records if recipe.asks_for(one.recipe)]:
            found[index] = same[0]
    return found


def _adopted(
    grid: list[Cell],
    sources: Mapping[str, Source],
    fresh: list[CellRecord],
    found: Mapping[int, CellRecord],
    unnamed: Mapping[str, tuple[Path, Any]],
) -> dict[int, CellRecord]:
    """Rewrite the cells that earlier releases stored for this grid."""
    adopted, replaced, keys = {}, set(), {}
    for index in set(range(len(grid))) - found.keys():
        cell, today = grid[index], fresh[index]
        source = sources[cell.source]
        if cell.source not in keys:
            data = source.data
            keys[cell.source] = earlier_releases.data_key(*data, is_numeric=data.is_numeric)
        asked, shape = cell.settings(source.data), cell.shape(source)
        features = cell.features(source.data)
        for name, release, numerics in earlier_releases.names_of_cell(
            cell, asked, shape, features, keys[cell.source]
        ):
            if name in unnamed:
                recipe = _as_migrated(cell, source, today.recipe, (release,))
                adopted[index] = CellRecord(today.path, recipe, numerics).written(unnamed[name][1])
                replaced.add(unnamed[name][0])
                break
    for path in replaced:
        path.unlink()
    return adopted


def _as_migrated(cell: Cell, source: Source, recipe: Recipe, migrated: tuple[str, ...]) -> Recipe:
    asked = cell.settings(source.data)
    values = earlier_releases.defaults_of(migrated, asked, cell.shape(source)) or {}
    return replace(recipe | (asked | values).described(values), migrated=migrated)


def _inherited(
    cell: Cell, source: Source, recipe: Recipe, donors: list[tuple[Cell, CellRecord, CellRecord]]
) -> Recipe:
    """A new cell's recipe, with the defaults of the nearest finished one in place of today's."""
    if not donors:
        return recipe
    _, today, (_, record, *_) = max(
        donors, key=lambda donor: len(cell.labels.items() & donor[0].labels.items())
    )
    if record.migrated:
        return _as_migrated(cell, source, recipe, record.migrated)
    begun = today.recipe.left_out(record)
    same_shape = all(recipe.settings[name] == today.recipe.settings[name] for name in _SHAPING)
    skipped = recipe.given.union(() if same_shape and recipe.data == record.data else _SHAPING)
    return recipe | {name: value for name, value in begun.items() if name not in skipped}
