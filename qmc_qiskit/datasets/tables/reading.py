"""From a file to a `Table`. The suffix says which format it has."""

from pathlib import Path

from qmc_qiskit import checks
from qmc_qiskit.datasets.tables.delimited import read_lines, sniff_separator, split_rows
from qmc_qiskit.datasets.tables.grid import Rows, cell_frame, header_hint
from qmc_qiskit.datasets.tables.table import Table
from qmc_qiskit.datasets.tables.typed import excel_rows, parquet_rows
from qmc_qiskit.storage import PathLike

EXCEL, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
OTHER_FORMATS = {
    "a spreadsheet of another kind. Save it as .xlsx or CSV": (".xls", ".xlsb", ".ods", ".numbers"),
    "a Feather file. Convert it to Parquet or CSV": (".feather", ".arrow"),
    "a NumPy file. Convert it to CSV": (".npy", ".npz"),
    "a JSON file. Convert it to CSV": (".json", ".jsonl"),
    "not packed as .gz, .bz2, .xz or .zip. Unpack it": (".gzip", ".tgz", ".zst", ".7z"),
}


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    skip_rows: int = 0,
    header: bool | None = None,
) -> Table:
    """Read a file's cells as text, without the spaces round them.

    Args:
        path: An Excel file, a Parquet file, or delimited text, which may be compressed.
        sep: The separator, or `"tab"`. By default it is told from the first lines.
        decimal: The decimal mark. By default it is told from the numbers.
        thousands: The mark between groups of digits, or `"space"`. By default there is none.
        encoding: The file's text encoding.
        sheet: The name of a workbook's sheet. By default it is the first.
        skip_rows: How many lines come before the table.
        header: `False` names the columns `column1`, `column2` and so on. `True` takes the first
            row as names even where it looks like data.

    Returns:
        The table.

    Raises:
        ValueError: The file is no table, its rows differ in length, or an option does not fit it.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    _refuse_other_formats(path)
    decimal, thousands = _marks(decimal, thousands)
    checks.count("--skip-rows", skip_rows, 0)
    if sheet is not None and suffix not in EXCEL:
        raise ValueError(f"--sheet applies to Excel workbooks, and {path} is not one.")

    if suffix in PARQUET:
        if skip_rows or header is False:
            raise ValueError(f"{path} names its own columns. Drop --skip-rows and --no-header.")
        rows, sep, hint, header = parquet_rows(path, decimal or "."), None, "", True
    elif suffix in EXCEL:
        whole = excel_rows(path, sheet, decimal or ".")
        rows, sep = {line: row for line, row in whole.items() if line > skip_rows}, None
        hint = header_hint(["\t".join(row) for row in rows.values()], skip_rows)
    else:
        lines = read_lines(path, encoding)[skip_rows:]
        sep = "\t" if sep in ("\\t", "tab") else sep or sniff_separator(lines)
        if len(sep) != 1:
            raise ValueError(f"--sep must be one character or 'tab', got {sep!r}.")
        rows, hint = split_rows(path, lines, sep, skip_rows), header_hint(lines, skip_rows)

    filled = {line: row for line, row in rows.items() if any(row)}
    try:
        cells = cell_frame(path, filled, has_header=header is not False)
    except ValueError as error:
        hint = hint or "If the table is on another sheet, see --sheet." * (suffix in EXCEL)
        raise ValueError(f"{error} {hint}".strip()) from None
    empty, blank = _unfilled_lines(rows, 0 if header is False else min(filled))
    return Table(path, cells, sep, decimal, header, empty, blank, hint, thousands)


def _refuse_other_formats(path: Path) -> None:
    for kind, suffixes in OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            raise ValueError(f"{path} is {kind} first.")
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip")
    if packed and Path(path.stem).suffix.lower() in EXCEL + PARQUET:
        raise ValueError(f"{path}: only text tables can be compressed. Unpack it first.")


def _marks(decimal: str | None, thousands: str | None) -> tuple[str | None, str | None]:
    """Where a point or a comma separates thousands, the other one is the decimal mark."""
    checks.choice("--decimal", decimal, [None, ".", ","])
    thousands = "space" if thousands == " " else thousands
    checks.choice("--thousands", thousands, [None, ",", ".", "'", "space"])
    if decimal is not None and decimal == thousands:
        raise ValueError(f"--decimal and --thousands cannot both be {decimal!r}.")
    return decimal or {",": ".", ".": ","}.get(thousands or ""), thousands


def _unfilled_lines(rows: Rows, header_line: int) -> tuple[list[int], list[int]]:
    """The rows of empty cells below the header, and the blank lines between rows."""
    unfilled = [line for line, row in rows.items() if not any(row) and line > header_line]
    last = max(line for line, row in rows.items() if row)
    empty = [line for line in unfilled if rows[line]]
    return empty, [line for line in unfilled if not rows[line] and line < last]
