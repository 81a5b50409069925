"""Columns of text as numbers, true/false values or categories, each with its gaps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from qmc_qiskit.column_kinds import FLAGS, GAP, refusal
from qmc_qiskit.datasets.tables import numbers
from qmc_qiskit.datasets.tables.table import NUMBER, Table

# Beyond this many faulty columns, a message only lists their names.
MAX_EXPLAINED = 20

_MEANT_AS_NUMBER = "|".join([NUMBER, numbers.INFINITE, numbers.GROUPED, numbers.WITH_UNIT])
_ORDINAL = r"\d+(?:st|nd|rd|th)"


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
        kinds = [_kind(cells[name].dropna()) for name in names]
        reasons = zip(names, map(_why_unusable, (cells[n] for n in names), kinds), strict=True)
        unusable = {name: [f"{table.path}: column {name!r} {why}."] for name, why in reasons if why}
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


def _kind(cells: pd.Series) -> str:
    """Numbers with stray words or units among them are numbers, so that those cells are named."""
    counts = cells.value_counts()
    values = counts.index.to_series()
    if len(values) and values.str.lower().isin(FLAGS).all():
        return "flag"
    meant = values.str.fullmatch(_MEANT_AS_NUMBER, case=False)
    meant &= ~values.str.fullmatch(_ORDINAL, case=False)
    # 1A and 2B are codes, whereas 1g and 2g have a unit.
    lettered = values.str.fullmatch(r"\d+[A-Za-z]")
    if values[lettered].str[-1].nunique() > 1:
        meant &= ~lettered
    return "number" if 2 * counts[meant].sum() >= len(cells) else "category"


def _why_unusable(cells: pd.Series, kind: str) -> str | None:
    cells = cells.dropna()
    if cells.empty:
        return "has no values"
    if kind == "number":
        # Tickets such as 113803 and "PC 17599" are identifiers, not numbers with stray words.
        words = cells[~cells.str.fullmatch(_MEANT_AS_NUMBER, case=False)]
        if words.nunique() > max(10, len(cells) / 20):
            return refusal(cells)
        return "holds dates or times" if cells.str.fullmatch(r"\d\d\.\d\d\.\d\d").all() else None
    return refusal(cells) if kind == "category" else None


def _flags(table: Table, cells: pd.Series) -> pd.Series:
    flags = cells.str.lower().map(FLAGS | {"1": True, "0": False, "1.0": True, "0.0": False})
    if (others := flags.isna() & cells.notna()).any():
        raise ValueError(f"{table.quote(cells[others])} is not true, false, yes, no, 1 or 0.")
    return flags.astype("boolean")


def _categories(table: Table, cells: pd.Series) -> pd.Series:
    errors = [cell for cell in cells.dropna().unique() if re.fullmatch(numbers.ERROR_VALUE, cell)]
    if errors:
        why = numbers.CAUSES[numbers.ERROR_VALUE]
        raise ValueError(f"{table.quote(cells[cells.isin(errors)])} {why}")
    return cells.astype("category")
