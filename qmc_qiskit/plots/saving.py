"""Writing a figure to a file."""

from pathlib import Path

from matplotlib.figure import Figure

from qmc_qiskit import storage


def save(figure: Figure, path: storage.PathLike) -> None:
    """Write a figure whole or not at all.

    Args:
        figure: The figure.
        path: The file. Its suffix, such as `.pdf`, `.svg` or `.png`, names the format.
    """
    with storage.replacing(path) as partial:
        figure.savefig(partial, format=Path(path).suffix[1:])
