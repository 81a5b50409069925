from pathlib import Path

import numpy as np
import pytest

from qmc_qiskit.tables.reading import read_table
from qmc_qiskit.tables.selection import training_rows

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
def test_notes_above_the_header_are_refused_until_they_are_skipped(notes, table):
    n_lines = notes.count("\n")
    with pytest.raises(ValueError, match="--skip-rows"):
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


@pytest.mark.parametrize("sep", [None, "space", " "])
@pytest.mark.parametrize("form", ["%.18e", "%8.2f"])
def test_a_table_that_numpy_wrote(sep, form):
    np.savetxt("d.txt", np.c_[RIGHT[0], [0, 0, 1, 1]], form, header="a b kind")
    X, y = training_rows(read_table("d.txt", sep=sep), "kind")
    assert (X.to_numpy().tolist(), y.astype(float).tolist()) == (RIGHT[0], [0, 0, 1, 1])


def test_one_column_with_spaces_in_its_cells_stays_whole():
    Path("d.csv").write_text("home town\nNew York\nSan Diego\n")
    assert read_table("d.csv").names == ["home town"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("note", ["x", '"x, y"', ' "x, y"', '"x\ny"', "x\n"])
def test_a_fault_is_found_on_its_line(end, note):
    text = f"a,kind,b\n1,u,{note}\n2,v,x\ninf,u,x\n".replace("\n", end)
    with pytest.raises(ValueError, match=f"line {4 + note.count(chr(10))}, column 'a': 'inf'"):
        read(text)


def test_an_open_quote_swallows_no_rows():
    with pytest.raises(ValueError, match="line 2: a quote opens"):
        read('a,kind\n1,"x\n2,y\n3,x"\n4,y\n')
