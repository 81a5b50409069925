import pytest

from qmc_qiskit import (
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
