"""Cells for people to read: text escaped for Markdown or LaTeX, and numbers with few digits."""

import math
import re

import numpy as np
import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

_LINE_END = re.compile(r"\r\n?|\n")
_MARKDOWN = str.maketrans(
    {sign: f"\\{sign}" for sign in "\\`*_[]|"}
    # Not every dialect lets a backslash escape these.
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;", "~": "&#126;", "$": "&#36;", "@": "&#64;"}
)
_LATEX = str.maketrans(
    # pdfLaTeX reads accents in UTF-8, but neither Greek letters nor mathematical signs.
    {code: text for code, text in get_builtin_uni2latex_dict().items() if "ensuremath" in text}
    | {ord("\N{MINUS SIGN}"): r"\ensuremath{-}"}
    | {ord(sign): f"\\{sign}" for sign in "#$%&_{}"}
    # At the start of a row, these would be arguments of the line break before it.
    | {ord(sign): f"{{{sign}}}" for sign in "[*"}
    | {
        ord(sign): f"\\text{name}{{}}"
        for sign, name in zip(
            "\\~^<>|`",
            ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar", "asciigrave"),
            strict=True,
        )
    }
)


def markdown_text(text: str) -> str:
    """Text that a Markdown table shows as typed, and in which no address becomes a link."""
    escaped = text.translate(_MARKDOWN).replace("://", "&#58;//").replace("www.", r"www\.")
    return _LINE_END.sub("<br>", escaped)


def latex_text(text: str) -> str:
    """Text that LaTeX sets as typed, on one line."""
    return re.sub("-(?=-)", "-{}", _LINE_END.sub(" ", text).translate(_LATEX))


def latex_number(number: str) -> str:
    """A number from `number_text`, with a true minus sign and a power of ten."""
    formula = re.sub(r"e(.\d+)", lambda found: rf"\times 10^{{{int(found[1])}}}", number)
    formula = formula.replace("inf", r"\infty")
    return f"${formula}$" if "-" in formula or "\\" in formula else formula


def number_text(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits. All from 0.1 to 10 get as many decimals, to line up."""
    if isinstance(value, int | np.integer) or not math.isfinite(value):
        return str(value)
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    power = math.floor(math.log10(abs(value))) if value else 0
    return f"{value + 0:.{digits if power == 0 else max(0, digits - 1 - power)}f}"


def is_number(cell: object) -> bool:
    return isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)


def is_gap(cell: object) -> bool:
    return pd.isna(cell) is True
