"""Choosing a scikit-learn model's settings inside the training rows of one fold."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from qmc_qiskit.checks import Array

INNER_FOLDS = 3
# Settings are chosen on at most so many rows. Above `ONE_FOLD_ROWS`, one fold tells them apart.
TUNING_ROWS, ONE_FOLD_ROWS = 2250, 1200


class Tuner(NamedTuple):
    """Tunes for the score by which the audit judges."""

    seed: int
    scoring: str

    @property
    def class_weight(self) -> str | None:
        return "balanced" if self.scoring == "balanced_accuracy" else None

    def fit(self, estimator: Any, grid: Any, X: Array, y: Array) -> Any:
        """The estimator with the grid's best settings, fitted on all rows.

        The first of equally good settings wins. Where rows are too few to tune, its own stay.
        """
        rows = np.random.default_rng(self.seed).permutation(len(y))[:TUNING_ROWS]
        labels, counts = np.unique(y[rows], return_counts=True)
        rows = rows[np.isin(y[rows], labels[counts >= INNER_FOLDS])]
        unchecked = config_context(assume_finite=True, skip_parameter_validation=True)
        with unchecked, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if np.count_nonzero(counts >= INNER_FOLDS) > 1:
                folds = list(StratifiedKFold(INNER_FOLDS).split(rows, y[rows]))
                folds = folds[:1] if len(rows) > ONE_FOLD_ROWS else folds
                search = GridSearchCV(estimator, grid, scoring=self.scoring, cv=folds, refit=False)
                is_kernel = getattr(estimator, "kernel", "") == "precomputed"
                search.fit(X[np.ix_(rows, rows)] if is_kernel else X[rows], y[rows])
                estimator.set_params(**search.best_params_)
            return estimator.fit(X, y)
