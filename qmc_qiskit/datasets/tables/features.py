"""Columns of text as numbers, true/false values or categories, each with its gaps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from qmc_qiskit.column_kinds import FLAG_CELLS, GAP, text_kind
from qmc_qiskit.datasets.tables import numbers
from qmc_qiskit.datasets.tables.table import Table

# Beyond this many faulty columns, a message only lists their names.
MAX_EXPLAINED = 20


class Features(NamedTuple):
    """What could be read of some columns.

    Attributes:
        values: The sound columns, as float64, `"boolean"` or `"category"`. Rows count from 0.
        faults: The messages about each other column.
        unusable: Those of the faulty columns that no correction of cells would make features.
    """

    values: pd.DataFrame
    faults: dict[str, list[str]]
    unusable: list[str]

    def explanation(self) -> list[str]:
        """Return the lines of a message about every faulty column."""
        names = list(self.faults)
        lines = [line for name in names[:MAX_EXPLAINED] for line in self.faults[name]]
        if rest := names[MAX_EXPLAINED:]:
            lines.append(f"These columns cannot be read either: {rest}.")
        return lines


def read_features(table: Table, names: Sequence[str], kinds: Sequence[str] | None) -> Features:
    """Read columns as features.

    Args:
        table: The table.
        names: The columns.
        kinds: `"number"`, `"flag"` or `"category"` for each, or `None` to tell from the cells.

    Returns:
        The sound columns, and what is wrong with the others.

    Raises:
        ValueError: Some columns are missing, have no name, or share one.
    """
    cells = table.columns(names)
    cells = cells.mask(cells.apply(lambda column: column.str.fullmatch(GAP, case=False)))
    unusable = {}
    if kinds is None:
        kinds = []
        for name, column in cells.items():
            kind, why = text_kind(column)
            kinds.append(kind)
            if why or column.isna().all():
                unusable[name] = [f"{table.path}: column {name!r} {why or 'has no values'}."]
    kind_of = {name: kind for name, kind in zip(names, kinds, strict=True) if name not in unusable}

    numeric = [name for name, kind in kind_of.items() if kind == "number"]
    parsed, faults = numbers.parse_numbers(table, cells[numeric])
    values = dict(parsed.items())
    for name, kind in kind_of.items():
        try:
            if kind != "number":
                values[name] = (_flags if kind == "flag" else _categories)(table, cells[name])
        except ValueError as error:
            faults[name] = [str(error)]
    faults |= unusable
    frame = pd.DataFrame({name: values[name] for name in names if name in values})
    ordered = {name: faults[name] for name in names if name in faults}
    return Features(frame.reset_index(drop=True), ordered, list(unusable))


def _flags(table: Table, cells: pd.Series) -> pd.Series:
    flags = cells.str.lower().map(FLAG_CELLS)
    if (others := flags.isna() & cells.notna()).any():
        raise ValueError(f"{table.quote(cells[others])} is not true, false, yes, no, 1 or 0.")
    return flags.astype("boolean")


def _categories(table: Table, cells: pd.Series) -> pd.Series:
    errors = [cell for cell in cells.dropna().unique() if re.fullmatch(numbers.ERROR_VALUE, cell)]
    if errors:
        why = numbers.CAUSES[numbers.ERROR_VALUE]
        raise ValueError(f"{table.quote(cells[cells.isin(errors)])} {why}")
    return cells.astype("category")
