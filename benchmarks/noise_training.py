"""What training under a device's noise buys over training without it.

Every model is scored on held-out rows under the noise, exactly and at 64 shots. "warm" goes on from
the ideal fit under the noise for a quarter of the epochs, and "scratch" sees only the noise.
"""

import copy
import warnings

import joblib
import numpy as np
import pandas as pd
from qiskit.circuit.library import RXGate
from qiskit_aer import noise
from sklearn import datasets
from sklearn.model_selection import train_test_split

from qmc_qiskit import Device, Native, QuantumClassifier

SEEDS, EPOCHS, SHOTS, REPEATS = 5, 100, 64, 40
TABLES = {"Iris": datasets.load_iris, "Wine": datasets.load_wine}
OVER_ROTATION = 0.1


def noises():
    for scale in (1, 2, 4):
        yield f"fake_fez x {scale}", Device("fake_fez", exact=True, noise_scale=scale)
    model = noise.NoiseModel(["rz", "sx", "cx"])
    too_far = noise.coherent_unitary_error(RXGate(OVER_ROTATION).to_matrix())
    model.add_all_qubit_quantum_error(too_far, "sx")
    yield f"SX turns {OVER_ROTATION} too far", Native(noise_model=model)


def scores(table, seed):
    warnings.filterwarnings("ignore", ".*outside the training range")
    X, y = TABLES[table](return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    ideal = QuantumClassifier(
        entanglement="ring", backend="native", epochs=EPOCHS, random_state=seed
    ).fit(X, y)
    rows = []
    for name, backend in noises():
        warm, scratch, unchanged = (copy.deepcopy(ideal).set_params(backend=backend) for _ in "abc")
        warm.set_params(warm_start=True, epochs=EPOCHS // 4).fit(X, y)
        for training, clf in {
            "ideal": unchanged,
            "warm": warm,
            "scratch": scratch.fit(X, y),
        }.items():
            exact = clf.score(X_test, y_test)
            repeated = np.tile(X_test, (REPEATS, 1)), np.tile(y_test, REPEATS)
            sampled = clf.set_params(shots=SHOTS).score(*repeated)
            rows.append((name, training, table, seed, exact, sampled))
    return rows


if __name__ == "__main__":
    runs = joblib.Parallel(-1)(joblib.delayed(scores)(t, s) for t in TABLES for s in range(SEEDS))
    columns = ["noise", "training", "table", "seed", "exact", f"{SHOTS} shots"]
    table = pd.DataFrame([row for run in runs for row in run], columns=columns)
    print(table.pivot_table(columns[-2:], "noise", "training", sort=False).round(3).to_string())
