"""The calls that the first release left unfinished in the journal and checkpoints of tests/data.

Each runs the same under that release and under every later one.
"""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap
from sklearn.datasets import load_iris

from qmc_qiskit import IBMRuntime, ModelCircuit, PauliSet, Primitives, QuantumClassifier

DATA = Path(__file__).parent / "data"
X, y = (part[::15] for part in load_iris(return_X_y=True))
ROWS, LABELS = np.array([[0.1, 0.2], [1.4, 0.3], [0.2, 1.5], [1.3, 1.2]]), [0, 1, 1, 0]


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


def on_primitives(qubit_wise=True, epochs=2, **settings):
    backend = Primitives(estimator=StatevectorEstimator(), qubit_wise=qubit_wise)
    clf = QuantumClassifier(backend=backend, n_layers=1, epochs=epochs, checkpoint="c.qmc")
    return clf.set_params(random_state=0, **settings).fit(ROWS, LABELS)


def misread(name, **settings):
    """A classifier whose own circuit the first release read wrongly."""
    x, w, qc = ParameterVector("x", 2), ParameterVector("w", 2), QuantumCircuit(2)
    for qubit in range(2):
        qc.rx(x[qubit], qubit)
        qc.ry(w[qubit], qubit)
    qc.cx(0, 1)
    if name == "evolution":
        qc.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 1), [0])
    elif name == "layout":
        qc = transpile(qc, initial_layout=[1, 0], optimization_level=0)
    else:
        line = CouplingMap.from_line(3)
        qc = transpile(qc, coupling_map=line, initial_layout=[1, 0], optimization_level=0)
    labels = [label.rjust(qc.num_qubits, "I") for label in ("IZ", "ZI")]
    own = {"circuit": ModelCircuit(qc, inputs=x, weights=w), "observables": PauliSet(labels)}
    return QuantumClassifier(
        **{"backend": "native", "epochs": 2, "random_state": 0} | own | settings
    )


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
