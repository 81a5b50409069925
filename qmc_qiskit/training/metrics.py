"""Macro F1 at a cost that a fast epoch does not notice."""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import kernel


def macro_f1(y: Array, predicted: Array, n_classes: int) -> float:
    """As scikit-learn's, for class indices: the mean over the classes that occur in either."""
    scores = np.zeros(n_classes)
    n_present = _f1_by_class(y, predicted, scores)
    return float(np.add.reduce(scores)) / n_present


@kernel
def _f1_by_class(y: Array, predicted: Array, scores: Array) -> int:
    """Add each class's F1 to `scores`, which start at zero. Returns how many classes occur."""
    sizes = np.zeros(len(scores))
    for row in range(len(y)):
        sizes[y[row]] += 1
        sizes[predicted[row]] += 1
        scores[y[row]] += 2 * (y[row] == predicted[row])
    n_present = 0
    for k in range(len(scores)):
        scores[k] /= max(sizes[k], 1)
        n_present += sizes[k] > 0
    return n_present
