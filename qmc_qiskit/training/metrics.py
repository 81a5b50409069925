"""Macro F1 at a cost that a fast epoch does not notice."""

import numpy as np

from qmc_qiskit.checks import Array


def macro_f1(y: Array, predicted: Array, n_classes: int) -> float:
    """As scikit-learn's, for class indices: the mean over the classes that occur in either."""
    hits = np.bincount(y[y == predicted], minlength=n_classes)
    sizes = np.bincount(y, minlength=n_classes) + np.bincount(predicted, minlength=n_classes)
    return float(2 * (hits / np.maximum(sizes, 1)).sum() / np.count_nonzero(sizes))
