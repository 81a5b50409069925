import zipfile

import openpyxl
import pytest

from qmc_qiskit.tables.reading import read_table
from qmc_qiskit.tables.selection import training_rows

ROWS = [["site", "size", "kind"], ["n", 1, "x"], ["n", 2, "x"], ["s", 4, "y"], ["s", 8, "y"]]
SIZES = [1, 2, 4, 8]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    return book


def read(book, old=b"", new=b"", **options):
    """openpyxl stores no value with a formula, so tests put one into its XML."""
    book.save("raw.xlsx")
    with zipfile.ZipFile("raw.xlsx") as raw, zipfile.ZipFile("d.xlsx", "w") as edited:
        for name in raw.namelist():
            edited.writestr(name, raw.read(name).replace(b"<v></v>", b"<v />").replace(old, new))
    X, y = training_rows(read_table("d.xlsx"), "kind", **options)
    return X.fillna({"size": -1}).to_dict("list") | {"kind": y.tolist()}


def test_each_cell_of_a_merged_range_has_its_value(book):
    for cells in ("A2:A3", "A4:A5", "C4:C5"):
        book.active.merge_cells(cells)
    assert read(book) == {"site": list("nnss"), "size": SIZES, "kind": list("xxyy")}


def test_a_hidden_sheet_is_passed_over(book):
    book.create_sheet("Old", 0).sheet_state = "hidden"
    book.active = 1
    assert read(book)["size"] == SIZES


@pytest.mark.parametrize("cell", ["A3", "B3", "C3"])
@pytest.mark.parametrize("stored", [b"<v />", b"<v>0</v>"])
def test_a_formula_that_was_never_worked_out_is_refused(book, cell, stored):
    book.active[cell] = "=B2*2"
    with pytest.raises(ValueError, match=f"row 3.*{cell}.*a formula without a stored value"):
        read(book, b"<v />", stored)


def test_formulas_do_no_harm_in_an_ignored_column(book):
    book.active["A3"] = "=B2*2"
    assert read(book, ignore=["site"])["size"] == SIZES


def test_a_formula_is_read_by_its_stored_value(book):
    book.active["B3"] = "=B2*2"
    assert read(book, b"<v />", b"<v>2</v>")["size"] == SIZES
    assert read(book, b'r="B3"', b'r="B3" t="str"')["size"] == [1, -1, 4, 8]


def test_a_far_cell_is_ignored_if_blank_and_else_named(book):
    book.active["XFD100000"] = " "
    assert read(book)["size"] == SIZES
    book.active["XFD100000"] = "x"
    with pytest.raises(ValueError, match="row 100,000 and column XFD, past the limit"):
        read(book)
