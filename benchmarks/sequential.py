"""Sequential measurement at confidence 0.99 against a fixed 4,096 shots, on held-out quarters.

Shots are ideal. The device columns take the rounds that a device would get, and price each round
as one job.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.backends import Work
from qmc_qiskit.model import Execution, sequential

CAP, CONFIDENCE, SEEDS, REPEATS = 4096, 0.99, 10, 20


def figures(clf, X):
    exact = clf.predict(X)
    inputs, model, rng = (
        clf.encode(X),
        clf.set_params(shots=CAP).fitted_model_,
        np.random.default_rng(0),
    )
    device, ideal = model.evaluator(Execution("fake_manila", CAP)), model.evaluator(clf.execution)
    rounds = sequential.rounds(device, len(X))
    for _ in range(REPEATS):
        result = clf.measure(X, confidence=CONFIDENCE)
        shots = sequential.measure(
            ideal, model.rule, inputs, clf.weights_, rounds, CONFIDENCE, rng
        )[1]
        starts = np.cumsum([0, *(work.request.shots for work in rounds[:-1])])
        spent = [
            w._replace(n_rows=int((shots > s).sum())) for w, s in zip(rounds, starts, strict=True)
        ]
        yield {
            "shots": result.total_shots.mean(),
            "agreement %": 100 * np.mean(result.labels == exact),
            "fixed agreement %": 100 * np.mean(clf.predict(X) == exact),
            "device rounds": len(rounds),
            "device shots": shots.mean(),
            "QPU s": device.estimate(spent).device_seconds,
            "worst QPU s": device.estimate(rounds).device_seconds,
            "fixed QPU s": device.estimate([Work(len(X), device.request())]).device_seconds,
        }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*outside the training range")
    rows = []
    for name, load in {"Iris": datasets.load_iris, "Wine": datasets.load_wine}.items():
        for kind in ("pauli", "projector"):
            for seed in range(SEEDS):
                X, y = load(return_X_y=True)
                X, held_out, y, _ = train_test_split(X, y, stratify=y, random_state=seed)
                clf = QuantumClassifier(observables=kind, backend="native", random_state=seed)
                clf.fit(X, y)
                rows += [{"table": name, "set": kind} | row for row in figures(clf, held_out)]
    print(pd.DataFrame(rows).groupby(["table", "set"]).mean().round(2).to_string())
