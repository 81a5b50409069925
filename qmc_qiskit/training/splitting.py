"""Holding rows out, class by class."""

from collections.abc import Callable

import numpy as np

from qmc_qiskit.checks import Array


def held_out_counts(y: Array, share: float, rounded: Callable[[Array], Array]) -> Array:
    """How many rows of each class to hold out. Every class keeps a row to train on."""
    sizes = np.unique(y, return_counts=True)[1]
    return np.minimum(rounded(share * sizes).astype(int), sizes - 1)


def held_out_mask(y: Array, counts: Array, draw: Callable[[Array, int], Array]) -> Array:
    """Whether each row is held out, where `draw(rows, count)` picks those of one class."""
    held = np.zeros(len(y), dtype=bool)
    for label, count in zip(np.unique(y), counts, strict=True):
        held[draw(np.flatnonzero(y == label), count)] = True
    return held


def fold_numbers(y: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. The rows of a class are dealt round the folds, as evenly as they go."""
    classes, indices, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if n_folds > len(y):
        raise ValueError(f"{len(y)} rows cannot fill {n_folds} folds.")
    if lone := classes[sizes == 1].tolist():
        raise ValueError(
            "Folds need two rows of each class, one to train on while the other is scored. "
            f"These classes have only one: {lone[:5]}."
        )
    shuffled = rng.permutation(len(y))
    by_class = shuffled[np.argsort(indices[shuffled], kind="stable")]
    return np.argsort(by_class) % n_folds
