"""Cross-validated accuracy with every default, and what shots and noise take from it on Iris."""

import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier

SEEDS = 3
TABLES = {
    "Iris": datasets.load_iris(return_X_y=True),
    "Wine": datasets.load_wine(return_X_y=True),
    "Digits": datasets.load_digits(return_X_y=True),
    "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "Moons": datasets.make_moons(300, noise=0.2, random_state=0),
    "Circles": datasets.make_circles(300, noise=0.1, factor=0.5, random_state=0),
    "Clusters, 6": datasets.make_classification(
        400, 6, n_informative=4, n_classes=3, random_state=0
    ),
    "Clusters, 30": datasets.make_classification(
        500, 30, n_informative=10, n_classes=4, random_state=0
    ),
    "Shells, 4": datasets.make_gaussian_quantiles(n_samples=400, n_features=4, random_state=0),
    "Shells, 10": datasets.make_gaussian_quantiles(
        n_samples=500, n_features=10, n_classes=2, random_state=0
    ),
}
SAMPLED = {
    "1,024 shots": {"backend": "aer", "shots": 1024},
    "fake_manila": {"backend": "fake_manila"},
}


def scores(name, X, y):
    for seed in range(SEEDS):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            svc = make_pipeline(StandardScaler(), SVC()).fit(X[train], y[train])
            yield name, "SVC", svc.score(X[test], y[test])
            for kind in ("pauli", "projector"):
                clf = QuantumClassifier(observables=kind, backend="native", random_state=seed)
                yield name, kind, clf.fit(X[train], y[train]).score(X[test], y[test])
                for label, settings in SAMPLED.items() if name == "Iris" else ():
                    yield f"Iris, {label}", kind, clf.set_params(**settings).score(X[test], y[test])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*outside the training range")
    rows = [row for name, (X, y) in TABLES.items() for row in scores(name, X, y)]
    table = pd.DataFrame(rows, columns=["table", "model", "accuracy"])
    print(np.round(table.pivot_table("accuracy", "table", "model", sort=False), 3))
