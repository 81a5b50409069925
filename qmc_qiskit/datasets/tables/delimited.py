"""Reading the cells of a delimited text file."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from qmc_qiskit import checks
from qmc_qiskit.datasets.tables.table import NUMBER, Table
from qmc_qiskit.storage import PathLike

SEPARATORS = ",;\t|"
OTHER_FORMATS = {
    "an Excel workbook. Save its sheet as CSV": (".xlsx", ".xlsm", ".xlsb", ".xls"),
    "a spreadsheet. Save its sheet as CSV": (".ods", ".numbers"),
    "a Parquet file. Convert it to CSV": (".parquet", ".pq"),
    "a Feather file. Convert it to CSV": (".feather", ".arrow"),
    "a NumPy file. Convert it to CSV": (".npy", ".npz"),
    "a JSON file. Convert it to CSV": (".json", ".jsonl"),
    "a gzip file. Unpack it": (".gz", ".gzip", ".tgz"),
    "a compressed file. Unpack it": (".zip", ".bz2", ".xz", ".zst", ".7z"),
}

# The cells of each row, by the line on which the row ends.
Rows = dict[int, list[str]]


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    header: bool | None = None,
) -> Table:
    """Read a file's cells as text, without the spaces round them.

    Args:
        path: The file.
        sep: The separator, or `"tab"`. By default it is told from the first lines.
        decimal: The decimal mark. By default it is told from the numbers.
        encoding: The file's text encoding.
        skip_rows: How many lines come before the table.
        header: `False` names the columns `column1`, `column2` and so on. `True` takes the first
            row as names even where it looks like data.

    Returns:
        The table.

    Raises:
        ValueError: The file is no text table, or its rows differ in length.
    """
    path = Path(path)
    checks.choice("--decimal", decimal, [None, ".", ","])
    lines = _lines(path, encoding)[checks.count("--skip-rows", skip_rows, 0) :]
    sep = "\t" if sep in ("\\t", "tab") else sep or _sniff(lines)
    if len(sep) != 1:
        raise ValueError(f"--sep must be one character or 'tab', got {sep!r}.")
    hint = _header_hint(lines, skip_rows)
    try:
        rows = _rows(path, lines, sep, skip_rows)
        filled = {line: row for line, row in rows.items() if any(row)}
        cells = _frame(path, filled, has_header=header is not False)
    except ValueError as error:
        raise ValueError(f"{error} {hint}".strip()) from None
    header_line = 0 if header is False else min(filled)
    unfilled = [line for line in rows if line not in filled and line > header_line]
    empty = [line for line in unfilled if rows[line]]
    last = max([*filled, *empty])
    blank = [line for line in unfilled if not rows[line] and line < last]
    return Table(path, cells, sep, decimal, header, empty, blank, hint)


def _lines(path: Path, encoding: str) -> list[str]:
    for kind, suffixes in OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            raise ValueError(f"{path} is {kind} first: tables are read from plain text.")
    try:
        text = path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}). Give its encoding, such as "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    return io.StringIO(text.removeprefix("\ufeff")).readlines()


def _sniff(lines: list[str]) -> str:
    sample = [line for line in lines[:50] if line.strip()]
    first = "".join(sample[:1])
    # A header holds no decimal commas, so its separators are the only candidates.
    candidates = "".join(mark for mark in SEPARATORS if mark in first) or SEPARATORS
    if len(candidates) > 1 and re.search(r"(^|[;\t|])[-+]?\d+,\d+([;\t|]|$)", first):
        candidates = candidates.lstrip(",")  # A first row of data can hold them.
    try:
        return csv.Sniffer().sniff("".join(sample), candidates).delimiter
    except csv.Error:
        return candidates[0]


def _header_hint(lines: list[str], skipped: int) -> str:
    """Advice, if the first line that is as wide as most rows is not the first with any text."""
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


def _rows(path: Path, lines: list[str], sep: str, skipped: int) -> Rows:
    """A blank line gives a row of no cells."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows: Rows = {}
    try:
        for row in reader:
            blank = len(row) < 2 and not any(row) and not lines[reader.line_num - 1].strip()
            rows[reader.line_num + skipped] = [] if blank else row
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num + skipped}: {error}.") from None
    _refuse_open_quotes(path, rows, sep, skipped + 1)
    return {line: [cell.strip() for cell in row] for line, row in rows.items()}


def _refuse_open_quotes(path: Path, rows: Rows, sep: str, start: int) -> None:
    """A quoted cell may hold line breaks, but not text that looks like whole rows."""
    width = next((len(row) for row in rows.values() if any(row)), 1)
    for end, row in rows.items():
        spanning = [cell for cell in row if "\n" in cell.rstrip()]
        if any(cell.count(sep) >= width - 1 for cell in spanning):
            raise ValueError(
                f"{path}, line {start}: a quote opens here and swallows the rows below it. Remove "
                'it, or write it as "" inside a quoted cell.'
            )
        start = end + 1


def _frame(path: Path, rows: Rows, *, has_header: bool) -> pd.DataFrame:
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
