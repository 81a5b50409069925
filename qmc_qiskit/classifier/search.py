"""`QuantumClassifierCV`: a small cross-validated search, on the compiled simulator."""

import contextlib
import copy
import warnings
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
from qmc_qiskit.backends import Backend, IBMRuntime, resolve_backend
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier import automatic
from qmc_qiskit.classifier.estimator import QuantumClassifier
from qmc_qiskit.classifier.progress import progress_bar
from qmc_qiskit.classifier.settings import Settings
from qmc_qiskit.model.randomness import root_seed

# An encoding, and factors on the automatic input scale, layers and temperature. The first is the
# default model, which wins ties. Smooth boundaries want a small scale, and winding ones a large.
CANDIDATES = (
    ("auto", 1, 1, 1),
    ("linear", 1, 1, 1),
    ("linear", 3, 1, 3),
    ("linear", 3, 0.4, 3),
    ("linear", 3, 1, 1),
    ("linear", 8, 0.4, 1),
    ("linear", 8, 1, 1),
    ("linear", 8, 1, 3),
    ("auto", 2, 1, 1),
)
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
        random_state: Seeds the folds, and the estimator if it has no seed.
        verbose: Show a progress bar on standard error.

    Attributes:
        best_estimator_: An ordinary `QuantumClassifier`, fitted on all rows, to save and deploy.
        best_params_: Its chosen settings.
        best_score_: Their mean accuracy. It was the best of several, so it flatters a little.
        cv_results_: As in `GridSearchCV`.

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

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Score the candidates, and fit the best one on all rows.

        Args:
            X: Features, shape (N, m).
            y: Labels, shape (N,).
            groups: Shape (N,). Rows of one group stay in one fold.

        Returns:
            The search itself.

        Raises:
            ValueError: For bad data or settings, if the estimator's backend is billed, or if the
                grid says where or how to run.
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
        probe, score = clone(base).set_params(epochs=1).fit(X, y), self._score(given)
        score(probe, _safe_indexing(X, [0]), _safe_indexing(y, [0]))
        grid = _default_grid(base, probe) if self.param_grid is None else self.param_grid
        if fixed := {name for point in ParameterGrid(grid) for name in point} & set(ON_NATIVE):
            raise ValueError(f"A search trains on 'native' and cannot vary {sorted(fixed)}.")
        cv = self.cv
        if isinstance(cv, int):
            folds = StratifiedKFold if groups is None else StratifiedGroupKFold
            cv = folds(cv, shuffle=True, random_state=seed)
        search = _OneByOne(base, grid, scoring=score, cv=cv, n_jobs=self.n_jobs)
        search.shows_progress = self.verbose
        search.fit(X, y, groups=groups)
        self.best_estimator_, self.best_params_ = search.best_estimator_, search.best_params_
        self.best_score_, self.cv_results_ = search.best_score_, search.cv_results_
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
        if shots is None:
            backend = backend.without_shot_noise()
        elif isinstance(backend, IBMRuntime):
            backend = backend.rehearsal(exact=False)
        if backend.billed:
            raise ValueError(f"A search never runs on a billed backend, such as {backend.name}.")
        return _Accuracy(backend, shots, given.mitigation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = QuantumClassifier().__sklearn_tags__().input_tags
        return tags


@dataclass(frozen=True)
class _Accuracy:
    """Scores a fitted classifier on another backend, and leaves it where it is."""

    backend: Backend
    shots: int | None
    mitigation: str | None

    def __call__(self, clf: QuantumClassifier, X: Any, y: Any) -> float:
        repeats = -(-SAMPLED_PREDICTIONS // len(y)) if self.shots else 1
        rows = np.tile(np.arange(len(y)), repeats)
        moved = copy.copy(clf).set_params(**vars(self))
        return float(np.mean(moved.measure(_safe_indexing(X, rows)).labels == np.ravel(y)[rows]))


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
                    warnings.warn(f"{point} is left out. {cause}", FitFailedWarning, stacklevel=2)
                if bar:
                    bar(f"candidates  best accuracy {best:.3f}")


def _default_grid(base: QuantumClassifier, probe: QuantumClassifier) -> list[dict[str, list[Any]]]:
    """The distinct `CANDIDATES` over the settings that are automatic, around their values."""
    settings = Settings.of(base)
    usual = automatic.for_classes(settings, base.data_kind, len(probe.classes_))
    has_effect = {
        "n_layers": automatic.depth_is_free(settings),
        "temperature": settings.equals("loss", "cross_entropy"),
        "input_scale": probe.encoding_ != "amplitude",
    }
    usual = {name: value for name, value in usual.items() if has_effect.get(name)}
    varies_encoding = automatic.encoding_is_free(settings, base.data_kind)
    grid: list[dict[str, list[Any]]] = []
    for encoding, *factors in CANDIDATES:
        names = "input_scale", "n_layers", "temperature"
        point = {
            n: round(usual[n] * f, 6) for n, f in zip(names, factors, strict=True) if n in usual
        }
        if "n_layers" in point:
            point["n_layers"] = round(point["n_layers"])
        if varies_encoding:
            point["encoding"] = probe.encoding_ if encoding == "auto" else encoding
        if (listed := {name: [value] for name, value in point.items()}) not in grid:
            grid.append(listed)
    return grid
