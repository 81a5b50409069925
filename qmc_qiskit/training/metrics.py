"""Labels from values, and macro F1 at a cost that a fast epoch does not notice."""

import numpy as np

from qmc_qiskit.checks import Array


def winners(values: Array, rng: np.random.Generator | None) -> Array:
    """The index of the largest value along the last axis. With `rng`, ties break at random."""
    if rng is None:
        return values.argmax(axis=-1)
    tied = values >= values.max(axis=-1, keepdims=True) - 1e-12
    return np.where(tied, rng.random(values.shape), -1).argmax(axis=-1)


def macro_f1(y: Array, predicted: Array, n_classes: int) -> float:
    """As scikit-learn's, for class indices: the mean over the classes that occur in either."""
    hits = np.bincount(y[y == predicted], minlength=n_classes)
    sizes = np.bincount(y, minlength=n_classes) + np.bincount(predicted, minlength=n_classes)
    return float(2 * (hits / np.maximum(sizes, 1)).sum() / np.count_nonzero(sizes))
