"""scikit-learn's searches, made to take the candidates in turn so that a bar can count them."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, ParameterGrid

from qmc_qiskit import checks
from qmc_qiskit.classifier.progress import progress_bar

# One candidate in `FACTOR` goes on to the second round, which has so many times the epochs.
FACTOR = 3


def exhaustive(estimator: Any, grid: Any, *, shows_progress: bool, **options: Any) -> Any:
    """A search that trains each candidate in full."""
    kind = _in_turn(GridSearchCV, len(ParameterGrid(grid)), shows_progress)
    return kind(estimator, grid, refit=False, **options)


def halving(estimator: Any, grid: Any, epochs: int, *, shows_progress: bool, **options: Any) -> Any:
    """A search that gives all candidates a ninth of `epochs`, and the best third a third."""
    n_candidates, first = len(ParameterGrid(grid)), max(1, epochs // FACTOR**2)
    last = min(epochs, first * FACTOR)
    has_two_rounds = last == first * FACTOR and n_candidates >= FACTOR
    finalists = math.ceil(n_candidates / FACTOR) if has_two_rounds else 0
    return _in_turn(HalvingGridSearchCV, n_candidates + finalists, shows_progress)(
        estimator,
        grid,
        factor=FACTOR,
        resource="epochs",
        min_resources=first if has_two_rounds else last,
        max_resources=last,
        refit=False,
        return_train_score=False,
        **options,
    )


def _in_turn(kind: Any, total: int, shows_progress: bool) -> Any:
    class InTurn(kind):
        # What scikit-learn passes depends on the signature, which differs between its versions.
        @functools.wraps(kind._run_search)
        def _run_search(self, evaluate: Callable[..., Any], **context: Any) -> None:
            quiet = contextlib.nullcontext(lambda _: None)
            with progress_bar(total, 0) if shows_progress else quiet as bar:
                super()._run_search(functools.partial(_round, evaluate, bar), **context)

    return InTurn


def _round(
    evaluate: Callable[..., Any],
    bar: Callable[[str], None],
    points: Any,
    cv: Any = None,
    more_results: dict[str, list[Any]] | None = None,
    **_: Any,
) -> Any:
    results: dict[str, Any] = {}
    best = np.nan
    for index, point in enumerate(points):
        own = {name: [values[index]] for name, values in (more_results or {}).items()}
        try:
            results = evaluate([point], cv, own)
            best = np.fmax(best, results["mean_test_score"][-1])
        except ValueError as error:  # No fold could be fitted.
            if not results and index == len(points) - 1:
                raise
            cause = str(error).strip().splitlines()[-1]
            checks.warn(f"{point} is left out. {cause}", FitFailedWarning)
        bar(f"candidates  best accuracy {best:.3f}")
    # Halving picks the finalists from this copy, in which the earlier of two equals is ahead.
    scores = results["mean_test_score"]
    return results | {"mean_test_score": scores - 1e-12 * np.arange(len(scores))}
