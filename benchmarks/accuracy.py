"""Cross-validated accuracy with every default, and what shots and noise take from it on Iris.

`--entanglement funnel ring` compares those instead, exactly and without the SVC.
"""

import argparse
import functools
import itertools
import warnings

import pandas as pd
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier

KINDS = ("pauli", "projector")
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


def folds(X, y, seeds):
    for seed in range(seeds):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            yield seed, (X[train], y[train]), (X[test], y[test])


def default_scores(name, seed, train, test):
    yield name, "SVC", make_pipeline(StandardScaler(), SVC()).fit(*train).score(*test)
    for kind in KINDS:
        clf = QuantumClassifier(observables=kind, backend="native", random_state=seed)
        yield name, kind, clf.fit(*train).score(*test)
        for label, settings in SAMPLED.items() if name == "Iris" else ():
            yield f"Iris, {label}", kind, clf.set_params(**settings).score(*test)


def entanglement_scores(entanglements, name, seed, train, test):
    for kind, entanglement in itertools.product(KINDS, entanglements):
        clf = QuantumClassifier(
            observables=kind, entanglement=entanglement, backend="native", random_state=seed
        )
        yield name, f"{kind}, {entanglement}", clf.fit(*train).score(*test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entanglement", nargs="+", choices=["funnel", "ring", "chain"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    scores = default_scores
    if options.entanglement:
        scores = functools.partial(entanglement_scores, options.entanglement)
    warnings.filterwarnings("ignore", ".*outside the training range")
    rows = [
        row
        for name, (X, y) in TABLES.items()
        for fold in folds(X, y, options.seeds)
        for row in scores(name, *fold)
    ]
    table = pd.DataFrame(rows, columns=["table", "model", "accuracy"])
    means = table.pivot_table("accuracy", "table", "model", sort=False)
    means.loc["Mean of the tables"] = means.loc[list(TABLES)].mean()
    print(means.round(4).to_string())
