"""Frames of pandas and Arrow, and Parquet files, go through one parser."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from support import quick

from qmc_qiskit.classifier.rows import first_codes
from qmc_qiskit.tables.frames import frame_columns
from qmc_qiskit.tables.reading import read_table
from qmc_qiskit.tables.selection import training_rows


def codes(cells, categories):
    return frame_columns(pd.DataFrame({"a": cells}), [True])[0].codes(categories, -1)


def from_parquet(table):
    parquet.write_table(table.append_column("kind", [["x", "y"] * 3]), "d.parquet")
    return training_rows(read_table("d.parquet"), "kind")[0]


every_source = pytest.mark.parametrize(
    "source", [pa.Table.to_pandas, pa.table, from_parquet], ids=["pandas", "arrow", "parquet"]
)


def test_a_category_is_known_in_either_unicode_form_and_with_a_decimal_zero():
    found = codes(["e\u0301", "2.0", "02", "2.5", "NA"], ("2", "\u00e9"))
    assert_array_equal(found, [1, 0, -1, -1, np.nan])


def test_forms_that_the_fit_told_apart_stay_apart():
    assert codes(["1", "1.0"], ("1", "1.0")).tolist() == [0, 1]


def test_a_category_is_known_in_any_letter_case_unless_that_fits_two():
    assert codes(["BISCOE", "ab", "AB", "Ab"], ("AB", "Biscoe", "ab")).tolist() == [1, 2, 0, -1]


@pytest.mark.parametrize("pair", [["+", "-"], ["EU", "NA"], ["yes", "-"], ["x", ""], ["x", None]])
def test_a_column_of_two_spellings_decides_the_label(pair):
    X, y = pd.DataFrame({"sign": pair * 10}), [0, 1] * 10
    assert quick(epochs=60).fit(X, y).score(X, y) == 1


@every_source
def test_typed_columns_stay_typed(source):
    table = {
        "grade": pa.array(["10", "20", "70"] * 2).dictionary_encode(),
        "text": ["10", "20", None] * 2,
        "wet": [True, False, None] * 2,
        "count": pa.array([1, None, 3] * 2, pa.int8()),
        "price": [Decimal("0.1"), Decimal("2.25"), None] * 2,
    }
    columns, found = first_codes(None, source(pa.table(table)))
    assert columns.kinds == ("category", "number", "flag", "number", "number")
    assert columns.categories[0] == ("10", "20", "70")
    gap = np.nan
    assert_array_equal(
        found[:3], [[0, 10, 1, 1, 0.1], [1, 20, 0, gap, 2.25], [2, gap, gap, 3, gap]]
    )


@every_source
@pytest.mark.parametrize(
    "value", [datetime.date(2026, 5, 1), datetime.time(12, 30), datetime.timedelta(3)]
)
def test_dates_are_refused(source, value):
    with pytest.raises(ValueError, match="'when' holds dates or times"):
        first_codes(None, source(pa.table({"when": [value] * 6, "size": [0.5] * 6})))


@pytest.mark.parametrize("source", [pa.table, from_parquet])
@pytest.mark.parametrize("value", [[1, 2], {"a": 1}])
def test_lists_and_records_are_refused(source, value):
    with pytest.raises(ValueError, match="'many' holds no single number or text per cell"):
        first_codes(None, source(pa.table({"many": [value] * 6})))


def test_a_model_takes_arrow_as_it_takes_pandas():
    """The text has the layouts in which polars hands it over."""
    words = pa.array(["10", "20", "70"], pa.string_view())
    grades = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None], pa.uint32()), words)
    sites = pa.array(["a", "b", "a", "b"], pa.string_view())
    table = pa.table({"grade": grades, "site": sites, "size": [1, 2, None, 4]})
    frame = pd.DataFrame(table.to_pydict()).astype({"grade": "category"})
    clf, twin = (quick(epochs=1).fit(X, [0, 1, 0, 1]) for X in (table, frame))
    assert clf.feature_names_in_.tolist() == list(frame)
    assert_array_equal(clf.measure(table).values, twin.measure(frame).values)
