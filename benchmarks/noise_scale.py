"""How well `compare` finds a hidden noise scale, at 150 rows and 2,048 shots (docs/comparing.md)."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_iris

from qmc_qiskit import Device, QuantumClassifier
from qmc_qiskit.shots import compare

RUNS, SHOTS = 40, 2048
# A coherent error: each trained rotation overshoots by so many radians.
OVERSHOOT = 0.02
CASES = [
    ("fake_manila", "pauli", None),
    ("fake_fez", "pauli", None),
    ("fake_fez", "projector", None),
    ("fake_fez", "trained", None),
    ("fake_fez", "pauli", "readout"),
]


def trial(clf, X, device, scale, seed):
    """The relative error, whether the interval covers, and the two verdicts on the residuals."""
    clf.set_params(backend=Device(device, noise_scale=scale), random_state=seed)
    run = clf.measure(X)
    found = compare(clf, X, run)
    low, high = found.noise_scale_interval
    figures = [abs(found.noise_scale / scale - 1), low <= scale <= high, found.beyond_shot_noise]
    if seed % 4:
        return [*figures, np.nan]
    turned = clf.model_.on(clf.backend, shots=SHOTS, mitigation=clf.mitigation, seed=seed)
    values = turned.expectations(clf.encode(X), clf.weights_ + OVERSHOOT)
    return [*figures, compare(clf, X, replace(run, values=values)).beyond_shot_noise]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    X, y = load_iris(return_X_y=True)
    for index, (device, observables, mitigation) in enumerate(CASES):
        clf = QuantumClassifier(observables=observables, backend="native", random_state=0).fit(X, y)
        clf.set_params(shots=SHOTS, mitigation=mitigation)
        scales = enumerate(np.linspace(1.5, 4, RUNS).tolist(), index * RUNS)
        errors, *shares = np.array([trial(clf, X, device, s, seed) for seed, s in scales]).T
        cells = [f"{share:.0%}" for share in np.nanmean([errors <= 0.1, *shares], axis=1)]
        row = [f"`{device}`", observables, mitigation or "none", f"{errors.max():.1%}", *cells]
        print(f"| {' | '.join(row)} |", flush=True)
