"""Digits on 64 qubits, one per pixel, with no trained map in front, beside logistic regression."""

import time
import warnings

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from qmc_qiskit import Device, QuantumClassifier

SEEDS = range(5)


def figures(seed):
    X, y = load_digits(return_X_y=True)
    X, new, y, new_y = train_test_split(X, y, stratify=y, random_state=seed)
    clf = QuantumClassifier(
        entanglement="brickwork",
        observables="trained",
        n_layers=2,
        epochs=30,
        backend="native",
        random_state=seed,
    )
    start = time.perf_counter()
    clf.fit(X, y)
    return {
        "seconds to fit": time.perf_counter() - start,
        "exact": clf.score(new, new_y),
        "64 ideal shots": clf.set_params(shots=64).score(new, new_y),
        "fake_fez, no shot noise": clf.set_params(
            backend=Device("fake_fez", exact=True), shots=None
        ).score(new, new_y),
        "logistic regression": LogisticRegression(max_iter=1000)
        .fit(X / 16, y)
        .score(new / 16, new_y),
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*outside the training range")
    print(pd.DataFrame(map(figures, SEEDS)).agg(["mean", "min"]).T.round(3).to_string())
