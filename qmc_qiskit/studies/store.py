"""A study's folder of cells, and which of them a grid goes on from."""

import logging
from collections.abc import Callable
from pathlib import Path

from qmc_qiskit import storage
from qmc_qiskit.backends import Device
from qmc_qiskit.config.data import Data
from qmc_qiskit.studies.grid import Cell
from qmc_qiskit.studies.keys import cell_key
from qmc_qiskit.studies.tasks import TableRow

CELL_FORMAT, RELEASED_FORMAT = 2, 1
# Raise these when a release changes what cells compute, so that no stale cell is reused. The second
# is for curves and for fake devices; 0.1.0 keyed every cell by 1.
NUMERICS, NOISY_NUMERICS, RELEASED_NUMERICS = 1, 2, 1

logger = logging.getLogger(__name__)


class CellStore:
    """One file per finished cell, named by its key."""

    def __init__(self, folder: Path):
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def write(self, key: str, rows: list[TableRow]) -> None:
        storage.write_archive(self._path(key), "cell", CELL_FORMAT, {"rows": rows}, {})

    def read(self, key: str) -> list[TableRow]:
        with storage.read_archive(self._path(key), "cell", CELL_FORMAT) as (header, _):
            return list(header["rows"])

    def keyed(
        self, grid: list[Cell], data_of: Callable[[Cell], tuple[Data, str]]
    ) -> list[tuple[str, Cell]]:
        """Each cell as it is to run, with its key.

        A study that 0.1.0 began goes on under that release's defaults. Its cells that would now
        come out differently are kept only if none is missing, so that no table mixes the two.

        Args:
            grid: The cells that the config describes.
            data_of: Gives a cell's data and their hash.
        """

        def key_today(cell: Cell) -> str:
            return cell_key(
                NOISY_NUMERICS if _has_changed(cell) else NUMERICS, cell, *data_of(cell)
            )

        today = [(key_today(cell), cell) for cell in grid]
        if not any(self.folder.iterdir()):
            return today
        twins = [cell.under_released_defaults(data_of(cell)[0]) for cell in grid]
        released = [(cell_key(RELEASED_NUMERICS, twin, *data_of(twin)), twin) for twin in twins]
        found = {key for key, _ in released if self._is_released(key)}
        if not found:
            return today

        changed = {key for key, twin in released if _has_changed(twin)}
        kept = changed if changed <= found else set()
        keyed = [(key if key in kept else key_today(twin), twin) for key, twin in released]
        if [key for key, _ in keyed] != [key for key, _ in today]:
            logger.warning(
                "%s holds a study that version 0.1.0 began, so it goes on under that version's "
                "defaults%s. Give it another folder for today's.",
                self.folder.parent,
                ", with the curves and device noise that it stored" if kept else "",
            )
        if any(key not in self for key, twin in keyed if _has_changed(twin)) and changed & found:
            logger.warning(
                "Curves and fake devices have changed since version 0.1.0, which left only some of "
                "these cells. All are computed again, so that the table does not mix the two."
            )
        return keyed

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.qmc"

    def _is_released(self, key: str) -> bool:
        if key not in self:
            return False
        with storage.read_archive(self._path(key), "cell", CELL_FORMAT) as (header, _):
            return bool(header["format"] == RELEASED_FORMAT)


def _has_changed(cell: Cell) -> bool:
    """Whether the cell computes something else than it did in 0.1.0."""
    backends = cell.config.backends()
    if any(isinstance(backend, Device) for backend in backends):
        return True
    # Curves that were paid for are not bought again for the sake of their intervals.
    return cell.config.task == "curves" and not any(backend.billed for backend in backends)
