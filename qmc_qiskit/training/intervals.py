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


def share_score(share: float, n_rows: int) -> Score:
    """A share of rows, such as an accuracy, with Wilson's interval."""
    low, high = _wilson(np.array(share), np.array(n_rows))
    return Score(float(share), float(low), float(high))


def macro_f1_score(y: Array, predicted: Array) -> Score:
    """The mean F1 of the classes that occur in either array, with an interval.

    A class's F1 is 2J / (1 + J), where J is its share of hits among the rows that are or are called
    that class. So Wilson's interval for J gives one for F1. The distances to those ends are added
    as correlated errors (Zou and Donner's MOVER), since a mistake costs two classes. Unlike a
    bootstrap, this keeps its width where a class has no mistake or no hit.
    """
    classes, indices = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    k = len(classes)
    counts = np.bincount(indices[: len(y)] * k + indices[len(y) :], minlength=k * k).reshape(k, k)
    hits = counts.diagonal()
    involved = counts.sum(axis=0) + counts.sum(axis=1) - hits
    shares = hits / involved
    f1, low, high = (2 * j / (1 + j) for j in (shares, *_wilson(shares, involved)))
    correlation = _f1_correlation(counts)
    below, above = (np.sqrt(gap @ correlation @ gap) / k for gap in (f1 - low, high - f1))
    return Score(float(f1.mean()), float(f1.mean() - below), float(f1.mean() + above))


def _wilson(share: Array, n: Array) -> tuple[Array, Array]:
    centre = share + Z**2 / (2 * n)
    half = Z * np.sqrt(share * (1 - share) / n + (Z / (2 * n)) ** 2)
    scale = 1 + Z**2 / n
    return np.clip((centre - half) / scale, 0, share), np.clip((centre + half) / scale, share, 1)


def _f1_correlation(counts: Array) -> Array:
    """Between the classes' F1, by the delta method. One more row per class keeps it defined."""
    smoothed = counts + 1 / len(counts)
    shared = smoothed + smoothed.T
    np.fill_diagonal(shared, 0)
    mistakes = shared.sum(axis=1)
    spread = np.sqrt(mistakes + mistakes**2 / smoothed.diagonal())
    scale = np.outer(spread, spread)
    return np.divide(shared, scale, out=np.eye(len(counts)), where=shared > 0)
