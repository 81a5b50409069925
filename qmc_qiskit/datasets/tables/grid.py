"""From the rows of a file to cells under a header."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from qmc_qiskit.column_kinds import NUMBER

SEPARATORS = ",;\t|"

# The cells of each row, by the line on which the row ends.
Rows = dict[int, list[str]]


def cell_frame(path: Path, rows: Rows, *, has_header: bool) -> pd.DataFrame:
    """Put rows under their column names, without the columns that have neither name nor cells.

    Args:
        path: The file, for messages.
        rows: The rows that hold something.
        has_header: Whether the first of them holds the names.

    Returns:
        The cells, indexed by their line.

    Raises:
        ValueError: There is no row of data, or the rows differ in length.
    """
    if len(rows) <= has_header:
        raise ValueError(f"{path} needs {'a header and ' * has_header}at least one row of data.")
    first, top = next(iter(rows.items()))
    width, body = len(top), {line: row for line, row in rows.items() if line >= first + has_header}
    ragged = [line for line, row in body.items() if any(row[width:]) or any(top[len(row) :])]
    if ragged:
        if len(ragged) == len(body) and {len(row) for row in body.values()} == {width + 1}:
            advice = f" If each row starts with its own name, begin line {first} with a separator."
        else:
            advice = f" {len(ragged):,} rows do not fit." if len(ragged) > 1 else ""
        if len(ragged) > len(body) / 2:
            advice += " See --skip-rows, --sep and --decimal."
        raise ValueError(
            f"{path}, line {ragged[0]} has {len(body[ragged[0]])} cells, but "
            f"{'the header on ' * has_header}line {first} has {width}.{advice}"
        )
    names = top if has_header else [f"column{index + 1}" for index in range(width)]
    cells = [(row + [""] * width)[:width] for row in body.values()]
    frame = pd.DataFrame(cells, index=list(body), columns=names, dtype=str)
    used = (frame != "").any().to_numpy()
    if has_header:
        return frame.loc[:, used | (frame.columns != "")]
    return frame.iloc[:, : used.nonzero()[0][-1] + 1]


def header_hint(lines: list[str], skipped: int) -> str:
    """Notice that the first line that is as wide as most rows is not the first with any text.

    Args:
        lines: The lines of the file, without the skipped ones.
        skipped: How many lines were skipped.

    Returns:
        Advice for a message, or no text if the header seems to be in its place.
    """
    masked = {index: _masked(line) for index, line in enumerate(lines[:200]) if line.strip()}
    layouts = [
        (n_lines, sep != ",", n_separators, sep)
        for sep in SEPARATORS
        for n_separators, n_lines in Counter(line.count(sep) for line in masked.values()).items()
        if n_separators
    ]
    if not layouts:
        return ""
    *_, n_separators, sep = max(layouts)
    rows = {i: [cell for cell in line.split(sep) if cell.strip()] for i, line in masked.items()}
    rows = {index: row for index, row in rows.items() if row}
    for index, row in rows.items():
        if masked[index].count(sep) == n_separators and len(row) >= max(2, n_separators):
            has_numbers = any(re.fullmatch(NUMBER, cell.strip()) for cell in row)
            if index == min(rows) or has_numbers:
                break
            return (
                f"Line {skipped + index + 1} looks like the header. If the lines above it are "
                f"notes, use --skip-rows {skipped + index}."
            )
    return ""


def _masked(line: str) -> str:
    """The line without the separators that lie inside quotes or serve as decimal commas."""
    line = re.sub(r'"[^"]*"', "quoted", line)
    return re.sub(r"(?<=\d),(?=\d)", ".", line) if ";" in line or "\t" in line else line
