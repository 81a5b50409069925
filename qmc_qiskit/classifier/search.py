"""`QuantumClassifierCV`: a small cross-validated search, on the compiled simulator."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from qmc_qiskit import checks
from qmc_qiskit.backends import resolve_backend
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier.candidates import default_candidates, probe_of
from qmc_qiskit.classifier.estimator import QuantumClassifier, note_drawn_seed
from qmc_qiskit.classifier.halving import exhaustive, halving
from qmc_qiskit.classifier.scoring import Accuracy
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


class QuantumClassifierCV(ClassifierMixin, BaseEstimator):
    """Chooses among the default model and others, with members too, by cross-validated accuracy.

    All candidates train for a few epochs, the best third for longer, and the winner in full.
    Every fit runs exactly on `"native"`, and nothing is ever sent to a billed backend.

    Args:
        estimator: The classifier to start from. What is set on it is not searched.
        param_grid: Your own grid, as `GridSearchCV` takes it. Each of its points trains in full.
        cv: The number of stratified folds, or a scikit-learn splitter.
        shots: Score the candidates at so many shots per basis.
        device: Score them under this device's noise, with the estimator's `mitigation`. An IBM
            device is simulated, as in `plan_shots`. With `shots`, each candidate gets as many
            executions of the chip as the estimator would take. A device's name lets copies fill
            the chip, and a `Device` or `IBMRuntime` keeps its own `copies`.
        n_jobs: How many folds are fitted at once.
        random_state: The seed of the folds, and of the estimator if that has none.
        verbose: Show a progress bar on standard error.

    Attributes:
        best_estimator_: An ordinary `QuantumClassifier`, fitted on all rows, to save and deploy.
        best_params_: The settings that were chosen.
        best_execution_: The `backend`, `shots` and `mitigation` under which they were scored, for
            `best_estimator_.set_params`. The backend is never billed.
        best_score_: Their mean accuracy in the last round. It was the best of several, so it
            flatters a little.
        cv_results_: Every candidate's scores in each round, as scikit-learn's searches give them.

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
        rows = X, y, sample_weight
        probe = probe_of(base, {}, rows)
        score = Accuracy.on(self.device, self.shots, given.mitigation, probe, X)
        score.check(probe, X)
        cv = _folds(self.cv, y, groups, seed) if isinstance(self.cv, numbers.Integral) else self.cv
        splits = list(check_cv(cv, y, classifier=True).split(X, y, groups))
        options = {"scoring": score, "cv": splits, "n_jobs": self.n_jobs}
        if self.param_grid is None:
            points = default_candidates(base, probe, score, rows)
            epochs = min(point.get("epochs", base.epochs) for point in points)
            grid = [{name: [value] for name, value in _bare(point).items()} for point in points]
            search = halving(base, grid, epochs, shows_progress=self.verbose, **options)
        else:
            points = list(ParameterGrid(self.param_grid))
            if fixed := {name for point in points for name in point} & set(ON_NATIVE):
                raise ValueError(f"A search trains on 'native' and cannot vary {sorted(fixed)}.")
            search = exhaustive(base, self.param_grid, shows_progress=self.verbose, **options)
        weights = {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)}
        results = search.fit(X, y, **weights).cv_results_
        if self.param_grid is None:
            chosen, best_score = _best_finalist(results, points)
        else:
            chosen, best_score = search.best_params_, search.best_score_
        best = clone(base).set_params(**clone(chosen, safe=False)).fit(*rows)
        self.best_estimator_, self.best_execution_ = best, score.execution(best)
        self.best_params_, self.best_score_, self.cv_results_ = chosen, best_score, results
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


def _best_finalist(
    results: dict[str, Any], points: list[dict[str, Any]]
) -> tuple[dict[str, Any], float]:
    """The last round's best point and its score. The earlier, simpler point wins a tie."""
    scores, bare = np.full(len(points), np.nan), [_bare(point) for point in points]
    for index in np.flatnonzero(results["iter"] == results["iter"].max()):
        scores[bare.index(_bare(results["params"][index]))] = results["mean_test_score"][index]
    best = int(np.argmax(np.nan_to_num(scores.round(12), nan=-1)))
    return points[best], float(scores[best])


def _bare(point: dict[str, Any]) -> dict[str, Any]:
    """A point without its epochs, which each round sets."""
    return {name: value for name, value in point.items() if name != "epochs"}
