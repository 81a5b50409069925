"""How far the mean shift gradient of the cross entropy lies from the exact one, by shots."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from qmc_qiskit import CrossEntropy, QuantumClassifier

REPEATS = 4000


def relative_bias(clf, X, y, temperature, shots, rng):
    """Shifted circuits are unbiased and independent of the unshifted one, so all of the bias is
    in the loss's derivative at the sampled values. It is pulled back through the exact circuit."""
    loss, inputs = CrossEntropy(temperature), clf.encode(X)
    values, pull_back = clf.model_.vjp(inputs, clf.weights_, inputs=False)
    sampled = clf.model_.on("native", shots=shots, seed=rng)
    noisy = sampled.expectations(np.tile(inputs, (REPEATS, 1)), clf.weights_)
    mean = loss(noisy, np.tile(y, REPEATS))[1].reshape(REPEATS, *values.shape).mean(axis=0)
    exact = pull_back(loss(values, y)[1])[0]
    return np.linalg.norm(pull_back(mean)[0] - exact) / np.linalg.norm(exact)


if __name__ == "__main__":
    (X, y), rng, rows = load_iris(return_X_y=True), np.random.default_rng(0), []
    for seed in range(3):
        clf = QuantumClassifier(
            entanglement="ring", backend="native", epochs=3, random_state=seed
        ).fit(X, y)
        for temperature in (1, 0.1, 0.01):
            for shots in (4, 16, 64, 256, 1024):
                bias = relative_bias(clf, X[::3], y[::3], temperature, shots, rng)
                rows.append({"temperature": temperature, "shots": shots, "bias": bias})
    print(pd.DataFrame(rows).pivot_table("bias", "temperature", "shots").round(3))
