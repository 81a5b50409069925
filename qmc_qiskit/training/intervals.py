"""Accuracy and macro F1, with 95% intervals for the finite number of rows."""

from typing import NamedTuple

import numpy as np

from qmc_qiskit.checks import Array

# The normal distribution's 97.5th percentile.
Z = 1.959963984540054


class Score(NamedTuple):
    """A figure, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} [{self.low:.2f}, {self.high:.2f}]"


def share_score(share: float, n_rows: float) -> Score:
    """A share of rows, such as an accuracy, with Wilson's interval."""
    centre, scale = share + Z**2 / (2 * n_rows), 1 + Z**2 / n_rows
    half = Z * np.sqrt(share * (1 - share) / n_rows + (Z / (2 * n_rows)) ** 2)
    low, high = np.clip([(centre - half) / scale, (centre + half) / scale], [0, share], [share, 1])
    return Score(float(share), float(low), float(high))


def macro_f1_score(y: Array, predicted: Array) -> Score:
    """The mean F1 of the classes that occur in either array, with an interval.

    The interval is Wilson's, for as many rows as would give a share the variance that macro F1 has
    by the delta method. That is about all rows if the classes are balanced, and fewer if some are
    rare. Unlike a bootstrap, it keeps its width where there is no mistake.
    """
    classes, indices = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    k = len(classes)
    if k == 1:
        return share_score(1.0, len(y))
    counts = np.bincount(indices[: len(y)] * k + indices[len(y) :], minlength=k * k).reshape(k, k)
    # Half a hit and half a mistake per class keep each F1 off 0 and 1, where it would not vary.
    smoothed = counts + np.where(np.eye(k), 0.5, 0.5 / (k - 1))
    f1, sizes = _f1_by_class(smoothed)
    slopes = (np.diag(2 / sizes) - np.add.outer(f1 / sizes, f1 / sizes)) / k
    variance = np.sum(smoothed * slopes**2) * smoothed.sum() / len(y)
    score = share_score(_f1_by_class(counts)[0].mean(), f1.mean() * (1 - f1.mean()) / variance)
    # The F1 of a class with few rows comes out too low on average, by about this much.
    bias = np.mean(f1 * (1 - f1) / sizes)
    return score._replace(high=min(1.0, float(score.high + bias)))


def _f1_by_class(counts: Array) -> tuple[Array, Array]:
    """From a confusion matrix, each class's F1, and its true and predicted rows together."""
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return 2 * counts.diagonal() / sizes, sizes
