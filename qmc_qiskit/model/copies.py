"""What each copy of a circuit measured, and whether it agrees with the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qmc_qiskit.backends.experiments import Region
from qmc_qiskit.checks import Array

# Shot noise explains a deviation up to this many of its standard errors.
SIGMAS = 4


class CopyWarning(UserWarning):
    """A copy disagrees with the others by more than shot noise and its calibration explain."""


@dataclass(frozen=True, eq=False, repr=False)
class Copy:
    """One copy of the circuit on the chip.

    Attributes:
        qubits: The physical qubits that it uses.
        success: The chance, by the calibration, that nothing fails in one of its shots.
        values: The (N, K) values from its own shots alone.
        disagrees: Whether those differ from the other copies' by more than shot noise and the
            calibration explain.
    """

    qubits: tuple[int, ...]
    success: float
    values: Array
    disagrees: bool

    def __repr__(self) -> str:
        verdict = ", disagrees" if self.disagrees else ""
        return f"Copy(qubits {list(self.qubits)}, success {self.success:.2f}{verdict})"


def compared(
    regions: Sequence[Region], values: Array, copy_values: Array | None, errors: Array
) -> tuple[Copy, ...]:
    """Describe each copy of a measurement, and judge whether it agrees with the others.

    A copy that fails in a share of its shots loses about that share of the signal, and gains an
    offset of at most as much. It disagrees if it lies further than that from the others.

    Args:
        regions: Where the copies ran.
        values: The mean of their values, shape (N, K).
        copy_values: Each copy's values, shape (N, copies, K), or `None` for a single copy.
        errors: The standard errors of the mean, shape (N, K).
    """
    if copy_values is None:
        return tuple(Copy(*region, values, False) for region in regions)
    n_copies, failure = len(regions), 1 - np.array([region.success for region in regions])
    # A copy less the mean of the others, and the variance that shots alone give that.
    deviations = (copy_values - values[:, None]) * n_copies / (n_copies - 1)
    noise = errors**2 * n_copies**2 / (n_copies - 1)
    excess = (deviations**2 - noise[:, None]).mean(axis=(0, 2))
    # The classes of one row share shots, so only the rows count as independent.
    doubt = np.sqrt(2 * np.mean(noise**2) / len(values)) + 2 * np.mean(noise) / len(values)
    explained = np.maximum(failure, failure.mean()) * (np.sqrt(np.mean(values**2)) + 0.5)
    # One bad copy pulls the mean away from each of the good ones too.
    pull = excess.max() / (n_copies - 1) ** 2 if n_copies > 2 else 0.0
    disagrees = excess - SIGMAS * doubt - pull > explained**2
    return tuple(
        Copy(*region, np.ascontiguousarray(copy_values[:, index]), bool(disagrees[index]))
        for index, region in enumerate(regions)
    )
