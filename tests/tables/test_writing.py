import csv
import io

import pandas as pd
import pytest

from qmc_qiskit.tables.writing import csv_bytes


@pytest.mark.parametrize("lines", [None, ([2, 3], [], [])])
@pytest.mark.parametrize("cell", ["a\rb", "a\r\nb", "a\nb", 'a"\r"b', "a,b", ""])
def test_a_cell_is_written_as_typed(cell, lines):
    written = csv_bytes(pd.DataFrame({f"{cell}!": [cell, "z"], "n": [1, 2]}), lines).decode()
    rows = list(csv.reader(io.StringIO(written, newline="")))
    assert rows == [[f"{cell}!", "n"], [cell, "1"], ["z", "2"]]


def test_empty_rows_and_blank_lines_keep_their_places():
    frame = pd.DataFrame({"a": ["=1", "-1"], "b": [0.5, 1 / 3]})
    assert csv_bytes(frame, ([2, 5], [3], [4])) == b"a,b\n'=1,0.5\n,\n\n-1,0.333333\n"
