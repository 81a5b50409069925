"""What members cost: python benchmarks/members.py

Each figure is the time of loss and gradient for M members, over M times that for one. The members
have 4 qubits and 2 layers, and 10 classes. The gradient is by weights and inputs, as in a fit.
"""

import time

import numpy as np
import pandas as pd

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.losses import CrossEntropy

MEMBERS = (1, 2, 4, 8, 24)
CASES = [("native", 32), ("native", 4096), ("aer", 32), ("aer", 2048)]
ROUNDS, SECONDS = 5, 0.02


def step_of(backend, n_rows, n_members):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(n_rows, 16)), np.arange(n_rows) % 10
    clf = QuantumClassifier(n_members=n_members, n_qubits=4, n_layers=2, encoding="linear")
    clf.set_params(backend="native", epochs=1, random_state=0).fit(X[:32], y[:32])
    evaluator = clf.fitted_model_.evaluator(clf.set_params(backend=backend).execution)
    request, shares = evaluator.request(gradient=True, inputs=True), np.full(n_rows, 1 / n_rows)
    arguments = clf.encode(X), y, shares, clf.weights_, CrossEntropy(1.0), request, rng
    return lambda: evaluator.differentiate(*arguments)


def seconds(step):
    """The processor time of one call, over all threads."""
    start, n_calls = time.process_time(), 0
    while (spent := time.process_time() - start) < SECONDS:
        step()
        n_calls += 1
    return spent / n_calls


table = {}
for backend, n_rows in CASES:
    steps = [step_of(backend, n_rows, n_members) for n_members in MEMBERS]
    rounds = ROUNDS if backend == "native" or n_rows < 100 else 2
    best = np.min([[seconds(step) for step in steps] for _ in range(rounds)], axis=0)
    ratios = {f"M = {m}": t / (m * best[0]) for m, t in zip(MEMBERS[1:], best[1:], strict=True)}
    table[backend, n_rows] = {"one, µs a row": 1e6 * best[0] / n_rows} | ratios
print(pd.DataFrame(table).T.round(2).to_string())
