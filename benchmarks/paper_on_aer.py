"""Repeats one full-size cell of each paper study on `"aer"`, beside the stored native result.

The trained cells use the smoothest losses, since a long fit amplifies rounding and two correct
runs can part ways.
"""

from pathlib import Path

import joblib
import pandas as pd

from qmc_qiskit.config.data import load_data
from qmc_qiskit.studies.grid import cells, read_study
from qmc_qiskit.studies.tasks import TASKS

ROOT = Path(__file__).parents[1]
CELLS = {
    "figure_06": ({"temperature": 1.0}, ["train_loss", "test_f1"]),
    "figure_10": ({"model": "PauliF", "imbalance": 1.0}, ["train_loss", "test_f1", "inter"]),
    "figure_07": ({"observables": "Paulis", "n_layers": 1}, ["loss_variance"]),
    "figure_08": ({"model": "ProjF", "n_layers": 3}, ["train_loss", "test_f1", "inter"]),
    "figure_09": ({"model": "PauliF", "n_qubits": 2}, ["train_loss", "test_f1", "inter"]),
    "figure_11": ({"model": "ProjF", "n_layers": 2}, ["train_loss", "test_f1"]),
}


def on_aer(name, labels):
    path = ROOT / "configs" / "paper" / f"{name}.toml"
    settings = next(
        c for c in cells(read_study(path, quick=False), path) if c.labels == labels
    ).config
    model = settings.model.model_copy(update={"backend": "aer"})
    settings = settings.model_copy(update={"model": model})
    return TASKS[settings.task](settings, load_data(settings.data), 0)[0]


if __name__ == "__main__":
    runs = joblib.Parallel(-1)(
        joblib.delayed(on_aer)(k, labels) for k, (labels, _) in CELLS.items()
    )
    rows = []
    for (name, (labels, columns)), aer in zip(CELLS.items(), runs, strict=True):
        table = pd.read_csv(ROOT / "docs" / "results" / f"{name}.csv")
        native = table[(table[list(labels)] == pd.Series(labels)).all(axis=1)].iloc[0]
        rows += [(name, labels, column, native[column], aer[column]) for column in columns]
    print(pd.DataFrame(rows, columns=["study", "cell", "figure", "native", "aer"]).to_string())
