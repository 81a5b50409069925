"""Columns of text as numbers, and the reason where a cell is none."""

import re

import numpy as np
import pandas as pd

from qmc_qiskit.column_kinds import DATE, FLAGS, GROUPED, INFINITE, NUMBER, WITH_UNIT
from qmc_qiskit.datasets.tables.table import Table

THOUSANDS = {",": ",", ".": r"\.", "'": "['\u2019]", "space": "[ \u00a0\u2009\u202f]"}

ERROR_VALUE = r"#[\w/]+[!?]"

# The first pattern that matches a cell, in any letter case, says why it is no number.
CAUSES = {
    rf"{INFINITE}|[-+]?[\d.,]+e\+?\d{{3,}}": "is not a finite number.",
    "|".join(FLAGS): "is a true/false value in a column of numbers. Write it as 1 or 0.",
    ERROR_VALUE: "is a spreadsheet's error value.",
    DATE: "is a date or a time.",
    NUMBER: "does not fit the decimal mark {mark!r}. Use one mark throughout, or see --decimal "
    "and --thousands.",
    GROUPED: "has thousands separators. Say which mark they have with --thousands.",
    WITH_UNIT: "has a unit or another sign beside its number. Remove that.",
}
_AMBIGUOUS = (
    "may have a decimal mark or a thousands separator. Say which with --decimal or --thousands."
)
_STRAY_TEXT = "is text in a column of numbers."


def parse_numbers(table: Table, cells: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Read columns as finite numbers, with one decimal mark for them all.

    Args:
        table: The table that they come from.
        cells: The columns, with missing values for their gaps.

    Returns:
        The sound columns as float64 with NaN for gaps, and for each other column one message for
        each cause.
    """
    bare = {name: _ungrouped(column.dropna(), table.thousands) for name, column in cells.items()}
    mark = table.decimal or _certain_decimal_mark(list(bare.values()))
    swap = str.maketrans(",.", ".," if mark == "," else ",.") | {0x2212: "-"}
    # Semicolons go with decimal commas, so there 1.234 is in doubt as well as 1,234.
    in_doubt = _grouped("[.,]" if table.separator == ";" else ",")
    numbers, faults = {}, {}
    for name, column in bare.items():
        texts = column.str.translate(swap)
        doubtful = column.str.fullmatch(in_doubt) & (not mark and not table.thousands)
        faulty = doubtful | ~np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))
        if faulty.any():
            faults[name] = _explain(table, cells[name].dropna()[faulty], doubtful, mark or ".")
        else:
            # Python's own conversion is exact to the last bit, which that of pandas is not.
            numbers[name] = texts.astype(object).astype(float)
    return pd.DataFrame(numbers, index=cells.index), faults


def _ungrouped(column: pd.Series, thousands: str | None) -> pd.Series:
    """Only a mark between whole groups of digits goes, so 1,5 does not become 15."""
    if thousands is None:
        return column
    mark = THOUSANDS[thousands]
    grouped = rf"[-+{chr(0x2212)}]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}(?:[.,]\d+)?"
    misplaced = rf".*{mark}(?:\d|\d\d|\d{{4,}})"
    whole = column.str.fullmatch(grouped) & ~column.str.fullmatch(misplaced)
    return column.mask(whole, column.str.replace(mark, "", regex=True))


def _grouped(mark: str) -> str:
    """The pattern of a number in which `mark` could also separate thousands."""
    return rf"[-+]?[1-9]\d{{0,2}}{mark}\d{{3}}"


def _certain_decimal_mark(columns: list[pd.Series]) -> str | None:
    """The mark of a number that can be read in one way only. 1,234 alone does not say."""
    for mark in ".,":
        escaped = re.escape(mark)
        fraction = rf"[-+\u2212]?\d*{escaped}\d+([eE][-+]?\d+)?"
        for column in columns:
            if (column.str.fullmatch(fraction) & ~column.str.fullmatch(_grouped(escaped))).any():
                return mark
    return None


def _explain(table: Table, cells: pd.Series, doubtful: pd.Series, mark: str) -> list[str]:
    """One message for each cause among a column's faulty cells."""

    def cause(cell: str) -> str:
        known = (why for pattern, why in CAUSES.items() if re.fullmatch(pattern, cell, re.I))
        return next(known, _STRAY_TEXT).format(mark=mark)

    causes = cells.map({cell: cause(cell) for cell in cells.unique()})
    causes = causes.mask(doubtful[cells.index], _AMBIGUOUS)
    return [f"{table.quote(group)} {why}" for why, group in cells.groupby(causes, sort=False)]
