"""The defaults, members and the search beside classical models, on real multiclass tables.

The file is an .npz with `NAME:train` and `NAME:test` for each table, and the label in the last
column. Each score goes to standard error as it comes, with the processor seconds of its fit.
"""

import argparse
import itertools
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier, QuantumClassifierCV

MEMBERS = {"n_members": 8, "observables": "trained"}


def quantum(**settings):
    return lambda seed, _: QuantumClassifier(backend="native", random_state=seed, **settings)


def tuned_svc(_, n_features):
    """Twelve pairs on three folds. The default `gamma` is 1 / n_features."""
    grid = {"C": [1, 10, 100], "gamma": np.array([0.1, 0.3, 1, 3]) / n_features}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid, cv=3))


MODELS = {
    "defaults": quantum(),
    "members": quantum(**MEMBERS),
    "unentangled": quantum(**MEMBERS, entanglement="none"),
    "search": lambda seed, _: QuantumClassifierCV(random_state=seed, verbose=False),
    "SVC": lambda *_: make_pipeline(StandardScaler(), SVC()),
    "tuned SVC": tuned_svc,
    "MLP": lambda seed, _: make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
    "forest": lambda seed, _: RandomForestClassifier(random_state=seed),
}
UNSEEDED = ("SVC", "tuned SVC")


def scores(arrays, models, seeds):
    tables = [name.removesuffix(":train") for name in arrays if name.endswith(":train")]
    for seed, name, table in itertools.product(seeds, models, tables):
        if name in UNSEEDED and seed != seeds[0]:
            continue
        train, test = arrays[f"{table}:train"], arrays[f"{table}:test"]
        model, start = MODELS[name](seed, train.shape[1] - 1), time.process_time()
        model.fit(train[:, :-1], train[:, -1])
        seconds = time.process_time() - start
        row = table, name, seed, model.score(test[:, :-1], test[:, -1]), seconds
        print(*row, getattr(model, "best_params_", ""), sep="\t", file=sys.stderr, flush=True)
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = scores(dict(np.load(options.path)), options.models, options.seeds)
    results = pd.DataFrame(rows, columns=["table", "model", "seed", "accuracy", "seconds"])
    means = results.pivot_table("accuracy", "table", "model", sort=False)
    means.loc["mean"] = means.mean()
    means.loc["seconds"] = results.pivot_table("seconds", "table", "model").sum()
    print(means.round(4).to_string())
