"""Reading Excel and Parquet files, whose values become the cells that a CSV file would hold."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from qmc_qiskit.datasets.tables.grid import Rows

# pandas reads every error value of a workbook as NaN, without saying which one it was.
ERROR_CELL = "#ERROR!"


def excel_rows(path: Path, sheet: str | None, mark: str) -> Rows:
    """Read a sheet of a workbook.

    Args:
        path: The file.
        sheet: The sheet's name, or `None` for the first.
        mark: The decimal mark with which to write numbers.

    Returns:
        The cells of each row, by its number in the sheet.

    Raises:
        ValueError: The file is no workbook, or has no such sheet.
    """
    with path.open("rb") as file:
        try:
            frame = pd.read_excel(
                file, sheet or 0, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
        except Exception as error:  # A damaged file fails in the zip, XML or workbook layer.
            raise ValueError(f"{path} cannot be read as an Excel workbook: {error}.") from None
    return {
        number: [ERROR_CELL if pd.isna(value) else _as_cell(value, mark) for value in row]
        for number, row in enumerate(frame.to_numpy().tolist(), 1)
    }


def parquet_rows(path: Path, mark: str) -> Rows:
    """Read a Parquet file, with any named index as its first columns.

    Args:
        path: The file.
        mark: The decimal mark with which to write numbers.

    Returns:
        The names as row 0, and the cells of each row, counted from 1.

    Raises:
        ValueError: The file is not Parquet.
    """
    with path.open("rb") as file:
        try:
            frame = pd.read_parquet(file, dtype_backend="numpy_nullable")
        except (ValueError, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = [
        [str(name).strip(), *(_as_cell(value, mark) for value in column.array)]
        for name, column in frame.items()
    ]
    return {number: list(row) for number, row in enumerate(zip(*columns, strict=True))}


def _as_cell(value: object, mark: str) -> str:
    """A number gets the fewest digits that give it back exactly."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return str(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()
