"""The CSV of `predict` and `jobs --collect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qmc_qiskit.cli.reporting import say

if TYPE_CHECKING:
    from qmc_qiskit.model import Measurement


class Sheet(NamedTuple):
    """What the output takes from the input. It is plain JSON, so that the journal can keep it.

    Attributes:
        columns: The columns that precede the results, by name, with a cell per measured row.
        lines: For a table, the numbers of its measured rows, its empty rows and its blank lines.
        labels: The cells of the label column, if there is one, for a score.
    """

    columns: dict[str, list[str]]
    lines: tuple[list[int], list[int], list[int]] | None = None
    labels: list[str] | None = None

    def write(self, result: "Measurement") -> None:
        """Write the CSV to standard output, and a summary to standard error."""
        from qmc_qiskit.cli.scores import against_cells
        from qmc_qiskit.datasets.tables import write_aligned, write_csv

        frame = result.to_frame().astype({"prediction": str})
        for position, (name, cells) in enumerate(self.columns.items()):
            while name in frame:
                name = f"input_{name}"
            frame.insert(position, name, cells)
        if self.lines is None:
            write_csv(frame, sys.stdout.buffer, float_format="%.6g")
        else:
            write_aligned(frame, self.lines, sys.stdout.buffer, float_format="%.6g")
        say(result)
        if self.labels is not None:
            say(against_cells(self.labels, result.labels, result.classes))


def check_unused(path: Path | None) -> None:
    """Refuse the file of `--save` if it cannot be written, or would replace another."""
    from qmc_qiskit.storage import check_writable

    if path is not None:
        check_writable(path)
        if path.exists():
            raise ValueError(f"{path} exists. Results may have been paid for, so it is kept.")
