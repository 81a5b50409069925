"""Accuracy, macro F1 and paired differences, with 95% intervals for the finite number of rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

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
    low, high = _wilson(share, n_rows)
    return Score(float(share), float(low), float(high))


def paired_difference(
    differences: Array, test_share: float = 0.0, n_comparisons: int = 1, least_variance: float = 0.0
) -> Score:
    """The mean of differences between two models on the same splits, with Student's interval.

    Args:
        differences: One for each split.
        test_share: The share of one table's rows that each split holds out. Such splits overlap, so
            Nadeau and Bengio's correction widens the interval. It is 0 for independent splits.
        n_comparisons: So many intervals hold together, by Bonferroni's bound.
        least_variance: What the mean's variance is known to reach.

    Returns:
        The mean and the interval, whose ends are NaN for a single split.
    """
    from scipy.special import ndtri, stdtrit

    mean, n_splits = float(np.mean(differences)), len(differences)
    if n_splits < 2:
        return Score(mean, np.nan, np.nan)
    variance = np.var(differences, ddof=1) * (1 / n_splits + test_share / (1 - test_share))
    level = 1 - 0.025 / n_comparisons
    half = max(stdtrit(n_splits - 1, level) * variance**0.5, ndtri(level) * least_variance**0.5)
    return Score(mean, mean - float(half), mean + float(half))


def _wilson(share: Any, n_rows: Any) -> tuple[Any, Any]:
    centre, scale = share + Z**2 / (2 * n_rows), 1 + Z**2 / n_rows
    half = Z * np.sqrt(share * (1 - share) / n_rows + (Z / (2 * n_rows)) ** 2)
    return np.clip((centre - half) / scale, 0, share), np.clip((centre + half) / scale, share, 1)


def macro_f1_score(y: Array, predicted: Array, classes: Iterable[Any] = ()) -> Score:
    """The mean F1 of the classes that occur in either array, with an interval.

    The interval is for the mean over those and all of `classes`. A class that no row shows may have
    any F1, so it widens the interval.
    """
    present, indices = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    k, unseen = len(present), len(set(classes) - set(present))
    counts = np.bincount(indices[: len(y)] * k + indices[len(y) :], minlength=k * k).reshape(k, k)
    scores = [share_score(1.0, len(y))] if k == 1 else [_as_share(counts), _class_by_class(counts)]
    low, high = min(score.low for score in scores), max(score.high for score in scores)
    return Score(scores[0].value, k * low / (k + unseen), (k * high + unseen) / (k + unseen))


def _class_by_class(counts: Array) -> Score:
    """Add the classes' own intervals in squares. They are lopsided where a class has few rows.

    F1 is 2 J / (1 + J), where J is the share of hits among the rows that have or get the class.
    """
    hits, rows = counts.diagonal(), _f1_by_class(counts)[1] - counts.diagonal()
    shares = np.array([hits / rows, *_wilson(hits / rows, rows)])
    f1, low, high = 2 * shares / (1 + shares)
    below, above = (float(np.linalg.norm(end - f1)) / len(f1) for end in (low, high))
    return Score(float(f1.mean()), float(f1.mean() - below), float(f1.mean() + above))


def _as_share(counts: Array) -> Score:
    """Wilson's interval, for as many rows as would give a share the variance of macro F1.

    That variance is the delta method's, which counts that one mistake hurts two classes. Unlike a
    bootstrap, the interval keeps its width where there is no mistake.
    """
    k = len(counts)
    # Half a hit and half a mistake per class keep each F1 off 0 and 1, where it would not vary.
    smoothed = counts + np.where(np.eye(k), 0.5, 0.5 / (k - 1))
    f1, sizes = _f1_by_class(smoothed)
    slopes = (np.diag(2 / sizes) - np.add.outer(f1 / sizes, f1 / sizes)) / k
    variance = np.sum(smoothed * slopes**2) * smoothed.sum() / counts.sum()
    score = share_score(_f1_by_class(counts)[0].mean(), f1.mean() * (1 - f1.mean()) / variance)
    # The F1 of a class with few rows comes out too low on average, by about this much.
    bias = np.mean(f1 * (1 - f1) / sizes)
    return score._replace(high=min(1.0, float(score.high + bias)))


def _f1_by_class(counts: Array) -> tuple[Array, Array]:
    """From a confusion matrix, each class's F1, and its true and predicted rows together."""
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return 2 * counts.diagonal() / sizes, sizes
