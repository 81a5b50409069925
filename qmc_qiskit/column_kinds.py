"""What a cell of text means. The file readers and the classifier agree on it through this."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# To be matched against a whole stripped cell, in any letter case. "None" is often a category.
GAP = "(?:|#?n[./]?a[.]?|<na>|nan|null|missing|[-?.\u2013\u2014]+)"
FLAGS = {"true": True, "false": False, "yes": True, "no": False}

MAX_CATEGORIES = 100
# Up to this many values, a small table may have a row or two for each.
FEW_CATEGORIES = 10
FEWEST_IDENTIFIERS = 5
WORDS_OF_FREE_TEXT = 6

_DATE = r"\d{4}[-/]\d\d[-/]\d\d.*|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})(?: .*)?|\d+:\d\d(?::\d\d)?"


def refusal(cells: "pd.Series") -> str | None:
    """Say why a column of text is no category.

    Args:
        cells: The column. Its gaps, as words or as missing values, are left out.

    Returns:
        What the column holds instead, as words that follow its name ("holds identifiers ..."),
        without a full stop. For a category it is `None`.
    """
    texts = cells.dropna().astype(str).str.strip()
    values = texts.drop_duplicates()
    values = values[~values.str.fullmatch(GAP, case=False)]
    n_values, n_cells = len(values), int(texts.isin(values).sum())
    if not n_values:
        return None
    if values.str.fullmatch(_DATE).mean() > 0.5:
        return "holds dates or times"
    counted = f"{n_values:,} different values in {n_cells:,} cells"
    seldom_repeats = n_values > FEW_CATEGORIES and 2 * n_values > n_cells
    if seldom_repeats or n_values == n_cells >= FEWEST_IDENTIFIERS:
        is_prose = values.str.split().str.len().median() >= WORDS_OF_FREE_TEXT
        return f"holds {'free text' if is_prose else 'identifiers or free text'} ({counted})"
    if n_values > MAX_CATEGORIES:
        return f"holds identifiers, or more than {MAX_CATEGORIES} categories ({counted})"
    return None
