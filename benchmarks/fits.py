"""A whole 100-epoch fit on Iris at batch 32. Each entry returns a function that runs it."""

import numpy as np
from sklearn.datasets import load_iris

from qmc_qiskit import QuantumClassifier

EPOCHS, BATCH, RATE = 100, 32, 0.01
X, y = load_iris(return_X_y=True)


def native():
    settings = {"epochs": EPOCHS, "batch_size": BATCH, "learning_rate": RATE}
    return lambda: QuantumClassifier(backend="native", random_state=0, **settings).fit(X, y)


def pennylane():
    import jax
    import optax
    from contenders import jax_loss
    from workloads import Workload

    loss, adam = jax_loss(Workload(4, len(X))), optax.adam(RATE)
    angles = (X - X.min(axis=0)) / np.ptp(X, axis=0) * np.pi / 2

    @jax.jit
    def step(weights, state, rows, labels):
        updates, state = adam.update(jax.grad(loss)(weights, rows, labels), state)
        return optax.apply_updates(weights, updates), state

    def fit():
        rng = np.random.default_rng(0)
        weights = jax.numpy.asarray(rng.uniform(0, 2 * np.pi, 60))
        state = adam.init(weights)
        for _ in range(EPOCHS):
            for rows in np.split(rng.permutation(len(X)), range(BATCH, len(X), BATCH)):
                weights, state = step(weights, state, angles[rows], y[rows])
        return jax.block_until_ready(weights)

    return fit


FITS = {"native": native, "PennyLane jax.jit": pennylane}
