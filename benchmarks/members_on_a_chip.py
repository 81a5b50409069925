"""24 members beside 24 copies of one circuit, on MNIST under the noise of fake_fez.

    python benchmarks/members_on_a_chip.py mnist.npz

The file holds `mnist:train` and `mnist:test`, whose rows are 784 pixels and then the label. The
members' settings are chosen on held-out training rows. Seconds are estimates: nothing ran on
hardware.
"""

import argparse
import itertools
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from qmc_qiskit import Device, QuantumClassifier

SEEDS, REGIONS, EXECUTIONS, NOISE_SCALES = 3, 24, (1, 8), (1, 2)
ONE_CIRCUIT = {"encoding": "linear", "n_layers": 5, "input_scale": 1.0, "learning_rate": 0.01}
MEMBERS = {"n_members": REGIONS, "epochs": 30}
CANDIDATES = [
    {"observables": "pauli", "temperature": 0.25, "input_scale": 2.0},
    *(
        {"observables": "trained", "temperature": temperature, "input_scale": scale}
        for temperature, scale in itertools.product((0.5, 1.0, 2.0), (2.0, 3.0))
    ),
]


def fitted(settings, X, y, seed):
    return QuantumClassifier(backend="native", random_state=seed, **settings).fit(X, y)


def on_chip(clf, executions, noise_scale=1):
    copies = REGIONS // clf.n_members
    device = Device("fake_fez", copies=copies, noise_scale=noise_scale)
    return clf.set_params(backend=device, shots=executions * copies)


def chosen(X, y):
    """The members that do best at each number of executions."""
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    scores = []
    for candidate in CANDIDATES:
        clf = fitted(MEMBERS | candidate, X, y, 0)
        scores.append([on_chip(clf, n).score(X_held, y_held) for n in EXECUTIONS])
        print(candidate, "held out:", scores[-1], flush=True)
    best = zip(EXECUTIONS, np.argmax(scores, axis=0), strict=True)
    return {f"members for {n}": MEMBERS | CANDIDATES[index] for n, index in best}


def figures(clf, X, y):
    found = {"exact": clf.score(X, y)}
    start = time.process_time()
    on_chip(clf, 1).estimate(X[:1])
    found["placing, CPU s"] = time.process_time() - start
    for scale, executions in itertools.product(NOISE_SCALES, EXECUTIONS):
        found[f"{executions} at noise {scale}"] = on_chip(clf, executions, scale).score(X, y)
    for executions in EXECUTIONS:
        cost = on_chip(clf, executions, NOISE_SCALES[-1]).estimate(X)
        found[f"{executions}: jobs"] = cost.jobs
        found[f"{executions}: QPU s"] = cost.device_seconds
        found[f"{executions}: most s"] = cost.most_seconds
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    tables = np.load(parser.parse_args().file)
    train, test = (
        (tables[f"mnist:{p}"][:, :-1], tables[f"mnist:{p}"][:, -1]) for p in ("train", "test")
    )
    models = chosen(*train) | {"copies": ONE_CIRCUIT}
    rows = []
    for (name, settings), seed in itertools.product(models.items(), range(SEEDS)):
        rows.append({"model": name} | figures(fitted(settings, *train, seed), *test))
        print(rows[-1], flush=True)
    print(models)
    print(pd.DataFrame(rows).groupby("model").agg(["mean", "min"]).T.round(4).to_string())


if __name__ == "__main__":
    # Pixels at the border are nearly always 0 in training.
    warnings.filterwarnings("ignore", "(?s).*outside the training range")
    main()
