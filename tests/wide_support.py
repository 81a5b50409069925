"""Brickwork models with local terms, for the tests of wide circuits."""

from qmc_qiskit import PauliSet, QuantumModel
from qmc_qiskit.circuits import reuploading_circuit


def z_strings(n_qubits, supports):
    return PauliSet(
        "".join("Z" if q in support else "I" for q in reversed(range(n_qubits)))
        for support in supports
    )


def brickwork(n_qubits, n_layers, supports=None, **settings):
    """By default it measures every Z and then every neighbouring ZZ."""
    local = [[q] for q in range(n_qubits)] + [[q, q + 1] for q in range(n_qubits - 1)]
    circuit = reuploading_circuit(n_qubits, n_layers, entanglement="brickwork")
    return QuantumModel(circuit, z_strings(n_qubits, supports or local), **settings)
