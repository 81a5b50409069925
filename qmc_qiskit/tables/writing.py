"""Writing results as CSV, Markdown or LaTeX, in which the user's text stays text."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qmc_qiskit import checks, storage

_RECORD = re.compile(r'((?:[^"\r]++|"[^"]*+")*+)\r\n')


def save_table(frame: pd.DataFrame, path: storage.PathLike) -> None:
    """Write a table without its index, in the format that the path's suffix names.

    Args:
        frame: The table.
        path: A `.csv`, `.md` or `.tex` file.

    Raises:
        ValueError: For any other suffix.
    """
    writers = {".csv": csv_bytes, ".md": _markdown, ".tex": _latex}
    write = writers[checks.choice("A table's suffix", Path(path).suffix.lower(), writers)]
    with storage.replacing(path) as partial:
        partial.write_bytes(write(frame))


def _markdown(frame: pd.DataFrame) -> bytes:
    return frame.to_markdown(index=False, floatfmt=".3f").encode()


def _latex(frame: pd.DataFrame) -> bytes:
    return frame.to_latex(index=False, float_format="%.3f", escape=True).encode()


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
