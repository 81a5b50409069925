"""How often an audit claims something: python benchmarks/audit_claims.py [--seeds 20]

Each seed draws a table of each kind, and audits it with the default folds. Labels of pure noise
should show no difference at all, a parity should show that entanglement matters for one layer, and
a linearly separable table should show no gain over the best classical model.
"""

import argparse
import time

import numpy as np
from sklearn.datasets import load_wine

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.audit import audit


def noise(rng):
    table = audit(QuantumClassifier(), rng.normal(size=(100, 4)), rng.integers(2, size=100)).table
    return ((table["difference_low"] > 0) | (table["difference_high"] < 0)).any()


def parity(rng):
    bits = rng.integers(2, size=(120, 4))
    X, y = bits + rng.normal(0, 0.05, bits.shape), bits.sum(axis=1) % 2
    clf = QuantumClassifier(observables="projector", n_layers=1, angle_range=(0, np.pi))
    verdict = audit(clf, X, y).verdict
    return any(line.startswith("Entanglement matters") for line in verdict)


def separable(rng):
    X = rng.normal(size=(120, 4))
    verdict = audit(QuantumClassifier(), X, X @ rng.normal(size=4) > 0).verdict
    return any(line.startswith("No gain from the circuit") for line in verdict)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for noise; the others get a quarter")
    n_seeds, start = parser.parse_args().seeds, time.perf_counter()
    audit(QuantumClassifier(), *load_wine(return_X_y=True))
    print(f"Wine: {time.perf_counter() - start:.0f} seconds", flush=True)
    claims = {"any difference": noise, "entanglement matters": parity, "no gain": separable}
    for claim, trial in claims.items():
        seeds = range(n_seeds if trial is noise else n_seeds // 4)
        count = sum(trial(np.random.default_rng(seed)) for seed in seeds)
        print(f"{trial.__name__}: {claim} in {count} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    main()
