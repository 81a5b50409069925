"""Planning the cells of an audit, running those that are not stored, and gathering them."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from qmc_qiskit import checks, storage
from qmc_qiskit.audit.classical import classical_contenders
from qmc_qiskit.audit.contender import MODEL, TUNED_SVC, Contender, Run
from qmc_qiskit.audit.quantum import Variants
from qmc_qiskit.audit.report import AuditReport
from qmc_qiskit.audit.scores import SCORINGS, Scores
from qmc_qiskit.backends import Backend, BackendError, Device, resolve_backend
from qmc_qiskit.backends.base import DEFAULT_SHOTS
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.classifier.planning import plan_fit
from qmc_qiskit.classifier.search import ON_NATIVE
from qmc_qiskit.config.data import Data
from qmc_qiskit.ibm import IBMRuntime
from qmc_qiskit.ibm.scales import as_expected
from qmc_qiskit.model.randomness import root_seed
from qmc_qiskit.records import Recipe, described, identity
from qmc_qiskit.studies.executing import Todo, Workers
from qmc_qiskit.studies.store import CellRecord, stored_cells
from qmc_qiskit.studies.tasks import TableRow

# Raise this when a release changes what a contender computes, so that no table mixes the two.
NUMERICS = 1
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
        clf: The classifier whose settings are audited. It need not be fitted, and stays as it is.
            Its `random_state`, or else 0, seeds the folds and the fits.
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
    recipe = plan_fit(base, None, X, y).recipe
    data = Data.of(X, y)
    _check_classes(data.y, checks.count("folds", folds, 2))
    n_repeats = checks.count("repeats", repeats, 1, MAX_REPEATS)
    runs = [Run(folds, seed + repeat, seed + repeat) for repeat in range(n_repeats)]
    variants = Variants(base, data.take(np.flatnonzero(runs[0].fold_of_rows(data.y))))
    own, left_out = variants.contenders()
    contenders = [variants.model, *own, *classical_contenders(variants.n_parameters)]

    work = [(contender, run) for contender in contenders for run in runs]
    followed = [one for one in contenders if one.name in (MODEL, TUNED_SVC)]
    work += [(one, runs[0]._replace(share=share)) for one in followed for share in CURVE_SHARES]
    work += [(variants.model, runs[0]._replace(seed=seed + more)) for more in range(1, N_SEEDS)]
    recipes = {(one.name, run): recipe for one, run in work}
    noisy = variants.on_device(where := {}, len(data.y))
    try:
        where |= _on_device(clf, device)
        work.append((noisy, runs[0]))
        recipes[noisy.name, runs[0]] = recipe | {"on": _described(where)}
    except BackendError as error:
        left_out[noisy.name] = str(error)

    if out is not None:
        recipe.check_recognisable()
    with _cell_folder(out) as folder:
        rows, failed = _computed(work, recipes, data, folder, workers, verbose)
    if MODEL in failed:
        raise ValueError(f"The model cannot be trained in every fold. {failed[MODEL]}")
    scores = Scores(data.y, scoring, runs, {k: v for k, v in rows.items() if k[0] not in failed})
    return AuditReport(
        scores.table([one for one in contenders if one.name not in failed]),
        scores.learning_curve([one.name for one in followed if one.name not in failed]),
        scores.over_seeds(),
        scores.on_device(noisy.name, where.get("shots")),
        left_out | failed,
        f"{scoring.replace('_', ' ')} on {len(data.y):,} rows, in {n_repeats} x {folds} folds",
    )


def _check_classes(y: Any, folds: int) -> None:
    labels, counts = np.unique(y, return_counts=True)
    if counts.min() < folds:
        raise ValueError(
            f"An audit in {folds} folds needs as many rows of each class, and "
            f"{labels.tolist()[counts.argmin()]!r} has {counts.min()}. Use fewer folds, or leave "
            "that class out."
        )


def _on_device(clf: QuantumClassifier, device: Any) -> dict[str, Any]:
    """The settings under which the model predicts with noise, and at no cost."""
    backend: Backend = resolve_backend(clf.backend if device is None else device)
    if isinstance(backend, IBMRuntime):
        backend, _ = as_expected(backend.rehearsal(), backend.journal)
    elif device is None and not (isinstance(backend, Device) or getattr(backend, "noise_model", 0)):
        backend = resolve_backend(USUAL_DEVICE)
    if backend.billed:
        raise ValueError(f"An audit never runs on a billed backend, such as {backend.name}.")
    shots = clf.execution.shots or DEFAULT_SHOTS
    return {"backend": backend, "shots": shots, "mitigation": clf.mitigation}


def _described(where: dict[str, Any]) -> Any:
    backend = where["backend"]
    return described(where | {"backend": [backend.identity, identity(backend.noise_identity)]})


@contextlib.contextmanager
def _cell_folder(out: storage.PathLike | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() if out is None else contextlib.nullcontext(out) as top:
        # Absolute, since workers that are used again may be in another folder.
        (folder := Path(top).resolve() / "cells").mkdir(parents=True, exist_ok=True)
        yield folder


def _computed(
    work: list[tuple[Contender, Run]],
    recipes: dict[tuple[str, Run], Recipe],
    data: Data,
    folder: Path,
    workers: Workers,
    verbose: bool,
) -> tuple[dict[tuple[str, Run], list[TableRow]], dict[str, str]]:
    """The rows of each run that ended well, and by name the error of each contender with one."""
    ended: dict[Path, CellRecord | str] = {one.path: one for one in stored_cells(folder)}
    paths, todo = {}, []
    for contender, run in work:
        own = {"contender": contender.name, **run._asdict()}
        recipe = recipes[contender.name, run] | own
        path = folder / f"{identity(recipe.data, recipe.settings, NUMERICS)[:32]}.qmc"
        paths[contender.name, run] = path
        if path not in ended:
            record = CellRecord(path, replace(recipe, given=recipe.given.union(own)), NUMERICS)
            todo.append(Todo(partial(run.rows, contender), "", record))
    ended |= workers.run(todo, {"": data}, "Audit" if verbose else None)
    rows, failed = {}, {}
    for key, path in paths.items():
        if isinstance(outcome := ended[path], str):
            failed[key[0]] = outcome
        else:
            rows[key] = outcome.rows or []
    return rows, failed
