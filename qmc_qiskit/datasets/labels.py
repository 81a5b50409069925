"""Labels that people typed, where one class may be spelled in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from qmc_qiskit.checks import Array


def merge_unicode_forms(labels: Array) -> Array:
    """Make one class of labels that differ only in how Unicode stores their accents.

    Args:
        labels: An array of text.

    Returns:
        The labels. One that comes in several forms takes the composed form (NFC), and one that
        comes in a single form stays as typed.
    """
    composed = {label: unicodedata.normalize("NFC", label) for label in set(labels.tolist())}
    n_forms = Counter(composed.values())
    merged = {label: form for label, form in composed.items() if n_forms[form] > 1}
    return np.array([merged.get(label, label) for label in labels.tolist()]) if merged else labels


def refuse_lookalikes(
    labels: Array, where: str, lines: Sequence[int] | None = None, noun: str = "class"
) -> None:
    """Stop at labels that differ only in case, accents, punctuation or the writing of a number.

    Args:
        labels: An array of text.
        where: The file and column, or the folder, for the message.
        lines: The line of each label, for the message.
        noun: What a label stands for, for the message.

    Raises:
        ValueError: Some labels look alike. The message gives every spelling.
    """
    spellings = defaultdict(list)
    for label, first, count in zip(*np.unique(labels, True, return_counts=True), strict=True):
        place = "" if lines is None else f", first on line {lines[first]}"
        spellings[_essence(str(label))].append(f"{str(label)!r} ({count:,} of the rows{place})")
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        raise ValueError(
            f"{where} seems to spell one {noun} in several ways: {'; '.join(alike)}. Make them the "
            "same or, if they really differ, say so with --distinct-labels (in a config, "
            "distinct_labels = true)."
        )


def _essence(label: str) -> str | Decimal:
    """What two spellings of one class share. Signs count, so A+ is not A- and 1 is not -1."""
    text = unicodedata.normalize("NFKD", label).casefold().replace("\u2212", "-")
    # Accents and invisible characters go, then quotes and closing punctuation.
    text = re.sub("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]", "", text)
    text = re.sub(r"[\u2018\u2019\u201c\u201d'\"]", "", text).strip().rstrip(".,;:")
    if re.fullmatch(r"[-+]?(\d+|\d*[.,]\d+)(e[-+]?\d{1,3})?", text):
        return Decimal(text.replace(",", "."))
    between_words = r"(?<=[^\W\d])[\s_\u2010-\u2014-]+(?=\w)"
    return " ".join(re.sub(between_words, "", text).split()) or label
