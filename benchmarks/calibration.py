"""The expected calibration error on Digits under a device's noise, before and after `calibrate`.

Half of the rows train, a quarter calibrate, and the last quarter are scored.
"""

import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from qmc_qiskit import Device, QuantumClassifier

SEEDS, SHOTS, BINS = range(5), 1024, 10


def figures(clf, X, y):
    """The calibration error of the winning class's probability, and the accuracy."""
    result = clf.measure(X)
    confidence, right = result.probabilities.max(axis=1), result.labels == y
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(y), right.mean()


def run(observables, backend, seed):
    X, y = load_digits(return_X_y=True)
    X, rest, y, rest_y = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    known, new, known_y, new_y = train_test_split(
        rest, rest_y, test_size=0.5, stratify=rest_y, random_state=seed
    )
    clf = QuantumClassifier(observables=observables, backend="native", random_state=seed)
    clf.fit(X, y).set_params(backend=backend, shots=SHOTS)
    return *figures(clf, new, new_y), *figures(clf.calibrate(known, known_y), new, new_y)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*outside the training range")
    print("| Observables | Device | Error | Accuracy | Calibrated error | Calibrated accuracy |")
    print("| --- " * 6 + "|")
    for observables in ("pauli", "projector"):
        for name in ("fake_fez", "fake_manila"):
            means = np.mean([run(observables, Device(name), seed) for seed in SEEDS], axis=0)
            print(f"| {observables} | `{name}` | " + " | ".join(f"{m:.3f}" for m in means) + " |")
