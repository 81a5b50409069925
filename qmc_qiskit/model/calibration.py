"""The offsets and temperature under which measured values best explain their labels."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from qmc_qiskit.checks import Array
from qmc_qiskit.model.decision import DecisionRule

# The prior's standard deviation for an offset over the temperature. It steadies small classes.
OFFSET_PRIOR = 2.0
# Values that say nothing about the labels would otherwise take an infinite temperature.
LEAST_SHARPNESS = 1e-3


def calibrated_rule(values: Array, y: Array, noise: str | None = None) -> DecisionRule:
    """Maximise the likelihood of the (N,) class indices `y` given the (N, K) `values`.

    As in Platt's scaling, the targets allow for one wrong label among the rows. Without that, rows
    that are all labelled rightly would drive the temperature to zero.
    """
    n_rows, n_classes = values.shape
    doubt = 1 / (n_rows + 2)
    targets = np.full(values.shape, doubt / (n_classes - 1))
    targets[np.arange(n_rows), y] = 1 - doubt
    centred = values - values.mean(axis=1, keepdims=True)
    scale = centred.std() or 1.0

    def objective(point: Array) -> tuple[float, Array]:
        sharpness, shifts = point[0], point[1:]
        logs = log_softmax(sharpness * centred / scale + shifts, axis=1)
        excess = np.exp(logs) - targets
        loss = shifts @ shifts / (2 * OFFSET_PRIOR**2) - (targets * logs).sum()
        by_shift = excess.sum(axis=0) + shifts / OFFSET_PRIOR**2
        return loss, np.append((excess * centred).sum() / scale, by_shift)

    start, bounds = np.eye(n_classes + 1)[0], [(LEAST_SHARPNESS, None), *[(None, None)] * n_classes]
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    temperature = float(scale / best[0])
    return DecisionRule(temperature, tuple((best[1:] * temperature).tolist()), noise)
