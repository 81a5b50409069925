"""What a cell does. A task turns config, data and a seed into rows of figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from qmc_qiskit import checks
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.config.data import Data, baseline_f1
from qmc_qiskit.config.schema import described_backend
from qmc_qiskit.diagnostics import neural_collapse, plateau_scan
from qmc_qiskit.encoding import Scaling
from qmc_qiskit.losses import resolve_loss
from qmc_qiskit.shots import shot_curves
from qmc_qiskit.studies.grid import Cell, CellConfig

TableRow = dict[str, Any]


def _scores(clf: QuantumClassifier, data: Data, prefix: str) -> TableRow:
    result = clf.measure(data.X)
    loss = resolve_loss(clf.loss, clf.temperature_, clf.penalty)
    return {
        f"{prefix}_f1": f1_score(data.y, result.labels, average="macro"),
        f"{prefix}_accuracy": np.mean(result.labels == data.y),
        f"{prefix}_loss": loss(result.values, np.searchsorted(clf.classes_, data.y))[0].mean(),
    }


def _exactly(clf: QuantumClassifier) -> QuantumClassifier:
    if clf.fitted_model_.evaluator(clf.execution).shots:
        clf.set_params(backend="native", shots=None, mitigation=None)
    return clf


def _collapse(clf: QuantumClassifier, train: Data, test: Data) -> TableRow:
    collapse = neural_collapse(_exactly(clf).states(train.X), train.y)
    return {"intra": collapse.intra, "inter": collapse.inter, "welch_gap": collapse.welch_gap}


MEASURES: dict[str, Callable[[QuantumClassifier, Data, Data], TableRow]] = {
    "baseline": lambda _, train, test: {"baseline_f1": baseline_f1(train, test)},
    "collapse": _collapse,
    "exact": lambda clf, _, test: _scores(_exactly(clf), test, "exact_test"),
}


def _fitted(cell: Cell, data: Data) -> tuple[QuantumClassifier, Data, Data]:
    train, test = data.split(cell.config.data.test_size, cell.seed)
    clf = data.classifier(cell.parameters() | {"random_state": cell.seed})
    data.check_for(clf)
    return clf.fit(*train), train, test


def _curves(cell: Cell, data: Data) -> list[TableRow]:
    """Shot curves on the test rows, on the training backend and then on `device`."""
    clf, _, test = _fitted(cell, data)
    backends, rows = {"ideal": clf.backend}, []
    if cell.config.device is not None:
        backends["device noise"] = described_backend(cell.config.device, "device")
    options = cell.config.curves.model_dump(exclude_none=True)
    for noise, backend in backends.items():
        table = shot_curves(clf.set_params(backend=backend), *test, seed=cell.seed, **options)
        table = table.drop(columns=["model", "backend", "shots"])
        rows += [{"noise": noise} | row for row in table.to_dict("records")]
    return rows


def _train(cell: Cell, data: Data) -> list[TableRow]:
    clf, train, test = _fitted(cell, data)
    figures = _scores(clf, train, "train") | _scores(clf, test, "test")
    figures["total_shots"] = int(clf.history_["total_shots"].iloc[-1])
    for name in cell.config.measure:
        figures |= MEASURES[name](clf, train, test)
    return [figures]


def _plateau(cell: Cell, data: Data) -> list[TableRow]:
    settings, X = cell.settings(data), np.asarray(data.X, dtype=float)
    table = plateau_scan(
        Scaling.fit(X, settings["angle_range"], settings["feature_range"], standardise=False)(X),
        np.unique(data.y, return_inverse=True)[1],
        settings.loss(),
        n_layers=[settings["n_layers"]],
        n_qubits=[settings["n_qubits"] or X.shape[1]],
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
    unused = [
        key for key in config.model_dump(exclude_defaults=True) if owners.get(key, task) != task
    ]
    if task == "plateau":
        unused += sorted(set(config.model.model_dump(exclude_none=True)) - _PLATEAU_KEYS)
    if unused:
        raise ValueError(f"The task {task!r} does not use {', '.join(unused)}.")


TASKS: dict[str, Callable[[Cell, Data], list[TableRow]]] = {
    "train": _train,
    "curves": _curves,
    "plateau": _plateau,
}
