"""Columns that number the rows. A table sorted by class gives its labels away through them."""

import re

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.column_kinds import NUMBER
from qmc_qiskit.datasets.tables.header import UNNAMED
from qmc_qiskit.datasets.tables.table import Table

# In fewer rows, whole measurements can differ and lie close together by chance.
MIN_ROWS_IN_SEQUENCE, MIN_ROWS_IN_ANY_ORDER = 8, 30

_COUNTER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index)|row[\W_]?(names?|id|num(ber)?|no)?|n[or]\.?|#)|.*[a-z]I[dD]"
)


def index_columns(table: Table) -> set[str]:
    """Find the unnamed columns in which pandas and R write their row names.

    Args:
        table: The table.

    Returns:
        The names, empty or made up, of those that come first, count the rows or hold nothing. A
        column of fractions is a measurement that lost its name, and is not among them.
    """
    indices: set[str] = set()
    others: set[str] = set()
    leading = True
    for name, cells in table.cells.items():
        if not re.fullmatch(UNNAMED, name):
            leading = False
            continue
        if cells.str.fullmatch(r"[0-9]+([.,]0+)?").all():
            whole = cells.str.replace(",", ".").to_numpy(dtype=float)
            is_index = leading or counts_rows("index", whole)
        else:
            is_index = (cells == "").all() or (leading and not cells.str.fullmatch(NUMBER).any())
        (indices if is_index else others).add(name)
    return indices - others


def counts_rows(name: str, values: Array) -> bool:
    """Tell whether a column numbers the rows, even after they were shuffled or some removed.

    Args:
        name: The column's name. One such as `id` lowers the bar for the values.
        values: Its numbers, in the order of the rows.

    Returns:
        Whether it is a counter.
    """
    if (values != np.round(values)).any() or len(values) < 3:
        return False
    steps, distinct = np.diff(values), len(np.unique(values)) / len(values)
    if _COUNTER_NAME.fullmatch(name):
        in_order = np.mean(steps == 1) >= 0.9
        # A name such as "price index" belongs to a measurement, whose values may all differ.
        if in_order or (distinct >= 0.95 and not re.search(r".[\W_]index$", name, re.I)):
            return True
    if len(values) < MIN_ROWS_IN_SEQUENCE or distinct < 0.95:
        return False
    in_sequence = np.mean(steps == np.median(steps)) >= 0.9
    crowded = distinct == 1 and np.ptp(values) < 2 * len(values)
    return bool(in_sequence or (crowded and len(values) >= MIN_ROWS_IN_ANY_ORDER))
