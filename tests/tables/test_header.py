from pathlib import Path

import pytest

from qmc_qiskit.tables.reading import read_table
from qmc_qiskit.tables.selection import prediction_rows, training_rows

NUMBERS = "5.1,3.5,x\n4.9,3.0,x\n6.2,2.9,y\n5.9,3.2,y\n"
WORDS = "red,big,x\nblue,small,y\nred,small,x\nblue,big,y\n"


def table(text, **options):
    Path("d.csv").write_text(text)
    return read_table("d.csv", **options)


@pytest.mark.parametrize(
    ("first", "body"),
    [
        ("7.0,3.1,rare", NUMBERS),
        ("70,3.1,rare", NUMBERS),
        ("NA,3.1,rare", NUMBERS),
        ("1,2,x", NUMBERS),
        ("NA,?,x", NUMBERS),
        ("red,big,x", WORDS),
        ("blue,?,rare", WORDS),
    ],
)
def test_a_first_row_of_data_is_never_taken_for_names(first, body):
    text = f"{first}\n{body}"
    with pytest.raises(ValueError, match=r"has no header.*--no-header --target column3"):
        training_rows(table(text), first.split(",")[-1])
    assert len(training_rows(table(text, header=False), "column3")[1]) == 5


def test_a_prediction_by_position_loses_no_row_of_gaps():
    with pytest.raises(ValueError, match="--no-header"):
        prediction_rows(table("NA,?\n1,2\n3,4\n"), None, 2)


@pytest.mark.parametrize(
    ("first", "body"),
    [
        ("Na,Mg,kind", NUMBERS),
        ("400,410,kind", NUMBERS),
        ("0,1,kind", NUMBERS),
        ("1,2,kind", NUMBERS),
        ("colour,size,kind", WORDS),
    ],
)
def test_names_stay_names(first, body):
    X, y = training_rows(table(f"{first}\n{body}"), "kind")
    assert (list(X.columns), len(y)) == (first.split(",")[:2], 4)


def test_a_repeated_header_is_no_missing_header():
    with pytest.raises(ValueError, match="line 6, column 'a': 'a' is text"):
        training_rows(table(f"a,b,kind\n{NUMBERS}a,b,kind\n{NUMBERS}"), "kind")
