"""What a cell does. A task turns config, data and a seed into rows of figures."""

import bisect
import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from qmc_qiskit import checks
from qmc_qiskit.backends import Device
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.config.baselines import baseline_labels, fit_forest, fit_local_paulis
from qmc_qiskit.config.data import Data, Split
from qmc_qiskit.config.schema import classifier_parameters, described_backend
from qmc_qiskit.diagnostics import neural_collapse, plateau_scan
from qmc_qiskit.encoding import Scaling
from qmc_qiskit.losses import resolve_loss
from qmc_qiskit.shots import shot_curves
from qmc_qiskit.studies.grid import Cell, CellConfig, Source
from qmc_qiskit.training.intervals import share_score

TableRow = dict[str, Any]
# Each split of a cell, with the classifier that was fitted on its training rows.
Fits = list[tuple[QuantumClassifier, Split]]


def _outcomes(clf: QuantumClassifier, data: Data) -> tuple[Array, Array, Array]:
    """Each row's label, prediction and loss."""
    result = clf.measure(data.X)
    loss = resolve_loss(clf.loss, clf.temperature_, clf.penalty)
    return data.y, result.labels, loss(result.values, np.searchsorted(clf.classes_, data.y))[0]


def _scores(parts: list[tuple[QuantumClassifier, Data]], prefix: str) -> TableRow:
    """Over the rows of all parts together."""
    outcomes = [_outcomes(clf, data) for clf, data in parts]
    y, predicted, losses = map(np.concatenate, zip(*outcomes, strict=True))
    return _label_scores(y, predicted, prefix) | {f"{prefix}_loss": losses.mean()}


def _label_scores(y: Array, predicted: Array, prefix: str) -> TableRow:
    return {
        f"{prefix}_f1": f1_score(y, predicted, average="macro"),
        f"{prefix}_accuracy": np.mean(predicted == y),
    }


def _exactly(clf: QuantumClassifier) -> QuantumClassifier:
    if clf.fitted_model_.evaluator(clf.execution).shots:
        clf.set_params(backend="native", shots=None, mitigation=None)
    return clf


def _collapse(fits: Fits) -> TableRow:
    found = [neural_collapse(_exactly(clf).states(train.X), train.y) for clf, (train, _) in fits]
    names = ("intra", "inter", "welch_gap")
    return {name: np.mean([getattr(one, name) for one in found]) for name in names}


def _baseline(name: str, column: str, fits: Fits) -> TableRow:
    splits = [split for _, split in fits]
    y = np.concatenate([test.y for _, test in splits])
    return {column: f1_score(y, baseline_labels(name, splits), average="macro")}


def _exact(fits: Fits) -> TableRow:
    return _scores([(_exactly(clf), split.test) for clf, split in fits], "exact_test")


MEASURES: dict[str, Callable[[Fits], TableRow]] = {
    "baseline": functools.partial(_baseline, "SVC", "baseline_f1"),
    "linear": functools.partial(_baseline, "linear", "linear_f1"),
    "collapse": _collapse,
    "exact": _exact,
}


def _fits(cell: Cell, data: Data) -> Fits:
    fits = []
    for split in data.splits(cell.config.data, cell.seed):
        clf = data.classifier(cell.parameters() | {"random_state": cell.seed})
        data.check_for(clf)
        fits.append((clf.fit(*split.train), split))
    return fits


def _curves(cell: Cell, data: Data) -> list[TableRow]:
    of_one = _at_prices if cell.config.curves.qpu_seconds else _curves_of
    return [
        ({"fold": number} if cell.config.data.folds else {}) | row
        for number, (clf, split) in enumerate(_fits(cell, data), 1)
        for row in of_one(cell, clf, split.test)
    ]


def _curves_of(cell: Cell, clf: QuantumClassifier, test: Data) -> list[TableRow]:
    """Shot curves on the test rows, on the training backend and then on `device`."""
    backends, rows = {"ideal": clf.backend}, []
    if cell.config.device is not None:
        backends["device noise"] = described_backend(cell.config.device, "device")
    options = cell.config.curves.model_dump(exclude_none=True)
    for noise, backend in backends.items():
        table = shot_curves(clf.set_params(backend=backend), *test, seed=cell.seed, **options)
        if noise == "device noise" and backend.default_shots:
            at_each = (copy.copy(clf).set_params(shots=shots) for shots in table["shots"])
            table["qpu_seconds"] = [one.estimate(test.X).device_seconds for one in at_each]
        table = table.drop(columns=["model", "backend", "noise_scale", "mitigation", "shots"])
        rows += [{"noise": noise} | row for row in table.to_dict("records")]
    return rows


def _at_prices(cell: Cell, clf: QuantumClassifier, test: Data) -> list[TableRow]:
    """Predictions on `device` with the most shots that each price buys, against exact ones."""
    exact = copy.copy(clf).set_params(backend="native", shots=None, mitigation=None).measure(test.X)
    clf.set_params(backend=cell.config.backends()[-1])
    curves, rows = cell.config.curves, []

    def price(shots: int) -> float:
        return clf.set_params(shots=shots).estimate(test.X).device_seconds

    for seconds in curves.qpu_seconds or ():
        # The first count that costs too much. A price that buys no shot gets no row.
        too_many = next(1 << n for n in itertools.count() if price(1 << n) > seconds)
        if shots := bisect.bisect_right(range(1, too_many), seconds, key=price):
            clf.set_params(shots=shots)
            seeds = np.random.SeedSequence(cell.seed).generate_state(curves.repeats or 1)
            runs = [clf.set_params(random_state=int(seed)).measure(test.X) for seed in seeds]
            squares = [(run.values - exact.values) ** 2 for run in runs]
            rows.append(
                {
                    "qpu_seconds": seconds,
                    "total_shots": int(runs[0].total_shots[0]),
                    "agreement": np.mean([run.indices == exact.indices for run in runs]),
                    "accuracy": np.mean([run.labels == test.y for run in runs]),
                    "value_error": np.sqrt(np.mean(squares)),
                }
            )
    if not rows:
        raise ValueError(f"qpu_seconds buys no shot: one per row takes {price(1):.1f} seconds.")
    return rows


