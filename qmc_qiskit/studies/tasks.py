"""What a cell does. A task turns settings, data and a seed into rows of figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from qmc_qiskit import checks
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.diagnostics import neural_collapse, plateau_scan
from qmc_qiskit.encoding import Scaling
from qmc_qiskit.losses import resolve_loss
from qmc_qiskit.shots import shot_curves
from qmc_qiskit.studies.data import Data, baseline_f1
from qmc_qiskit.studies.grid import Settings

Figures = dict[str, Any]


def _scores(clf: QuantumClassifier, data: Data, prefix: str) -> Figures:
    result = clf.measure(data.X)
    loss = resolve_loss(clf.loss, clf.temperature, clf.penalty)
    return {
        f"{prefix}_f1": f1_score(data.y, result.labels, average="macro"),
        f"{prefix}_accuracy": np.mean(result.labels == data.y),
        f"{prefix}_loss": loss(result.values, np.searchsorted(clf.classes_, data.y))[0].mean(),
    }


def _exactly(clf: QuantumClassifier) -> QuantumClassifier:
    if clf.fitted_model_.evaluator(clf.execution).shots:
        clf.set_params(backend="native", shots=None, mitigation=None)
    return clf


def _collapse(clf: QuantumClassifier, train: Data, test: Data) -> Figures:
    collapse = neural_collapse(_exactly(clf).states(train.X), train.y)
    return {"intra": collapse.intra, "inter": collapse.inter, "welch_gap": collapse.welch_gap}


MEASURES: dict[str, Callable[[QuantumClassifier, Data, Data], Figures]] = {
    "baseline": lambda _, train, test: {"baseline_f1": baseline_f1(train, test)},
    "collapse": _collapse,
    "exact": lambda clf, _, test: _scores(_exactly(clf), test, "exact_test"),
}


def _fitted(settings: Settings, data: Data, seed: int) -> tuple[QuantumClassifier, Data, Data]:
    train, test = data.split(settings.data.test_size, seed)
    clf = data.classifier(settings.model.parameters() | {"random_state": seed}).fit(*train)
    return clf, train, test


def _curves(settings: Settings, data: Data, seed: int) -> list[Figures]:
    """Shot curves on the test rows, on the training backend and then on `device`."""
    clf, _, test = _fitted(settings, data, seed)
    rows = []
    for noise, backend in {"ideal": clf.backend, "device noise": settings.device}.items():
        if backend is not None:
            table = shot_curves(clf.set_params(backend=backend), *test, seed=seed)
            table = table[["total_shots", "agreement", "accuracy", "macro_f1"]]
            rows += [{"noise": noise} | row for row in table.to_dict("records")]
    return rows


def _train(settings: Settings, data: Data, seed: int) -> list[Figures]:
    clf, train, test = _fitted(settings, data, seed)
    figures = _scores(clf, train, "train") | _scores(clf, test, "test")
    figures["total_shots"] = int(clf.history_["total_shots"].iloc[-1])
    for name in settings.measure:
        figures |= MEASURES[name](clf, train, test)
    return [figures]


def _plateau(settings: Settings, data: Data, seed: int) -> list[Figures]:
    clf, X = QuantumClassifier(**settings.model.parameters()), np.asarray(data.X, dtype=float)
    table = plateau_scan(
        Scaling.fit(X, clf.angle_range, clf.feature_range, standardise=False)(X),
        np.unique(data.y, return_inverse=True)[1],
        resolve_loss(clf.loss, clf.temperature, clf.penalty),
        n_layers=[clf.n_layers],
        n_qubits=[clf.n_qubits or X.shape[1]],
        entanglement=clf.entanglement,
        backend=clf.backend,
        seed=seed,
        **settings.plateau.model_dump(),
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


def check_task(settings: Settings) -> None:
    """Refuse what the task would ignore, since the table would still be labelled with it."""
    task = checks.choice("task", settings.task, TASKS)
    for name in settings.measure:
        checks.choice("measure", name, MEASURES)
    owners = {"measure": "train", "device": "curves", "plateau": "plateau"}
    unused = [
        key for key in settings.model_dump(exclude_defaults=True) if owners.get(key, task) != task
    ]
    if task == "plateau":
        unused += sorted(set(settings.model.model_dump(exclude_none=True)) - _PLATEAU_KEYS)
    if unused:
        raise ValueError(f"The task {task!r} does not use {', '.join(unused)}.")


TASKS: dict[str, Callable[[Settings, Data, int], list[Figures]]] = {
    "train": _train,
    "curves": _curves,
    "plateau": _plateau,
}
