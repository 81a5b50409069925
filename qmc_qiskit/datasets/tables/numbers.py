"""Columns of text as numbers, and the reason where a cell is none."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from qmc_qiskit.datasets.tables.table import NUMBER, Table

# Beyond this many faulty columns, a message only lists their names.
MAX_EXPLAINED = 20

_FILL = "Fill the gaps, or remove their rows."
# The first pattern that matches a cell, in any letter case, says why it is no number.
CAUSES = {
    r"": f"is empty. {_FILL}",
    r"#?n[./]?a\.?|<na>|nan|null|none|missing|[-?.\u2013\u2014]+": f"is a missing value. {_FILL}",
    r"[-+]?(inf(inity)?|\u221e|[\d.,]+e\+?\d{3,})": "is not a finite number.",
    r"true|false|yes|no": "is a true/false value. Write it as 1 or 0.",
    r"#[\w/]+[!?]": "is a spreadsheet's error value.",
    r"\d{4}-\d\d-\d\d.*|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})( .*)?|\d+:\d\d.*": "is a date or a time.",
    NUMBER: "does not fit the decimal mark {mark!r}. Use one mark throughout (see --decimal), and "
    "no thousands separators.",
    r"[-+]?\d{1,3}([\s\u00a0\u202f.,'\u2019]\d{2,3})+([.,]\d+)?": "has thousands separators. "
    "Remove them.",
    r"[-+]?[$\u20ac\u00a3\u00a5].*\d.*|[-+]?\d[\d.,]*[\s\u00a0]?[^\d.,]{1,6}": "has a unit or "
    "another sign beside its number. Remove that.",
}
_AMBIGUOUS = "may have a decimal mark or a thousands separator. Say which with --decimal."
_STRAY_TEXT = "is text in a column of numbers."
_TEXT = "is text, and features must be numbers."


def read_numbers(table: Table, names: Sequence[str], *, advice: str = "") -> pd.DataFrame:
    """Read columns as finite numbers.

    Args:
        table: The table.
        names: The columns.
        advice: A last line for the error message.

    Returns:
        A float64 frame with those names, whose rows count from 0.

    Raises:
        ValueError: Some cells are no numbers. The message has a line for each column and cause.
    """
    cells = table.columns(names)
    mark = table.decimal or _certain_decimal_mark(cells)
    swap = str.maketrans(",.", ".," if mark == "," else ",.") | {0x2212: "-"}
    texts = cells.apply(lambda column: column.str.translate(swap))
    faulty = ~np.isfinite(texts.apply(pd.to_numeric, errors="coerce").astype(float))
    # Semicolons go with decimal commas, so there 1.234 is in doubt as well as 1,234.
    doubtful = _matching(cells, _grouped("[.,]" if table.separator == ";" else ",")) & (not mark)
    faulty |= doubtful
    if not faulty.any(axis=None):
        return texts.astype(float).reset_index(drop=True)

    lines = faulty.index[faulty.any(axis="columns")]
    if len(lines) == 1 and len(cells) > 1 and len(names) > 1 and faulty.loc[lines[0]].all():
        advice = f"If line {lines[0]} holds units, a note or a second header, remove it."
    bad = list(faulty.columns[faulty.any()])
    messages = [
        message
        for name in bad[:MAX_EXPLAINED]
        for message in _explain(table, cells[name], faulty[name], doubtful[name], mark or ".")
    ]
    if rest := bad[MAX_EXPLAINED:]:
        messages.append(f"These columns also have cells that are no numbers: {rest}.")
    raise ValueError("\n".join([*messages, table.header_hint or advice]).strip())


def _matching(cells: pd.DataFrame, pattern: str) -> pd.DataFrame:
    return cells.apply(lambda column: column.str.fullmatch(pattern))


def _grouped(mark: str) -> str:
    """The pattern of a number in which `mark` could also separate thousands."""
    return rf"[-+]?[1-9]\d{{0,2}}{mark}\d{{3}}"


def _certain_decimal_mark(cells: pd.DataFrame) -> str | None:
    """The mark of a number that can be read in one way only. 1,234 alone does not say."""
    for mark in ".,":
        escaped = re.escape(mark)
        fractions = _matching(cells, rf"[-+\u2212]?\d*{escaped}\d+([eE][-+]?\d+)?")
        if (fractions & ~_matching(cells, _grouped(escaped))).any(axis=None):
            return mark
    return None


def _explain(
    table: Table, column: pd.Series, faulty: pd.Series, doubtful: pd.Series, mark: str
) -> list[str]:
    """One message for each cause among a column's faulty cells."""
    otherwise = _TEXT if faulty.all() else _STRAY_TEXT

    def cause(cell: str) -> str:
        known = (why for pattern, why in CAUSES.items() if re.fullmatch(pattern, cell, re.I))
        return next(known, otherwise).format(mark=mark)

    cells = column[faulty]
    causes = cells.map({cell: cause(cell) for cell in cells.unique()})
    causes = causes.mask(doubtful[faulty], _AMBIGUOUS)
    if (causes == _TEXT).mean() > 0.5:
        causes[:] = _TEXT  # Among categories, "none" and "no" are only more of them.
    return [f"{table.quote(group)} {why}" for why, group in cells.groupby(causes, sort=False)]
