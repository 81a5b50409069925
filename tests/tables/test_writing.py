import csv
import html
import io
import re
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from qmc_qiskit import save_table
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


def saved(frame, suffix, **options):
    save_table(frame, path := Path(f"t.{suffix}"), **options)
    return path.read_text("utf-8")


def rendered(frame, **options):
    """The HTML of each cell, as a Markdown parser makes it."""
    page = MarkdownIt().enable(["table", "strikethrough"]).render(saved(frame, "md", **options))
    return [re.findall("<t[hd](?: .*?)?>(.*?)</t[hd]>", row) for row in page.split("<tr>")[1:]]


@pytest.mark.parametrize(
    "text",
    [
        *("a|b", r"a\|b", "a\nb", "`a` *b* _c_ ~~d~~", "<b>&amp;", "![a](b) <http://localhost>"),
        *("1e3", "007", "1,000", "nan", "a\\", "$a$ π"),
    ],
)
def test_markdown_shows_text_as_typed(text):
    shown = html.escape(text).replace("\n", "<br>")
    assert rendered(pd.DataFrame({text: [text], "n": 1})) == [[shown, "n"], [shown, "1"]]


def test_numbers_of_any_size_keep_their_digits_and_gaps_are_empty():
    values = [1e-6, 0.00375, 0.97, 1.0, 0.0, 12345.6, -2e12, None]
    frame = pd.DataFrame({"v": values, "n": [340, None] * 4, "t": [None, True] * 4})
    v, n, t = zip(*rendered(frame)[1:], strict=True)
    assert v == ("1.00e-06", "0.00375", "0.970", "1.000", "0.000", "12346", "-2.00e+12", "")
    assert (n[:2], t[:2]) == (("340", ""), ("", "True"))
    assert rendered(pd.DataFrame({"v": [1 / 3]}), digits=5)[1] == ["0.33333"]


def test_latex_sets_text_as_typed():
    frame = pd.DataFrame({"a_%": ["[#$&{}", "\\~^<>|", "007\nπ--"], "v": [-1e-6, None, 0.5]})
    lines = saved(frame, "tex").splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert [line.removesuffix(r" \\") for line in lines if " & " in line] == [
        r"a\_\% & v",
        r"{[}\#\$\&\{\} & $-1.00\times 10^{-6}$",
        r"\textbackslash{}\textasciitilde{}"
        r"\textasciicircum{}\textless{}\textgreater{}\textbar{} & ",
        r"007 \ensuremath{\pi}-{}- & 0.500",
    ]


def test_a_grouped_table_keeps_its_index():
    frame = pd.DataFrame({"m": list("aab"), "y": [1, 3, 5]}).groupby("m").agg(["min", "max"])
    assert saved(frame, "csv") == "m,y min,y max\na,1,3\nb,5,5\n"
    assert rendered(frame[:0]) == [["m", "y min", "y max"]]
    assert saved(pd.DataFrame([[1, 2]], ["r"], ["a", "a"]), "tex").count(r"r & 1 & 2 \\") == 1


def test_an_unknown_suffix_is_refused():
    with pytest.raises(ValueError, match="suffix"):
        saved(pd.DataFrame({"a": [1]}), "xls")
    assert not Path("t.xls").exists()


def test_a_column_of_like_numbers_has_one_count_of_decimals(tmp_path):
    save_table(pd.DataFrame({"d": [0.5712, -0.00749, 0.0]}), tmp_path / "t.md")
    cells = [line.strip("| ") for line in (tmp_path / "t.md").read_text().splitlines()[2:]]
    assert cells == ["0.571", "-0.007", "0.000"]
