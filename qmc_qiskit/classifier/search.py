"""`QuantumClassifierCV`: a small cross-validated search, on the compiled simulator."""

import contextlib
import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted

from qmc_qiskit import checks
from qmc_qiskit.backends import Backend, resolve_backend
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier.candidates import default_grid
from qmc_qiskit.classifier.estimator import QuantumClassifier, note_drawn_seed
from qmc_qiskit.classifier.progress import progress_bar
from qmc_qiskit.ibm import IBMRuntime
from qmc_qiskit.model.randomness import root_seed

# How every candidate is trained. A grid cannot change these.
ON_NATIVE = {
    "backend": "native",
    "shots": None,
    "mitigation": None,
    "checkpoint": None,
    "warm_start": False,
    "callback": None,
    "verbose": False,
}
# With shots, a fold's rows are measured again until there are so many predictions.
SAMPLED_PREDICTIONS = 1000


class QuantumClassifierCV(ClassifierMixin, BaseEstimator):
    """Chooses the encoding, input scale, layers and temperature by cross-validated accuracy.

    Every fit runs exactly on `"native"`, and nothing is ever sent to a billed backend.

    Args:
        estimator: The classifier to start from. What is set on it is not searched.
        param_grid: Your own grid, as `GridSearchCV` takes it.
        cv: The number of stratified folds, or a scikit-learn splitter.
        shots: Score the candidates at so many shots per basis.
        device: Score them under this device's noise, with the estimator's `mitigation`. An IBM
            device is simulated, as in `plan_shots`.
        n_jobs: How many folds are fitted at once.
        random_state: The seed of the folds, and of the estimator if that has none.
        verbose: Show a progress bar on standard error.

    Attributes:
        best_estimator_: An ordinary `QuantumClassifier`, fitted on all rows, to save and deploy.
        best_params_: The settings that were chosen.
        best_score_: Their mean accuracy. It was the best of several, so it flatters a little.
        cv_results_: Every candidate's scores, as `GridSearchCV` gives them.

    Examples:
        >>> X, y = [[0.0], [0.1], [0.2], [0.8], [0.9], [1.0]], [0, 0, 0, 1, 1, 1]
        >>> search = QuantumClassifierCV(random_state=0, verbose=False).fit(X, y)
        >>> search.best_estimator_.predict([[0.05], [0.95]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        estimator: QuantumClassifier | None = None,
        *,
        param_grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]] | None = None,
        cv: Any = 3,
        shots: int | None = None,
        device: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = True,
    ):
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.shots = shots
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score the candidates, and fit the best one on all rows.

        Args:
            X: Features, shape (N, m).
            y: Labels, shape (N,).
            sample_weight: How much each row counts in the fits and in the scores, shape (N,).
            groups: Each row's group, shape (N,). Rows of one group stay in one fold.

        Returns:
            The search itself.

        Raises:
            ValueError: For bad data or settings, if the rows are too few for the folds, if the
                estimator's backend is billed, or if the grid says where or how to run.
        """
        given = QuantumClassifier() if self.estimator is None else self.estimator
        if resolve_backend(given.backend).billed:
            raise ValueError(
                "A search never runs on a billed backend. Leave the estimator's backend out, pass "
                "the device as device=... to simulate its noise, and deploy best_estimator_."
            )
        seed = root_seed(self.random_state) % 2**32
        base = clone(given).set_params(**ON_NATIVE)
        if base.random_state is None:
            base.set_params(random_state=seed)
        # One epoch raises a bad table's or a bad setting's own error, and not that of many fits.
        probe = clone(base).set_params(epochs=1).fit(X, y, sample_weight)
        score = self._score(given)
        score(probe, _safe_indexing(X, [0]), _safe_indexing(y, [0]))
        grid = default_grid(base, probe) if self.param_grid is None else self.param_grid
        if fixed := {name for point in ParameterGrid(grid) for name in point} & set(ON_NATIVE):
            raise ValueError(f"A search trains on 'native' and cannot vary {sorted(fixed)}.")
        cv = _folds(self.cv, y, groups, seed) if isinstance(self.cv, numbers.Integral) else self.cv
        search = _OneByOne(base, grid, scoring=score, cv=cv, n_jobs=self.n_jobs)
        search.shows_progress = self.verbose
        weights = {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)}
        search.fit(X, y, groups=groups, **weights)
        self.best_estimator_, self.best_params_ = search.best_estimator_, search.best_params_
        self.best_score_, self.cv_results_ = search.best_score_, search.cv_results_
        if self.random_state is None and given.random_state is None:
            note_drawn_seed(self.best_estimator_)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Label each row with the best classifier.

        Args:
            X: Features, shape (N, m).

        Returns:
            The labels, shape (N,).
        """
        return self._best.predict(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Give each class the best classifier's probability.

        Args:
            X: Features, shape (N, m).

        Returns:
            The probabilities, shape (N, K).
        """
        return self._best.predict_proba(X)

    def decision_function(self, X: ArrayLike) -> Array:
        """Score the classes as the best classifier does.

        Args:
            X: Features, shape (N, m).

        Returns:
            The (N, K) values or, with two classes, the second minus the first.
        """
        return self._best.decision_function(X)

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the observables."""
        return self._best.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self._best.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The features' names. It exists only if the training data had them."""
        return self._best.feature_names_in_

    @property
    def _best(self) -> QuantumClassifier:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _score(self, given: QuantumClassifier) -> "_Accuracy":
        shots = None if self.shots is None else checks.count("shots", self.shots)
        if self.device is None:
            return _Accuracy(resolve_backend("native"), shots, None)
        backend = resolve_backend(self.device)
        if isinstance(backend, IBMRuntime):
            backend = backend.rehearsal(exact=shots is None)
        elif shots is None:
            backend = backend.without_shot_noise()
        if backend.billed:
            raise ValueError(f"A search never runs on a billed backend, such as {backend.name}.")
        return _Accuracy(backend, shots, given.mitigation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = QuantumClassifier().__sklearn_tags__().input_tags
        return tags


def _folds(cv: Any, y: Any, groups: Any, seed: int) -> StratifiedKFold | StratifiedGroupKFold:
    """Make `cv` stratified folds, each of which has two classes to train on and to score."""
    n_folds = checks.count("cv", cv, 2)
    if np.sort(np.unique(y, return_counts=True)[1])[-2] < n_folds:
        raise ValueError(
            f"A search in {n_folds} folds needs two classes with at least {n_folds} rows each, and "
            f"these {len(y)} rows do not have them. Add rows, or train without a search."
        )
    if groups is None:
        return StratifiedKFold(n_folds, shuffle=True, random_state=seed)
    if (n_groups := len(np.unique(groups))) < n_folds:
        raise ValueError(f"A search in {n_folds} folds needs as many groups, got {n_groups}.")
    return StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)


