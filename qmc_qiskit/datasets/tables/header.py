"""Telling a header from a first row of data, which would be lost if it were taken for names."""

import re

import pandas as pd

from qmc_qiskit.column_kinds import GAP, NUMBER

# No name, or the one that pandas or R's readr gives to a column that had none.
UNNAMED = r"|Unnamed: \d+(?:\.\d+)*|\.\.\.\d+"
SAMPLE_ROWS = 1000


def resembles_data(cells: pd.DataFrame) -> bool:
    """Tell whether the names of the columns could be one more row.

    Args:
        cells: The rows, as text, under those names.

    Returns:
        False if a word stands over a column of numbers, or if the names only count the columns.
        Otherwise, whether a number stands over numbers, or half the names are gaps or recur below.
    """
    named = _named_sample(cells)
    names = list(named.columns)
    if _count_columns(names):
        return False
    if over_numbers := [name for name, _ in _columns_of_numbers(named)]:
        return all(re.fullmatch(NUMBER, name) for name in over_numbers)
    like_cells = [_is_gap(name) or (column == name).any() for name, column in named.items()]
    return 2 * sum(like_cells) >= len(names)


def numbers_are_names(cells: pd.DataFrame) -> bool:
    """Tell whether numbers in a header are names, as wavelengths over reflectances are.

    Args:
        cells: The rows, as text, under a header that `resembles_data`.

    Returns:
        Whether there are such numbers, and either they count their columns, or each lies further
        from its column's values than those lie from each other.
    """
    named, apart = _named_sample(cells), []
    numbers = [name for name in named.columns if re.fullmatch(NUMBER, name)]
    if numbers and _count_columns(numbers):
        return True
    for name, column in _columns_of_numbers(named):
        own, values = _rough_number(name), column.map(_rough_number)
        low, high = values.min(), values.max()
        apart.append(max(low - own, own - high) > high - low)
    return bool(apart) and all(apart)


def _count_columns(names: list[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, as pandas names the columns of an array, or 1, 2, 3."""
    return any(names == [str(start + index) for index in range(len(names))] for start in (0, 1))


def _named_sample(cells: pd.DataFrame) -> pd.DataFrame:
    """The first rows of the columns that have names, without any repeats of the header."""
    sample = cells.head(SAMPLE_ROWS)
    is_repeat = (sample.to_numpy() == sample.columns.to_numpy()).all(axis=1)
    return sample.loc[~is_repeat, [not re.fullmatch(UNNAMED, name) for name in sample.columns]]


def _columns_of_numbers(cells: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Their names and filled cells. A name that is a gap says nothing, so its column is skipped."""
    filled = [
        (str(name), column[~column.str.fullmatch(GAP, case=False)])
        for name, column in cells.items()
        if not _is_gap(name)
    ]
    return [(name, c) for name, c in filled if len(c) and c.str.fullmatch(NUMBER).all()]


def _is_gap(text: str) -> bool:
    return bool(re.fullmatch(GAP, text, re.IGNORECASE))


def _rough_number(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-"))
