import numpy as np
import pytest

from qmc_qiskit import (
    PauliSet,
    QuantumClassifier,
    reuploading_circuit,
)


@pytest.mark.parametrize(
    ("n_qubits", "entanglement", "pairs"),
    [
        (1, "ring", []),
        (2, "ring", [(0, 1), (1, 0)]),
        (3, "chain", [(0, 1), (1, 2)]),
        (3, [[2, 0]], [(2, 0)]),
    ],
)
def test_entanglement(n_qubits, entanglement, pairs):
    gates = reuploading_circuit(n_qubits, 1, entanglement=entanglement).lowered.gates
    assert [gate.qubits for gate in gates if gate.name == "cx"] == pairs


def test_brickwork_layers_alternate():
    gates = reuploading_circuit(5, 3, entanglement="brickwork").lowered.gates
    even, odd = [(0, 1), (2, 3)], [(1, 2), (3, 4)]
    assert [gate.qubits for gate in gates if gate.name == "cx"] == even + odd + even


def test_a_brickwork_has_a_qubit_per_feature_and_survives_the_model_file(tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 9))
    labels = ["I" * (8 - q) + "Z" + "I" * q for q in (1, 4, 7)]
    fitted = QuantumClassifier(
        entanglement="brickwork", observables=PauliSet(labels), epochs=1
    ).fit(X, np.arange(20) % 3)
    fitted.save(tmp_path / "model.qmc")
    loaded = QuantumClassifier.load(tmp_path / "model.qmc")
    assert loaded.model_.circuit.n_qubits == loaded.model_.circuit.n_inputs == 9
    assert np.array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
