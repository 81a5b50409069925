"""Writing results as CSV in which no text would run as a formula in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from typing import BinaryIO

import pandas as pd


def write_csv(frame: pd.DataFrame, target: object, float_format: str | None = None) -> None:
    """Write a frame without its index.

    Args:
        frame: The rows.
        target: A path or an open file.
        float_format: A format such as `"%.6g"`.
    """
    safe = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(_as_text))
    safe = safe.rename(columns=_as_text)
    safe.to_csv(target, index=False, lineterminator="\n", float_format=float_format)


def write_aligned(
    frame: pd.DataFrame,
    lines: Sequence[Sequence[int]],
    target: BinaryIO,
    float_format: str | None = None,
) -> None:
    """Write results in UTF-8 so that they line up with the file that they came from.

    An empty row stays an empty row and a blank line stays a blank line, because spreadsheets
    count both and pandas counts only the first.

    Args:
        frame: One row for each row of the table that has cells.
        lines: The line numbers of those rows, of the table's empty rows, and of its blank lines.
        target: An open file.
        float_format: A format such as `"%.6g"`.
    """
    write_csv(frame, dense := io.StringIO(newline=""), float_format)
    dense.seek(0)
    header, *results = csv.reader(dense)
    filled, empty_rows, blank_lines = lines
    rows = dict(zip(filled, results, strict=True))
    rows |= {line: [""] * len(header) for line in empty_rows}
    rows |= {line: [] for line in blank_lines}
    aligned = io.StringIO(newline="")
    csv.writer(aligned, lineterminator="\n").writerows([header, *(rows[n] for n in sorted(rows))])
    target.write(aligned.getvalue().encode())


def _as_text(cell: object) -> object:
    """Numbers such as -1, and a lone sign, are no formulas and stay as typed."""
    starts = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    harmless = starts and re.fullmatch(r"[-+]+|[-+]\d*[.,]?\d+([eE][-+]?\d+)?", str(cell))
    return f"'{cell}" if starts and not harmless else cell
