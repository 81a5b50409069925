"""One column of a user's data frame: its kind, and its cells as numbers or as text."""

import contextlib
import re
import unicodedata
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from qmc_qiskit.checks import Array
from qmc_qiskit.column_kinds import FLAG_CELLS, GAP, text_kind

_GAP = re.compile(GAP, re.IGNORECASE)
_AS_CATEGORY = "If the column is a category, give it the dtype 'category'."


def kind_of(cells: pd.Series) -> str:
    """`"number"`, `"flag"` or `"category"`. A column that is none of them is refused by name."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if cells.dtype.kind in "bfiu":
        return "flag" if cells.dtype.kind == "b" else "number"
    _refuse_dates(cells)
    places, texts = _distinct(cells)
    kind, why = text_kind(pd.Series(texts, dtype=object).take(places[places >= 0]))
    if why:
        raise ValueError(f"Column {cells.name!r} {why}. Drop it, or make features from it.")
    return kind


def numbers(cells: pd.Series) -> Array:
    """The cells as floats, with NaN for gaps."""
    _refuse_dates(cells)
    if cells.dtype.kind in "bfiu":
        values = cells.to_numpy(dtype=float, na_value=np.nan)
    else:
        places, texts = _distinct(cells, flags_as_numbers=True)
        parsed = [np.nan if _GAP.fullmatch(text) else _number(text) for text in texts]
        stray = np.array([value is None for value in parsed] + [False])[places]
        if stray.any():
            _refuse(cells, stray, f"is text in a column of numbers. Correct it. {_AS_CATEGORY}")
        values = np.array([*parsed, np.nan])[places]
    if np.isinf(values).any():
        _refuse(cells, np.isinf(values), "is infinity. Features must be finite.")
    return values


def flags(cells: pd.Series) -> Array:
    """The cells as 1 and 0, with NaN for gaps."""
    places, texts = _distinct(cells)
    parsed = [np.nan if _GAP.fullmatch(t) else FLAG_CELLS.get(t.lower(), -1) for t in texts]
    values = np.array([*parsed, np.nan], dtype=float)[places]
    if (values < 0).any():
        _refuse(cells, values < 0, "is neither true nor false, as this column was in training.")
    return values


def category_names(cells: pd.Series, *, declared: bool) -> list[str]:
    """List the categories that occur or, if `declared`, all that the dtype has, in sorted order."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return sorted({text for text in _distinct(cells)[1] if not _GAP.fullmatch(text)})
    return sorted(set(_distinct(cells.cat.categories.to_series() if declared else cells)[1]))


def category_codes(cells: pd.Series, categories: tuple[str, ...], unseen: float) -> Array:
    """Each cell's place among the categories, with NaN for gaps and `unseen` for any other."""
    places, texts = _distinct(cells)
    known = {name: code for code, name in enumerate(categories)}
    alike = {_plain_form(name): code for name, code in known.items()}

    def code_of(text: str) -> float:
        if text in known:
            return known[text]
        return np.nan if _GAP.fullmatch(text) else alike.get(_plain_form(text), unseen)

    codes = [code_of(text) for text in texts]
    return np.array([*codes, np.nan], dtype=float)[places]


def _plain_form(text: str) -> str:
    """Programs differ in how they store an accent, and in whether they write 2 as 2.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", text))


def _distinct(cells: pd.Series, *, flags_as_numbers: bool = False) -> tuple[Array, list[str]]:
    """The distinct values as text, and each cell's place among them, which is -1 if missing."""
    try:
        places, values = pd.factorize(cells)
    except TypeError:
        raise TypeError(f"Column {cells.name!r} must hold one number or text per cell.") from None
    return places, [_text(value, flags_as_numbers) for value in values]


def _text(value: Any, flags_as_numbers: bool) -> str:
    """A gap turns a column of whole numbers into floats, so 2.0 must be the same category as 2."""
    if isinstance(value, bool | np.bool_) and flags_as_numbers:
        return str(int(value))
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(value).strip()


def _number(text: str) -> float | None:
    if "_" not in text:  # Python would read the category "18_25" as 1825.
        with contextlib.suppress(ValueError):
            return float(text)
    return None


def _refuse_dates(cells: pd.Series) -> None:
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        raise ValueError(
            f"Column {cells.name!r} holds dates or times. Drop it, or make numbers from it."
        )


def _refuse(cells: pd.Series, faulty: Array, why: str) -> NoReturn:
    culprits = cells[faulty]
    row, value = culprits.index[:1].tolist()[0], culprits.iloc[:1].tolist()[0]
    more = f" (the first of {len(culprits)} such cells)" if len(culprits) > 1 else ""
    raise ValueError(f"Row {row!r}, column {cells.name!r}: {value!r}{more} {why}")
