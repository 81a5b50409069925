"""The labelled rows of one call of `fit`, checked."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y, validate_data

from qmc_qiskit import checks
from qmc_qiskit.checks import Array


class Examples(NamedTuple):
    """Features (N, m), labels (N,) and positive weights (N,).

    Attributes:
        feature_names: Shape (m,), if the features had them.
        classes: All labels, or `None` where this is a batch that need not hold them all.
    """

    X: Array
    y: Array
    weight: Array
    feature_names: Array | None
    classes: Array | None

    def class_indices(self, known: Array) -> Array:
        """Each row's place in `known`, the classes of the model that is trained."""
        seen = {*self.y.tolist(), *([] if self.classes is None else self.classes.tolist())}
        if seen - set(known.tolist()) or (
            self.classes is not None and self.classes.tolist() != known.tolist()
        ):
            raise ValueError(
                f"The classes are {known.tolist()} and cannot change while training goes on, but "
                f"this call has {sorted(seen)}."
            )
        return np.searchsorted(known, self.y)


def checked_examples(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, classes: Any, *, partial: bool
) -> Examples:
    """Check a fit's arguments. `estimator` is only named in errors, and is not changed."""
    _refuse_one_hot(y)
    rows, y = check_X_y(X, y, dtype=np.float64, estimator=estimator)
    check_classification_targets(y)
    # scikit-learn reads feature names only into an estimator.
    validate_data(blank := BaseEstimator(), X, skip_check_array=True)
    weight = np.ones(len(y))
    if sample_weight is not None:
        weight = checks.row_weights(sample_weight, len(y))
        rows, y, weight = rows[weight > 0], y[weight > 0], weight[weight > 0]
    if classes is not None or not partial:
        classes = np.unique(y if classes is None else classes)
    return Examples(rows, y, weight, getattr(blank, "feature_names_in_", None), classes)


def calibration_indices(classes: Array, y: Any, n_rows: int) -> Array:
    """The class index of each of `n_rows` labels, among which every class must occur."""
    labels, known = np.asarray(y), classes.tolist()
    if labels.shape != (n_rows,):
        raise ValueError(f"y must have one label for each of {n_rows} rows, got {labels.shape}.")
    seen = set(labels.tolist())
    if unknown := seen - set(known):
        raise ValueError(f"y holds labels that the model does not know: {list(unknown)[:5]}.")
    if missing := [label for label in known if label not in seen]:
        raise ValueError(f"Calibration needs rows of every class, and has none of {missing}.")
    return np.searchsorted(classes, labels)


def _refuse_one_hot(y: Any) -> None:
    shape = y.shape if sparse.issparse(y) else np.asarray(y).shape
    if len(shape) == 2 and shape[1] > 1:
        dense = "y.toarray()" if sparse.issparse(y) else "np.asarray(y)"
        raise ValueError(
            f"y should be a 1d array with one label per row, got shape {shape}. If the labels "
            f"are one-hot encoded, pass {dense}.argmax(axis=1)."
        )
