"""Delimited text tables, read so that no value is silently changed."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from qmc_qiskit import checks
from qmc_qiskit.checks import Array
from qmc_qiskit.storage import PathLike

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Table:
    """A table whose cells are still text.

    Attributes:
        cells: Indexed by the line of the file.
        decimal: The decimal mark, or `None` to tell it from the numbers.
    """

    path: Path
    cells: pd.DataFrame
    separator: str
    decimal: str | None

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        sep: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
        skip_rows: int = 0,
    ) -> "Table":
        """Read a file with a header. Blank rows and spaces round values are dropped."""
        path = Path(path)
        checks.choice("--decimal", decimal, [None, ".", ","])
        try:
            text = path.read_text(encoding)
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Give its encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from None
        lines = io.StringIO(text).readlines()[checks.count("--skip-rows", skip_rows, 0) :]
        sep = "\t" if sep in ("\\t", "tab") else sep or _sniff(lines)
        if len(sep) != 1:
            raise ValueError(f"--sep must be one character or 'tab', got {sep!r}.")
        reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
        try:
            rows = [(reader.line_num + skip_rows, row) for row in reader]
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num + skip_rows}: {error}.") from None
        _refuse_open_quotes(path, rows, sep)
        stripped = {line: [cell.strip() for cell in row] for line, row in rows}
        filled = {line: row for line, row in stripped.items() if any(row)}
        return cls(path, _frame(path, filled), sep, decimal)

    def labels(self, column: str) -> Array:
        """One column, exactly as typed."""
        cells = self._columns([column])
        self._refuse(cells == "", "is empty")
        return cells[column].to_numpy(dtype=str)

    def numbers(self, columns: Sequence[str]) -> pd.DataFrame:
        """Some columns as finite numbers."""
        cells = self._columns(columns)
        self._refuse(cells == "", "is empty")
        mark = self.decimal or self._decimal_mark(cells)
        swap = str.maketrans(",.", ".," if mark == "," else ",.") | {0x2212: "-"}
        texts = cells.apply(lambda column: column.str.translate(swap))
        valid = np.isfinite(texts.apply(pd.to_numeric, errors="coerce").astype(float))
        self._refuse(
            ~valid,
            f"is not a finite number with the decimal mark {mark!r} (see --decimal). A column that "
            "is no feature can be left out of training with --ignore",
        )
        return texts.astype(float).reset_index(drop=True)

    def _decimal_mark(self, cells: pd.DataFrame) -> str:
        """A comma if some number can only be read that way. 1,234 alone does not say."""

        def matching(pattern: str) -> pd.DataFrame:
            return cells.apply(lambda column: column.str.fullmatch(pattern))

        grouped = r"[-+]?[1-9]\d{0,2}MARK\d{3}"
        for mark in ".,":
            unsure = matching(grouped.replace("MARK", re.escape(mark)))
            if (matching(rf"[-+\u2212]?\d*{re.escape(mark)}\d+([eE][-+]?\d+)?") & ~unsure).any(
                axis=None
            ):
                return mark
        problem = "may have a decimal mark or a thousands separator. Say which with --decimal"
        marks = "[.,]" if self.separator == ";" else ","
        self._refuse(matching(grouped.replace("MARK", marks)), problem)
        return "."

    def _columns(self, names: Sequence[str]) -> pd.DataFrame:
        present = list(self.cells.columns)
        for name in names:
            if name not in present:
                raise ValueError(
                    f"{self.path} has no column {name!r}.{checks.suggestion(name, present)} "
                    f"Its columns are {present}. If those are wrong, see --skip-rows and --sep."
                )
            if not name:
                raise ValueError(
                    f"{self.path}: column {present.index(name) + 1} has no name. Name it or, if it "
                    "only numbers the rows, leave it out with --ignore ''."
                )
            if present.count(name) > 1:
                raise ValueError(f"{self.path} has {present.count(name)} columns named {name!r}.")
        return self.cells[list(names)]

    def _refuse(self, faults: pd.DataFrame, problem: str) -> None:
        if faults.any(axis=None):
            row, position = np.argwhere(faults.to_numpy())[0]
            line, column = faults.index[row], faults.columns[position]
            shown = self.cells.at[line, column]
            what = repr(shown[:40]) if shown else "the cell"
            raise ValueError(f"{self.path}, line {line}, column {column!r}: {what} {problem}.")


def _sniff(lines: list[str]) -> str:
    sample = [line for line in lines[:50] if line.strip()]
    # A header holds no decimal commas, so its separators are the only candidates.
    candidates = "".join(mark for mark in SEPARATORS if mark in "".join(sample[:1])) or SEPARATORS
    try:
        return csv.Sniffer().sniff("".join(sample), candidates).delimiter
    except csv.Error:
        return candidates[0]


def _refuse_open_quotes(path: Path, rows: list[tuple[int, list[str]]], sep: str) -> None:
    """A quoted cell may hold line breaks, but not text that looks like whole rows."""
    start, width = 1, next((len(row) for _, row in rows if any(row)), 1)
    for end, row in rows:
        spanning = [cell for cell in row if "\n" in cell.rstrip()]
        if any(cell.count(sep) >= width - 1 for cell in spanning):
            raise ValueError(
                f"{path}, line {start}: a quote opens here and swallows the rows below it. Remove "
                'it, or write it as "" inside a quoted cell.'
            )
        start = end + 1


def _frame(path: Path, rows: dict[int, list[str]]) -> pd.DataFrame:
    if len(rows) < 2:
        raise ValueError(f"{path} needs a header and at least one row of data.")
    (first, header), *body = rows.items()
    for line, row in body:
        if any(row[len(header) :]) or any(header[len(row) :]):
            hint = "If a title comes first, use --skip-rows; else see --sep and --decimal."
            raise ValueError(
                f"{path}, line {line} has {len(row)} cells, but the header on line {first} has "
                f"{len(header)}. {hint if line == body[0][0] else ''}".strip()
            )
    cells = [(row + [""] * len(header))[: len(header)] for _, row in body]
    frame = pd.DataFrame(cells, index=[line for line, _ in body], columns=header, dtype=str)
    return frame.loc[:, (frame.columns != "") | (frame != "").any().to_numpy()]


def write_csv(frame: pd.DataFrame, target: object, float_format: str | None = None) -> None:
    """Write a table in which no text would run as a formula in a spreadsheet."""
    safe = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(_as_text))
    safe = safe.rename(columns=_as_text)
    safe.to_csv(target, index=False, lineterminator="\n", float_format=float_format)


def _as_text(cell: object) -> object:
    """Numbers such as -1, and a lone sign, are no formulas and stay as typed."""
    starts = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    harmless = starts and re.fullmatch(r"[-+]+|[-+]\d*[.,]?\d+([eE][-+]?\d+)?", str(cell))
    return f"'{cell}" if starts and not harmless else cell
