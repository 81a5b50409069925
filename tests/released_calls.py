"""The paid calls that format 1 of the journal, in tests/data, holds unfinished.

Each runs the same under the release that wrote the journal and under every later one.
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from qmc_qiskit import IBMRuntime, QuantumClassifier

DATA = Path(__file__).parent / "data"
X, y = (part[::15] for part in load_iris(return_X_y=True))


def device(**options):
    return IBMRuntime("ibm_calm", timeout=0, **options)


def fit(features, **settings):
    clf = QuantumClassifier(backend=device(), shots=16, epochs=2, n_layers=2, **settings)
    return clf.fit(features, np.resize(y, len(features))).weights_


def with_an_outlier():
    features = load_iris().data[::4].copy()
    features[3, 1] = 999
    return features


def measure(name, backend, *, rows=X, confidence=None, **settings):
    clf = QuantumClassifier.load(DATA / f"format_1_{name}.qmc")
    return clf.set_params(backend=backend, **settings).measure(rows, confidence=confidence).values


CALLS = {
    "fit": lambda: fit(X, batch_size=5, loss="fidelity"),
    "fit with an outlier": lambda: fit(with_an_outlier(), observables="projector", random_state=3),
    "mitigated fit": lambda: fit(X, batch_size=5, mitigation="readout"),
    "predict": lambda: measure("ring", device(max_executions=400), shots=100),
    "mitigated predict": lambda: measure(
        "ring", device(layout=[3, 0, 2, 1]), shots=64, mitigation="readout"
    ),
    "sequential predict": lambda: measure(
        "ring", device(), rows=np.tile(X, (3, 1)), shots=2048, confidence=0.99
    ),
}
