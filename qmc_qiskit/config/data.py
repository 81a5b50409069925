"""From a `[data]` section to rows, their split, and a classifier that suits them."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets as bundled
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import checks, datasets
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits.loading import refuse_zero_rows
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.config.schema import DataConfig
from qmc_qiskit.datasets.labels import refuse_lookalikes
from qmc_qiskit.datasets.tables import read_table, training_rows
from qmc_qiskit.training.splitting import held_out_counts, held_out_mask

# The baseline's time grows with the square of the rows.
MAX_BASELINE_ROWS = 10_000


class Data(NamedTuple):
    """A data frame or an array of features, or images of shape (N, size, size), with labels."""

    X: Any
    y: Array

    def split(self, test_size: float, seed: int) -> tuple["Data", "Data"]:
        """Training and test rows, class by class. Every class keeps a row to train on."""
        rng = np.random.default_rng(seed)
        counts = held_out_counts(self.y, test_size, lambda exact: np.floor(exact + 0.5))
        held = held_out_mask(self.y, counts, lambda rows, count: rng.permutation(rows)[:count])
        return Data(self.X[~held], self.y[~held]), Data(self.X[held], self.y[held])

    def classifier(self, parameters: dict[str, Any]) -> QuantumClassifier:
        if self.X.ndim == 3:
            from qmc_qiskit.interop import ImageClassifier

            return ImageClassifier(**parameters)
        return QuantumClassifier(**parameters)

    def check_for(self, clf: QuantumClassifier) -> None:
        """Refuse a row before a split gives it another number, or holds it out of a paid fit."""
        if clf.encoding == "amplitude" and self.X.ndim == 2:
            refuse_zero_rows(np.asarray(self.X))


def baseline_f1(train: Data, test: Data) -> float:
    """The held-out macro F1 of a standardised `SVC` with its defaults."""
    X, X_test = (np.reshape(np.asarray(part.X), (len(part.y), -1)) for part in (train, test))
    rows = np.random.default_rng(0).permutation(len(X))[:MAX_BASELINE_ROWS]
    model = make_pipeline(StandardScaler(), SVC()).fit(X[rows], train.y[rows])
    return float(f1_score(test.y, model.predict(X_test), average="macro"))


def _bundled(load: Callable[..., Any]) -> Callable[[], tuple[Any, Array]]:
    def named() -> tuple[Any, Array]:
        bunch = load(as_frame=True)
        return bunch.data, np.asarray(bunch.target_names)[bunch.target]

    return named


NAMED_DATA: dict[str, Callable[..., tuple[Any, Array]]] = {
    "iris": _bundled(bundled.load_iris),
    "wine": _bundled(bundled.load_wine),
    "digits": _bundled(bundled.load_digits),
    "blobs2": datasets.blobs2,
    "blobs8": datasets.blobs8,
    "tetrominoes": datasets.tetrominoes,
    "solar_cells": datasets.solar_cells,
}


def load_data(config: DataConfig) -> Data:
    options = config.model_dump(exclude_none=True, exclude={"name", "test_size"})
    if (config.name is None) == (config.path is None):
        raise ValueError("data needs either a name or a path.")
    read: Callable[..., Any]
    if config.path is None:
        read = NAMED_DATA[checks.choice("data.name", config.name, NAMED_DATA)]
    else:
        read = _folder if Path(config.path).is_dir() else _table
    if unused := [key for key in options if key not in inspect.signature(read).parameters]:
        raise ValueError(f"data.{unused[0]} does not apply to {config.name or config.path}.")
    return Data(*read(**options))


def _folder(
    path: str, size: int = datasets.images.IMAGE_SIZE, distinct_labels: bool = False
) -> tuple[Array, Array]:
    images, y = datasets.read_image_folder(path, size)
    if not distinct_labels:
        refuse_lookalikes(y, path)
    return images, y


def _table(
    path: str,
    target: str | None = None,
    ignore: Sequence[str] = (),
    keep_counter: Sequence[str] = (),
    distinct_labels: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    header: bool | None = None,
) -> tuple[Any, Array]:
    table = read_table(
        path,
        sep=sep,
        decimal=decimal,
        thousands=thousands,
        sheet=sheet,
        encoding=encoding,
        skip_rows=skip_rows,
        header=header,
    )
    return training_rows(
        table, target, ignore=ignore, keep_counter=keep_counter, distinct_labels=distinct_labels
    )
