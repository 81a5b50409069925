"""Reading the cells of a delimited text file, which may be compressed."""

import csv
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from pathlib import Path

from pandas.io.common import get_handle

from qmc_qiskit.datasets.tables.grid import SEPARATORS, Rows

_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def read_lines(path: Path, encoding: str) -> list[str]:
    """Read a text file, which pandas unpacks if its suffix says that it is compressed.

    Args:
        path: The file.
        encoding: Its text encoding.

    Returns:
        Its lines, without a byte-order mark.

    Raises:
        ValueError: The file is not in that encoding, or cannot be unpacked.
    """
    try:
        # pandas would take a relative path such as "http:/x" for an address.
        with get_handle(path.absolute(), "r", encoding=encoding, compression="infer") as opened:
            text = opened.handle.read()
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}). Give its encoding, such as "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    except (*_DAMAGED, ValueError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ValueError(f"{path} cannot be unpacked to one table: {error}.") from None
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()


def sniff_separator(lines: list[str]) -> str:
    """Tell the character between cells.

    Args:
        lines: The lines of the table.

    Returns:
        The one of `SEPARATORS` that fits the first lines.
    """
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


def split_rows(path: Path, lines: list[str], sep: str, skipped: int) -> Rows:
    """Split lines into cells, without the spaces round them.

    Args:
        path: The file, for messages.
        lines: The lines of the table.
        sep: The character between cells.
        skipped: How many lines came before the table.

    Returns:
        The rows. A blank line gives a row of no cells.

    Raises:
        ValueError: A quote is not closed.
    """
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