def _train(cell: Cell, data: Data) -> list[TableRow]:
    fits = _fits(cell, data)
    figures = _scores([(clf, split.train) for clf, split in fits], "train")
    figures |= _scores([(clf, split.test) for clf, split in fits], "test")
    figures["total_shots"] = sum(int(c.history_["total_shots"].iloc[-1]) for c, _ in fits)
    figures["total_shots"] //= len(fits)
    for name in cell.config.measure:
        figures |= MEASURES[name](fits)
    return [figures]


def _classical(
    fit: Callable[[Cell, Data], Callable[[Data], Array]], cell: Cell, data: Data
) -> list[TableRow]:
    """The scores of a model without a circuit, on the splits that `train` takes."""
    splits = data.splits(cell.config.data, cell.seed)
    figures: TableRow = {}
    models = [fit(cell, split.train) for split in splits]
    for prefix, parts in zip(Split._fields, zip(*splits, strict=True), strict=True):
        y = np.concatenate([part.y for part in parts])
        predicted = [predict(part) for predict, part in zip(models, parts, strict=True)]
        figures |= _label_scores(y, np.concatenate(predicted), prefix)
    return [figures]


def _forest(cell: Cell, train: Data) -> Callable[[Data], Array]:
    return fit_forest(train, cell.seed)


def _local_paulis(cell: Cell, data: Data) -> list[TableRow]:
    """A classical model of states: its scores on exact values, or its curve over `total_shots`."""
    curves, rows = cell.config.curves, []
    if not curves.total_shots:
        return _classical(lambda _, train: fit_local_paulis(train), cell, data)
    for number, (train, test) in enumerate(data.splits(cell.config.data, cell.seed), 1):
        for shots in sorted(set(curves.total_shots)):
            predict = fit_local_paulis(train, shots, cell.seed)
            runs = [predict(test) for _ in range(curves.repeats or 1)]
            accuracy = share_score(np.mean([run == test.y for run in runs]), len(test.y))
            rows.append(
                ({"fold": number} if cell.config.data.folds else {})
                | {"noise": "ideal", "total_shots": shots}
                | dict(zip(("accuracy", "accuracy_low", "accuracy_high"), accuracy, strict=True))
                | {"macro_f1": np.mean([f1_score(test.y, run, average="macro") for run in runs])}
            )
    return rows


def _linear_head(cell: Cell, train: Data) -> Callable[[Data], Array]:
    if train.X.ndim != 3:
        raise ValueError("The task 'linear_head' needs images.")
    from qmc_qiskit.interop.images.linear_head import fit_linear_head

    clf = train.classifier(cell.parameters() | {"random_state": cell.seed})
    predict = fit_linear_head(clf, *train)
    return lambda data: predict(data.X)


def _plateau(cell: Cell, data: Data) -> list[TableRow]:
    if not data.is_numeric or data.are_states:
        raise ValueError("The task 'plateau' needs a table of real numbers without gaps.")
    settings, X = cell.resolved(Source.of(data)), np.asarray(data.X, dtype=float)
    table = plateau_scan(
        Scaling.fit(X, settings["angle_range"], settings["feature_range"], standardise=False)(X),
        np.unique(data.y, return_inverse=True)[1],
        settings.loss(),
        n_layers=[settings["n_layers"]],
        n_qubits=[classifier_parameters(cell.config.model).get("n_qubits") or X.shape[1]],
        entanglement=settings["entanglement"],
        backend=settings["backend"],
        seed=cell.seed,
        **cell.config.plateau.model_dump(),
    )
    return list(table.to_dict("records"))


_PLATEAU_KEYS = {
    "angle_range",
    "backend",
    "entanglement",
    "feature_range",
    "loss",
    "n_layers",
    "n_qubits",
    "penalty",
    "temperature",
}


def check_task(config: CellConfig) -> None:
    """Refuse what the task would ignore, since the table would still be labelled with it."""
    task = checks.choice("task", config.task, TASKS)
    for name in config.measure:
        checks.choice("measure", name, MEASURES)
    owners = {"measure": "train", "device": "curves", "curves": "curves", "plateau": "plateau"}
    if task == "local_paulis" and config.curves.total_shots and not config.curves.qpu_seconds:
        del owners["curves"]
    unused = [
        key for key in config.model_dump(exclude_defaults=True) if owners.get(key, task) != task
    ]
    if task == "plateau":
        unused += sorted(set(config.model.model_dump(exclude_none=True)) - _PLATEAU_KEYS)
        unused += ["folds"] if config.data.folds else []
    if task == "curves" and config.curves.qpu_seconds:
        device = None if config.device is None else config.backends()[-1]
        if config.curves.total_shots or not (isinstance(device, Device) and device.default_shots):
            raise ValueError("qpu_seconds needs a fake `device` that samples, and no total_shots.")
    if unused:
        raise ValueError(f"The task {task!r} does not use {', '.join(unused)}.")


TASKS: dict[str, Callable[[Cell, Data], list[TableRow]]] = {
    "train": _train,
    "curves": _curves,
    "plateau": _plateau,
    "forest": functools.partial(_classical, _forest),
    "local_paulis": _local_paulis,
    "linear_head": functools.partial(_classical, _linear_head),
}
