"""Sequential measurement, shot curves and plans."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn import datasets
from sklearn.model_selection import train_test_split

from qmc_qiskit import (
    ModelCircuit,
    PauliSet,
    ProjectorSet,
    QuantumClassifier,
    QuantumModel,
)
from qmc_qiskit.model import DecisionRule, sequential
from qmc_qiskit.model.quantum_model import evaluator_of

TRIALS = 3000


def turned(scored):
    """Each qubit is turned by its own input; for three strings on one qubit, about two axes."""
    x, qc = ParameterVector("x", 3), QuantumCircuit(scored.n_qubits)
    if scored.n_qubits == 1:
        qc.ry(x[0], 0)
        qc.rz(x[1] + x[2], 0)
    else:
        for q in range(3):
            qc.ry(x[q], q % scored.n_qubits)
    return QuantumModel(
        ModelCircuit(qc, inputs=x, weights=[]), scored, backend="native", shots=4096
    )


KINDS = {
    "projectors": (ProjectorSet(4), [np.pi / 2, np.pi / 2, 0]),
    "commuting": (PauliSet.commuting(3, 3), [1.2, 1.2, 1.2]),
    "non-commuting": (PauliSet.xyz(1, 1), [np.arccos(3**-0.5), np.pi / 4, 0]),
}


@pytest.mark.parametrize("confidence", [0.8, 0.99])
@pytest.mark.parametrize("offset", [0, 0.01, 0.04], ids=["tie", "very close", "close"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_confidence_holds(kind, offset, confidence):
    scored, tie = KINDS[kind]
    model, row = turned(scored), np.array([tie]) - [offset, offset / 2, 0]
    exact = model.on("native").expectations(row, [])[0]
    assert (np.ptp(exact) < 1e-12) == (offset == 0)
    evaluator = evaluator_of(model)
    rounds, rng = sequential.rounds(evaluator, TRIALS), np.random.default_rng(0)
    X = np.repeat(row, TRIALS, axis=0)
    result, shots, decided = sequential.measure(
        evaluator, DecisionRule(1), X, np.empty(0), rounds, confidence, rng
    )
    wrong = decided & ((result.values.argmax(axis=1) != exact.argmax()) | (offset == 0))
    assert wrong.mean() <= 1 - confidence
    assert (shots[~decided] == 4096 * len(evaluator.bases)).all()


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize("observables", ["pauli", "projector"])
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
def test_sequential_measurement_saves_shots(load, observables):
    X, y = load(return_X_y=True)
    figures = []
    for seed in range(5):
        train, test, labels, _ = train_test_split(X, y, stratify=y, random_state=seed)
        clf = QuantumClassifier(observables=observables, backend="native", random_state=seed)
        test = np.tile(test, (10, 1))
        exact = clf.fit(train, labels).predict(test)
        fixed, result = clf.set_params(shots=4096).predict(test), clf.measure(test, confidence=0.99)
        lost = np.mean(fixed == exact) - np.mean(result.labels == exact)
        figures.append([result.total_shots.mean(), lost, np.median(result.total_shots)])
    assert (np.mean(figures, axis=0) <= [4096 / 8, 0.005, 256]).all()


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
@pytest.mark.parametrize("observables", ["pauli", "projector", "noncommuting"])
def test_sequential_on_other_backends(iris, trained, observables, backend):
    X, clf = iris[0][::50], trained(observables, backend=backend, shots=4096)
    result = clf.measure(X, confidence=0.95, counts=True)
    assert (result.labels.tolist(), result.decided.all()) == ([0, 1, 2], True)
    assert sum(sum(basis[0].values()) for basis in result.counts) == result.total_shots[0]


@pytest.mark.parametrize("n_rows", [1, 10, 40, 150, 3000])
def test_rounds_on_a_device_keep_the_worst_case_near_one_job(iris, trained, n_rows):
    clf, X = trained(backend="fake_manila", shots=4096), np.resize(iris[0], (n_rows, 4))
    worst, fixed = clf.estimate(X, confidence=0.99), clf.estimate(X)
    assert worst.executions == fixed.executions
    assert worst.device_seconds <= 1.25 * fixed.device_seconds


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "needs shots"), ({"shots": 64, "mitigation": "readout"}, "refuses")],
)
def test_sequential_refusals(iris, trained, settings, message):
    with pytest.raises(ValueError, match=message):
        trained(**settings).measure(iris[0], confidence=0.99)
