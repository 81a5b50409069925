"""Writing results as CSV in which no text would run as a formula in a spreadsheet."""

import re
from collections.abc import Sequence

import pandas as pd

_RECORD = re.compile(r'((?:[^"\r]++|"[^"]*+")*+)\r\n')


def csv_bytes(frame: pd.DataFrame, lines: Sequence[Sequence[int]] | None = None) -> bytes:
    """Write a frame in UTF-8, without its index, and with six digits of each float.

    Args:
        frame: The rows.
        lines: To line them up with the file that they came from: the line numbers of those rows,
            of its empty rows, and of its blank lines. Each of the last two stays what it is,
            because spreadsheets count both and pandas counts only the first.

    Returns:
        The file's content.
    """
    safe = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(_as_text))
    # Python quotes a cell only for the line-end characters that it writes itself.
    text = safe.rename(columns=_as_text).to_csv(
        index=False, lineterminator="\r\n", float_format="%.6g"
    )
    header, *records = _RECORD.findall(text)
    if lines is not None:
        filled, empty_rows, blank_lines = lines
        placed = dict(zip(filled, records, strict=True))
        placed |= dict.fromkeys(empty_rows, "," * (frame.shape[1] - 1))
        placed |= dict.fromkeys(blank_lines, "")
        records = [placed[line] for line in sorted(placed)]
    return "\n".join([header, *records, ""]).encode()


def _as_text(cell: object) -> object:
    """Numbers such as -1, and a lone sign, are no formulas and stay as typed."""
    starts = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    harmless = starts and re.fullmatch(r"[-+]+|[-+]\d*[.,]?\d+([eE][-+]?\d+)?", str(cell))
    return f"'{cell}" if starts and not harmless else cell
