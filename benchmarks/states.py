"""What it costs to load a row of amplitudes: python benchmarks/states.py [--qubits 16]

The same ansatz runs from |0...0>, and from given real or complex rows that are not normalised.
`predict` is that of a classifier, with all its checks of the rows.
"""

import argparse
import time

import numpy as np

from qmc_qiskit import CrossEntropy, QuantumClassifier, QuantumModel

ROUNDS = 7


def least_times(functions):
    """The functions take turns, so that other work on the machine disturbs them alike."""
    times = np.empty((ROUNDS, len(functions)))
    for turn, at in np.ndindex(times.shape):
        start = time.perf_counter()
        functions[at]()
        times[turn, at] = time.perf_counter() - start
    return times.min(axis=0)


def row_of_the_table(backend, name, X):
    y = np.arange(len(X)) % 3
    clf = QuantumClassifier(encoding="amplitude", backend="native", epochs=1, random_state=0)
    model, weights = clf.fit(X, y).set_params(backend=backend).model_, clf.weights_
    bare, nothing = (
        QuantumModel(model.circuit.ansatz, model.observables, backend=backend),
        X[:, :0].real,
    )
    calls = [
        lambda: bare.expectations(nothing, weights),
        lambda: model.expectations(X, weights),
        lambda: clf.predict(X),
        lambda: bare.loss_and_gradient(nothing, y, weights, CrossEntropy()),
        lambda: model.loss_and_gradient(X, y, weights, CrossEntropy()),
    ]
    plain, values, predict, plain_step, step = 1e3 * least_times(calls) / len(X)
    figures = plain, values / plain, predict / plain, plain_step, step / plain_step
    return f"| {backend} | {name} | " + " | ".join(f"{one:.2f}" for one in figures) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", type=int, default=16)
    parser.add_argument("--rows", type=int, default=16)
    arguments = parser.parse_args()
    real, imaginary = np.random.default_rng(0).normal(size=(2, arguments.rows, 2**arguments.qubits))
    print(
        "| Backend | Rows | Values, ms a row | Loaded | `predict` | Gradient, ms a row | Loaded |"
    )
    print("| --- " * 7 + "|")
    for backend in ("native", "aer"):
        for name, X in (("real", real), ("complex", real + 1j * imaginary)):
            print(row_of_the_table(backend, name, X), flush=True)


if __name__ == "__main__":
    main()
