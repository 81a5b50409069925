"""What an audit runs, from the user's call to its report."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from qmc_qiskit import checks, storage
from qmc_qiskit.audit.cells import Cells
from qmc_qiskit.audit.classical import classical_contenders
from qmc_qiskit.audit.contender import MODEL, ON_DEVICE, TUNED_SVC, Run
from qmc_qiskit.audit.quantum import SHAPE, Variants
from qmc_qiskit.audit.report import AuditReport
from qmc_qiskit.audit.scores import SCORINGS, Scores
from qmc_qiskit.backends import Backend, BackendError, Device, resolve_backend
from qmc_qiskit.backends.base import DEFAULT_SHOTS
from qmc_qiskit.classifier import QuantumClassifier, rows
from qmc_qiskit.classifier.planning import plan_fit
from qmc_qiskit.classifier.search import ON_NATIVE
from qmc_qiskit.classifier.settings import Settings
from qmc_qiskit.config.data import Data
from qmc_qiskit.config.schema import Held
from qmc_qiskit.ibm import IBMRuntime
from qmc_qiskit.ibm.scales import as_expected
from qmc_qiskit.model import FittedModel
from qmc_qiskit.model.randomness import root_seed
from qmc_qiskit.records import described, identity
from qmc_qiskit.studies.chips import own_chip
from qmc_qiskit.studies.executing import Workers

CURVE_SHARES = (0.125, 0.25, 0.5)
N_SEEDS = 5
USUAL_DEVICE = "fake_fez"
MAX_REPEATS = 100


def audit(
    clf: QuantumClassifier,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int = 5,
    repeats: int = 3,
    scoring: str = "accuracy",
    device: Any = None,
    out: storage.PathLike | None = None,
    jobs: int = -1,
    scheduler: str | None = None,
    verbose: bool = False,
) -> AuditReport:
    """Set a model beside its own ablations and beside classical models, on the same folds.

    Every fit is new and runs exactly on `"native"`. Nothing is sent to a billed backend.

    Args:
        clf: The classifier whose settings are audited. It stays as it is. If it was fitted on
            these columns and classes, its depth, width and encoding are those of that fit. Its
            `random_state`, or else 0, seeds the folds and the fits.
        X: Its rows.
        y: Their labels.
        folds: The number of stratified folds.
        repeats: How often the rows are dealt out to them anew.
        scoring: It is `"accuracy"` or `"balanced_accuracy"`.
        device: Whose noise to simulate, at the classifier's shots or else 1,024. By default it is
            the classifier's backend if that is a device, and otherwise `"fake_fez"`.
        out: A folder that keeps each finished part, so that the same call goes on from it.
        jobs: Local processes; -1 is one per core.
        scheduler: The address of a Dask scheduler, in place of local processes.
        verbose: Show progress on standard error.

    Returns:
        The table of contenders, the further figures, and what they support in words.

    Raises:
        ValueError: For bad data or settings, or a class with fewer rows than there are folds.

    Examples:
        >>> from qmc_qiskit import QuantumClassifier
        >>> X, y = np.arange(12.0)[:, None], ["low"] * 6 + ["high"] * 6
        >>> clf = QuantumClassifier(n_layers=2, learning_rate=0.2, epochs=20)
        >>> report = audit(clf, X, y, folds=2, repeats=1, device="fake_manila", jobs=1)
        >>> report.table.set_index("contender").loc["majority class", "score"].item()
        0.5
    """
    if not isinstance(clf, QuantumClassifier):
        raise TypeError(f"audit takes a QuantumClassifier, got {type(clf).__name__}.")
    (workers := Workers(jobs, scheduler)).check()
    checks.choice("scoring", scoring, SCORINGS)
    seed = root_seed(0 if clf.random_state is None else clone(clf).random_state) % 2**31
    base = clone(clf).set_params(**ON_NATIVE, gradient="auto", random_state=seed)
    # It raises a bad table's or a bad setting's own error, with the rows' own numbers.
    base.set_params(**_as_fitted(clf, plan_fit(base, None, X, y).model))
    data = _with_numbers_read(Data.of(X, y))
    _check_classes(data.y, checks.count("folds", folds, 2))
    n_repeats = checks.count("repeats", repeats, 1, MAX_REPEATS)
    runs = [Run(folds, seed + repeat, seed + repeat) for repeat in range(n_repeats)]
    variants = Variants(base, data, scoring)
    own, left_out = variants.contenders()
    contenders = [variants.model, *own, *classical_contenders(variants.n_parameters, scoring)]

    cells, first = Cells(variants.recipe, scoring), runs[0]
    followed = [one for one in contenders if one.name in (MODEL, TUNED_SVC)]
    cells.add(contenders, runs)
    cells.add(followed, [first._replace(share=share) for share in CURVE_SHARES])
    cells.add([variants.model], [first._replace(seed=seed + more) for more in range(1, N_SEEDS)])
    try:
        noisy = _under_noise(clf, device)
        cells.add([variants.on_device(noisy, len(data.y))], [first], _described(noisy))
    except BackendError as error:
        left_out[ON_DEVICE] = str(error)

    results, errors = cells.run(data, out, workers, verbose=verbose)
    for (name, run), error_text in errors.items():
        if name == MODEL and run in runs:
            raise ValueError(f"The model cannot be trained in every fold. {error_text}")
        left_out[name if run in runs else f"a further run of {name}"] = error_text
    scores = Scores(data.y, scoring, runs, results)
    return AuditReport(
        scores.table([one for one in contenders if one.name not in left_out]),
        scores.learning_curve([one.name for one in followed]),
        scores.over_seeds(),
        scores.on_device(),
        left_out,
        f"{scoring.replace('_', ' ')} on {len(data.y):,} rows, in {n_repeats} x {folds} folds",
    )


def _as_fitted(clf: QuantumClassifier, fresh: FittedModel) -> dict[str, Any]:
    """The settings in which the model that `clf` holds differs from a `fresh` one on these rows."""
    try:
        fitted = clf.fitted_model_
    except ValueError:  # It is not fitted, or has been set to another model since.
        return {}
    if (fitted.columns.kinds, list(fitted.classes)) != (fresh.columns.kinds, list(fresh.classes)):
        return {}
    then, now = fitted.recipe.settings, fresh.recipe.settings
    left_open = filter(Settings.of(clf).is_auto, SHAPE)
    return {name: then[name] for name in left_open if then[name] != now[name]}


def _with_numbers_read(data: Data) -> Data:
    """Numbers that are written as text would be categories to the classical models."""
    if not isinstance(data.X, pd.DataFrame) or data.are_states:
        return data
    (columns, codes), X = rows.first_codes(None, data.X), data.X.copy()
    for place, kind in enumerate(columns.kinds):
        if kind == "number":
            X.isetitem(place, codes[:, place])
    return Data(X, data.y)


def _check_classes(y: Any, folds: int) -> None:
    labels, counts = np.unique(y, return_counts=True)
    if counts.min() < folds:
        raise ValueError(
            f"An audit in {folds} folds needs as many rows of each class, and "
            f"{labels.tolist()[counts.argmin()]!r} has {counts.min()}. Use fewer folds, or leave "
            "that class out."
        )


def _under_noise(clf: QuantumClassifier, device: Any) -> dict[str, Any]:
    """The settings under which the model predicts with noise, and at no cost."""
    backend: Backend = resolve_backend(clf.backend if device is None else device)
    if isinstance(backend, IBMRuntime):
        backend, _ = as_expected(backend.rehearsal(), backend.journal)
    elif device is None and not (
        isinstance(backend, Device) or getattr(backend, "noise_model", None)
    ):
        backend = resolve_backend(USUAL_DEVICE)
    if backend.billed:
        raise ValueError(f"An audit never runs on a billed backend, such as {backend.name}.")
    shots = clf.execution.shots or DEFAULT_SHOTS
    return {"backend": backend, "shots": shots, "mitigation": clf.mitigation}


def _described(where: dict[str, Any]) -> Any:
    backend = where["backend"]
    # A device's calibration changes from day to day, under the same name.
    noise = identity(backend.noise_identity), own_chip(Held(backend))
    return described(where | {"backend": [backend.identity, *noise]})