@dataclass(frozen=True)
class _Accuracy:
    """Scores a fitted classifier on another backend, and leaves it where it is."""

    backend: Backend
    shots: int | None
    mitigation: str | None

    def __call__(self, clf: QuantumClassifier, X: Any, y: Any, sample_weight: Any = None) -> float:
        repeats = -(-SAMPLED_PREDICTIONS // len(y)) if self.shots else 1
        rows = np.tile(np.arange(len(y)), repeats)
        moved = copy.copy(clf).set_params(**vars(self))
        right = moved.measure(_safe_indexing(X, rows)).labels == np.ravel(y)[rows]
        weights = None if sample_weight is None else sample_weight[rows]
        return float(np.average(right, weights=weights))


class _OneByOne(GridSearchCV):
    """Takes the candidates in turn, so that a bar can count them."""

    shows_progress = False

    def _run_search(self, evaluate_candidates: Callable[..., Any], **_: Any) -> None:
        points = list(ParameterGrid(self.param_grid))
        with contextlib.ExitStack() as stack:
            bar = stack.enter_context(progress_bar(len(points), 0)) if self.shows_progress else None
            best, failures = np.nan, []
            for point in points:
                try:
                    best = np.fmax.reduce(evaluate_candidates([point])["mean_test_score"])
                except ValueError as error:  # No fold could be fitted.
                    failures.append(point)
                    if len(failures) == len(points):
                        raise
                    cause = str(error).strip().splitlines()[-1]
                    checks.warn(f"{point} is left out. {cause}", FitFailedWarning)
                if bar:
                    bar(f"candidates  best accuracy {best:.3f}")
