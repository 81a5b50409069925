"""A table whose cells are still text, and the look-up of its columns."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from qmc_qiskit import checks
from qmc_qiskit.datasets.tables.header import resembles_data


@dataclass(frozen=True)
class Table:
    """The cells of a file, and what is known of how it was written.

    Attributes:
        path: The file, for messages.
        cells: The rows that hold something, indexed by their line in the file.
        separator: The character between cells, or `None` if the file is not text.
        decimal: The decimal mark, or `None` to tell it from the numbers.
        header: Whether the user said that the first row holds names; `None` if they did not say.
        empty_rows: The lines of rows that have cells, all of them empty.
        blank_lines: The lines between rows that have no cells at all.
        header_hint: Advice for messages, where the header seems to be further down.
        thousands: The mark between groups of digits, or `"space"`, if there is one.
    """

    path: Path
    cells: pd.DataFrame
    separator: str | None = ","
    decimal: str | None = None
    header: bool | None = None
    empty_rows: Sequence[int] = ()
    blank_lines: Sequence[int] = ()
    header_hint: str = ""
    thousands: str | None = None

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns, in order."""
        return list(self.cells.columns)

    def find(self, names: Sequence[str]) -> list[str]:
        """Spell names as the header does, which may use another Unicode form or letter case.

        Args:
            names: The wanted columns.

        Returns:
            The header's spelling of each name.

        Raises:
            ValueError: Some columns are missing, or a name fits several. The message names them.
        """
        spellings = defaultdict(list)
        for name in dict.fromkeys(self.names):
            spellings[_caseless(name)].append(name)
        choices = {}
        for name in names:
            alike = spellings[_caseless(name)]
            same_case = [other for other in alike if _composed(other) == _composed(name)]
            choices[name] = [name] if name in alike else same_case[:1] or alike
        # One column cannot stand for two names, such as t and T.
        claims = Counter(column for found in choices.values() for column in found)
        missing = [
            name
            for name, found in choices.items()
            if not found or (claims[found[0]] > 1 and name not in found)
        ]
        if missing:
            near = checks.suggestion(missing[0], set(self.names) - set(names))
            raise ValueError(
                f"{self.path} has no column {' or '.join(map(repr, missing))}.{near} "
                f"{self.describe_header()}"
            )
        for name, found in choices.items():
            if len(found) > 1:
                raise ValueError(
                    f"{self.path}: {name!r} could be column {' or '.join(map(repr, found))}, "
                    "which differ only in letter case."
                )
        return [choices[name][0] for name in names]

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """Select columns by name.

        Args:
            names: The wanted columns.

        Returns:
            Their cells, under the names as given.

        Raises:
            ValueError: Some columns are missing, have no name, or share one.
        """
        found = self.find(names)
        faults = [
            f"{self.path} has {count} columns named {name!r}."
            for name, count in self.cells.columns.value_counts().items()
            if count > 1 and name and name in found
        ]
        faults += [
            f"{self.path}: column {position} has no name. Name it, or leave it out of training "
            f"with --ignore ''. {self.header_hint}".strip()
            for position, name in enumerate(self.names, 1)
            if not name and name in found
        ]
        if faults:
            raise ValueError("\n".join(faults))
        return self.cells[found].set_axis(list(names), axis="columns")

    def describe_header(self) -> str:
        """Return sentences that list the columns and say what to do if they are wrong."""
        if self.header_hint:
            advice = self.header_hint
        elif self.header_resembles_data():
            advice = (
                "That looks like a row of data. Add a header, or read the file with --no-header, "
                f"which names the columns column1 to column{len(self.names)}."
            )
        else:
            advice = "If those are wrong, see --skip-rows, --sep and --sheet."
        return f"Its columns are {self.names}. {advice}"

    def header_resembles_data(self) -> bool:
        """Return whether the names look like a row of data, unless the user has said which."""
        return self.header is None and resembles_data(self.cells)

    def quote(self, cells: pd.Series) -> str:
        """Return the start of a message that points at the first of some cells of one column."""
        text = cells.iloc[0]
        what = repr(text[:40]) if text else "the cell"
        more = f" (the first of {len(cells):,})" if len(cells) > 1 else ""
        line = "line" if self.separator else "row"
        return f"{self.path}, {line} {cells.index[0]}, column {cells.name!r}: {what}{more}"


def _caseless(text: str) -> str:
    return _composed(text).casefold()


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
