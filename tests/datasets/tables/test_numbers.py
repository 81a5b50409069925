from pathlib import Path

import pytest

from qmc_qiskit.datasets.tables import read_table
from qmc_qiskit.datasets.tables.numbers import read_numbers


def refusal(text):
    Path("d.csv").write_text(text, "utf-8")
    table = read_table("d.csv")
    with pytest.raises(ValueError, match="line") as error:
        read_numbers(table, table.names)
    return str(error.value)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "is empty"),
        ("NA", "is a missing value"),
        ("?", "is a missing value"),
        ("#N/A", "is a missing value"),
        ("nan", "is a missing value"),
        ("-inf", "is not a finite number"),
        ("1e999", "is not a finite number"),
        ("True", "is a true/false value"),
        ("#DIV/0!", "spreadsheet's error value"),
        ("2026-05-01", "is a date"),
        ("12%", "has a unit"),
        ("$12", "has a unit"),
        ("1,234.5", "has thousands separators"),
        ("about 5", "is text in a column of numbers"),
        ("2,5", "does not fit the decimal mark '.'"),
    ],
)
def test_each_refusal_names_its_cause(cell, cause):
    message = refusal(f"a;b\n0.5;1\n{cell};2\n1.5;3\n")
    assert "line 3, column 'a'" in message
    assert cause in message
    assert ("--decimal" in message) == (cell == "2,5")


def test_every_bad_column_and_cause_is_named():
    rows = "mass,fine,sex,wet\nNA,1,male,True\n2.5,2,female,False\n?,3,none,True\nheavy,4,male,True"
    assert refusal(rows).replace("d.csv, ", "").splitlines() == [
        "line 2, column 'mass': 'NA' (the first of 2) is a missing value. Fill the gaps, or remove "
        "their rows.",
        "line 5, column 'mass': 'heavy' is text in a column of numbers.",
        "line 2, column 'sex': 'male' (the first of 4) is text, and features must be numbers.",
        "line 2, column 'wet': 'True' (the first of 4) is a true/false value. Write it as 1 or 0.",
    ]


def test_a_wide_table_still_has_all_its_bad_columns_named():
    names = [f"c{index}" for index in range(50)]
    message = refusal(",".join(names) + "\n" + ",".join(["?"] * 50))
    assert all(repr(name) in message for name in names)
    assert len(message.splitlines()) == 21


def test_a_row_of_units_is_named():
    assert "If line 2 holds units" in refusal("a,b\ncm,kg\n1,2\n3,4\n")
