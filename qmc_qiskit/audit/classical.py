"""The contenders without a circuit. Each is tuned on the training rows of its fold."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from qmc_qiskit.audit.contender import MAJORITY, TUNED_SVC, Contender, Fitted
from qmc_qiskit.checks import Array
from qmc_qiskit.config.baselines import MAX_SVC_ROWS, fit_features
from qmc_qiskit.config.data import Data

INNER_FOLDS = 3
# Settings are chosen on at most so many rows.
TUNING_ROWS = 1500
# Above so many rows, an MLP learns sooner in minibatches.
FULL_BATCH_ROWS = 2000
FEWEST_FOURIER_FEATURES = 100
# The first of equally good values wins, and so does the first where rows are too few to tune.
PENALTIES = [1.0, 0.1, 10.0, 100.0]
WIDTHS = np.array([1.0, 0.25, 4.0])

Learn = Callable[[Array, Array, int], tuple[Any, int]]


def classical_contenders(n_parameters: int) -> list[Contender]:
    """Those for a model that trains so many parameters."""
    surrogates: dict[str, Learn] = {
        "MLP": partial(_mlp, n_parameters),
        "random Fourier features": partial(_fourier, n_parameters),
    }
    usual: dict[str, Learn] = {
        MAJORITY: _majority,
        "logistic regression": logistic,
        "gradient boosting": _boosting,
        TUNED_SVC: _svc,
    }
    return [
        *(Contender(name, "surrogate", partial(_fit, one)) for name, one in surrogates.items()),
        *(Contender(name, "classical", partial(_fit, one)) for name, one in usual.items()),
    ]


def tuned(estimator: Any, grid: Any, X: Array, y: Array, seed: int) -> Any:
    """The estimator with the grid's best settings in folds of these rows, fitted on all of them."""
    rows = np.random.default_rng(seed).permutation(len(y))[:TUNING_ROWS]
    labels, counts = np.unique(y[rows], return_counts=True)
    rows = rows[np.isin(y[rows], labels[counts >= INNER_FOLDS])]
    unchecked = config_context(assume_finite=True, skip_parameter_validation=True)
    with unchecked, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if np.count_nonzero(counts >= INNER_FOLDS) > 1:
            search = GridSearchCV(estimator, grid, cv=StratifiedKFold(INNER_FOLDS), refit=False)
            is_kernel = getattr(estimator, "kernel", "") == "precomputed"
            search.fit(X[np.ix_(rows, rows)] if is_kernel else X[rows], y[rows])
            estimator.set_params(**search.best_params_)
        return estimator.fit(X, y)


def logistic(X: Array, y: Array, seed: int) -> tuple[Any, int]:
    model = tuned(LogisticRegression(max_iter=300), {"C": PENALTIES}, X, y, seed)
    return model, model.coef_.size + model.intercept_.size


def _fit(learn: Learn, train: Data, seed: int) -> Fitted:
    features = fit_features(train)
    model, n_parameters = learn(features(train), train.y, seed)
    return Fitted(lambda data: model.predict(features(data)), n_parameters)


def _majority(X: Array, y: Array, seed: int) -> tuple[Any, int]:
    return DummyClassifier(strategy="most_frequent").fit(X, y), 0


def _svc(X: Array, y: Array, seed: int) -> tuple[Any, int]:
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_SVC_ROWS]
    model = tuned(SVC(), {"C": PENALTIES, "gamma": _gammas(X)}, X[rows], y[rows], seed)
    return model, model.dual_coef_.size + model.intercept_.size


def _boosting(X: Array, y: Array, seed: int) -> tuple[Any, int]:
    smallest_leaf = int(np.clip(len(y) // 40, 2, 20))
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=60, min_samples_leaf=smallest_leaf, random_state=seed
    )
    model = tuned(trees, {"max_leaf_nodes": [4, 2, 24]}, X, y, seed)
    return model, sum(len(tree.nodes) for step in model._predictors for tree in step)


def _mlp(n_parameters: int, X: Array, y: Array, seed: int) -> tuple[Any, int]:
    n_outputs = _n_outputs(y)
    width = max(round((n_parameters - n_outputs) / (X.shape[1] + 1 + n_outputs)), 1)
    solver = "lbfgs" if len(y) <= FULL_BATCH_ROWS else "adam"
    network = MLPClassifier((width,), "tanh", solver=solver, random_state=seed)
    model = tuned(network, {"alpha": [0.1, 3.0, 0.001]}, X, y, seed)
    return model, sum(part.size for part in (*model.coefs_, *model.intercepts_))


def _fourier(n_parameters: int, X: Array, y: Array, seed: int) -> tuple[Any, int]:
    size = max(n_parameters // _n_outputs(y), FEWEST_FOURIER_FEATURES)
    waves = RBFSampler(n_components=size, gamma="scale", random_state=seed)
    grid = {"waves__gamma": _gammas(X), "head__alpha": [1.0, 0.01]}
    model = tuned(Pipeline([("waves", waves), ("head", RidgeClassifier())]), grid, X, y, seed)
    return model, model[-1].coef_.size + np.size(model[-1].intercept_)


def _gammas(X: Array) -> list[float]:
    """Widths of a Gaussian kernel around scikit-learn's usual one."""
    return (WIDTHS / (X.shape[1] * (X.var() or 1.0))).tolist()


def _n_outputs(y: Array) -> int:
    n_classes = len(np.unique(y))
    return n_classes if n_classes > 2 else 1
