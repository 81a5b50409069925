"""The default model and `QuantumClassifierCV` beside a plain and a tuned `SVC`.

The file is an .npz of tables named `family:setting`. In each, the last column is the label, the
first four fifths of the rows train, and the rest are scored. Nested shells are added to them.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_gaussian_quantiles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier, QuantumClassifierCV

# The tuned SVC searches this grid over five folds, on the features as they are.
SVC_GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1]}
SHELLS = {
    f"shells, {n_features} features:{seed}": np.column_stack(
        make_gaussian_quantiles(
            n_samples=500, n_features=n_features, n_classes=n_classes, random_state=seed
        )
    )
    for n_features, n_classes in ((4, 3), (10, 2))
    for seed in range(3)
}


def split(table):
    parts = np.split(table, [len(table) * 4 // 5])
    return [(part[:, :-1], part[:, -1].astype(int)) for part in parts]


def scores(table, names):
    warnings.filterwarnings("ignore", ".*outside the training range")
    train, test = split(table)
    models = {
        "defaults": QuantumClassifier(backend="native", random_state=0),
        "search": QuantumClassifierCV(random_state=0, verbose=False),
        "SVC": make_pipeline(StandardScaler(), SVC()),
        "tuned SVC": GridSearchCV(SVC(), SVC_GRID),
    }
    return {name: models[name].fit(*train).score(*test) for name in names or models}


def seconds(model, table):
    start = time.process_time()
    model.fit(*split(table)[0])
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--models", nargs="+", help="Score only these columns.")
    parser.add_argument("--time", nargs="+", metavar="TABLE", help="Time these tables instead.")
    options = parser.parse_args()
    given = dict(np.load(options.path))
    if options.time:
        for name in options.time:
            search = seconds(QuantumClassifierCV(random_state=0, verbose=False), given[name])
            single = seconds(QuantumClassifier(backend="native", random_state=0), given[name])
            print(f"{name}: search {search:.1f} s of processor time, a default fit {single:.1f} s")
    else:
        tables = given | SHELLS
        rows = Parallel(options.jobs)(delayed(scores)(t, options.models) for t in tables.values())
        by_table = pd.DataFrame(rows, list(tables))
        means = by_table.groupby(lambda name: name.split(":")[0], sort=False).mean()
        means.loc["mean of the file's tables"] = by_table.loc[list(given)].mean()
        print(means.round(4).to_string())
