from pathlib import Path

import pytest

from qmc_qiskit.datasets.tables import read_table, training_rows

CLEAN = "a,b,kind\n0.5,1.25,NA\n0.75,1,NA\n3.5,-2,007\n4,-2.5,007\n"
BODY = CLEAN.partition("\n")[2]


def european(text):
    return text.replace(",", ";").replace(".", ",")


def read(text, target="kind", **options):
    Path("d.csv").write_bytes(text.encode())
    X, y = training_rows(read_table("d.csv", **options), target)
    return X.to_numpy().tolist(), y.tolist()


RIGHT = [[0.5, 1.25], [0.75, 1], [3.5, -2], [4, -2.5]], ["NA", "NA", "007", "007"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        european(CLEAN),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("NA\n", "NA\n\n,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("1.25", '"1.25"').replace("kind", '"kind"'),
    ],
)
def test_tables_as_people_save_them(text):
    assert read(text) == RIGHT


@pytest.mark.parametrize("table", [CLEAN, european(CLEAN), CLEAN.replace(",", "\t")])
@pytest.mark.parametrize(
    "notes",
    [
        "Field notes\n",
        "Field notes\nSite: Oslo\nBy: Kari\n\n",
        "Site,Oslo\nYear,2026\nBy,Kari\n",
        "# notes, May\n# more\n",
        "Field notes,,\nSite,,\n,,\n",
        "sep=;\n",
    ],
)
def test_notes_above_the_header_get_the_number_of_rows_to_skip(notes, table):
    n_lines = notes.count("\n")
    with pytest.raises(ValueError, match=f"--skip-rows {n_lines}"):
        read(notes + table)
    assert read(notes + table, skip_rows=n_lines) == RIGHT


def test_a_ragged_row_is_not_blamed_on_notes():
    with pytest.raises(ValueError, match=r"line 6 has 4 cells, but the header on line 1 has 3\.$"):
        read(CLEAN + "1,2,3,NA\n")


def test_row_names_without_a_header_cell_are_named():
    with pytest.raises(ValueError, match="begin line 1 with a separator"):
        read('"a","kind"\n"1",0.5,"x"\n"2",0.7,"y"\n')


@pytest.mark.parametrize("text", [BODY, european(BODY), BODY.replace("\n", ",\n")])
def test_a_missing_header_is_named_and_no_row_is_lost(text):
    with pytest.raises(ValueError, match=r"has no header.*--no-header --target column3"):
        read(text, "NA")
    for target in ("kind", None):
        with pytest.raises(ValueError, match="--no-header"):
            read(text, target)
    assert read(text, "column3", header=False) == RIGHT


@pytest.mark.parametrize(
    ("header", "target", "options"),
    [("400,410.5,kind", "kind", {}), ("0,1,2", "2", {}), ("7,8,9", "9", {"header": True})],
)
def test_numbers_can_be_names(header, target, options):
    assert read(f"{header}\n{BODY}", target, **options) == RIGHT
