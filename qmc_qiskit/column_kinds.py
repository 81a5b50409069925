"""What a cell of text means. The file readers and the classifier agree on it through this."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# To be matched against a whole stripped cell, in any letter case. "None" is often a category.
GAP = "(?:|#?n[./]?a[.]?|<na>|nan|null|missing|[-?.\u2013\u2014]+)"
FLAGS = {"true": True, "false": False, "yes": True, "no": False}
# What a column may hold once it is known to be true/false.
FLAG_CELLS = FLAGS | {"1": True, "0": False, "1.0": True, "0.0": False}

# The ways in which people write a number, though only the first can be read as it stands.
NUMBER = r"[-+\u2212]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
INFINITE = "[-+]?(?:inf(?:inity)?|\u221e)"
GROUPED = "[-+\u2212]?\\d{1,3}(?:[ \u00a0\u2009\u202f.,'\u2019]\\d{2,3})+(?:[.,]\\d+)?"
WITH_UNIT = (
    "[-+]?[$\u20ac\u00a3\u00a5].*\\d.*|[<>~\u2264\u2265]=? ?\\d[\\d.,]*|\\(\\d[\\d.,]*\\)"
    "|[-+]?\\d[\\d., \u00a0\u202f]*[^\\d.,]{1,6}"
)

# With more words than this among its numbers, a column may hold codes such as "A/5 21171".
STRAY_SHARE = 0.2
MAX_CATEGORIES = 100
# Up to this many values, a small table may have a row or two for each.
FEW_CATEGORIES = 10
FEWEST_IDENTIFIERS = 5
WORDS_OF_FREE_TEXT = 6

DATE = r"\d{4}[-/]\d\d[-/]\d\d.*|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})(?: .*)?|\d+:\d\d(?::\d\d)?"


def text_kind(cells: "pd.Series") -> tuple[str, str | None]:
    """Tell what a column of text holds.

    Numbers with stray words or units among them count as numbers, so that a reader names those
    cells and does not make categories of them.

    Args:
        cells: The column, stripped. Its gaps, as words or as missing values, are left out.

    Returns:
        `"number"`, `"flag"` or `"category"`, and the reason if the column can be no feature. That
        is worded to follow the column's name, as in "holds identifiers", and has no full stop.
    """
    counts = cells.dropna().astype(str).value_counts()
    counts = counts[~counts.index.str.fullmatch(GAP, case=False)]
    values = counts.index
    if counts.empty:
        return "number", None
    if values.str.lower().isin(FLAGS).all():
        return "flag", None
    is_word = ~values.str.fullmatch(f"{NUMBER}|{INFINITE}|{GROUPED}|{WITH_UNIT}", case=False)
    is_word |= values.str.fullmatch(rf"{DATE}|\d+(?:st|nd|rd|th)", case=False)
    # 1A and 2B are codes, whereas 1g and 2g have a unit.
    lettered = values.str.fullmatch(r"\d+[A-Za-z]")
    if values[lettered].str[-1].nunique() > 1:
        is_word |= lettered
    share = min(counts[is_word].sum() / counts.sum(), is_word.mean())
    kind = "number" if share <= 0.5 else "category"
    return kind, _refusal(cells) if share > STRAY_SHARE else None


def _refusal(cells: "pd.Series") -> str | None:
    """Say why a column of text is no category, or give `None` if it is one."""
    texts = cells.dropna().astype(str).str.strip()
    values = texts.drop_duplicates()
    values = values[~values.str.fullmatch(GAP, case=False)]
    n_values, n_cells = len(values), int(texts.isin(values).sum())
    if not n_values:
        return None
    if values.str.fullmatch(DATE).mean() > 0.5:
        return "holds dates or times"
    counted = f"{n_values:,} different values in {n_cells:,} cells"
    seldom_repeats = n_values > FEW_CATEGORIES and 2 * n_values > n_cells
    if seldom_repeats or n_values == n_cells >= FEWEST_IDENTIFIERS:
        is_prose = values.str.split().str.len().median() >= WORDS_OF_FREE_TEXT
        return f"holds {'free text' if is_prose else 'identifiers or free text'} ({counted})"
    if n_values > MAX_CATEGORIES:
        return f"holds identifiers, or more than {MAX_CATEGORIES} categories ({counted})"
    return None
