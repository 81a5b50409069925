"""Readout mitigation, the same for Pauli strings and projectors.

Two calibration circuits give each measured qubit's 2x2 assignment matrix. Both kinds of observable
are products over bits, so the inverses apply shot by shot (`Basis.scores`): the estimate is linear
in the counts, has a standard error, and needs nothing of size 2^n. Runtime's own method (TREX)
covers only the Estimator, and M3 solves within the strings that were seen, which biases few shots.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target, generate_preset_pass_manager

from qmc_qiskit.backends.base import BackendError
from qmc_qiskit.checks import Array

CALIBRATION_SHOTS = 4096
# Inverting a qubit that tells 0 from 1 less well than this would mostly amplify noise.
MIN_CONTRAST = 0.1


def calibration_circuits(
    qubits: list[int], width: int, target: Target | None
) -> list[QuantumCircuit]:
    """Prepare and measure all zeros, then all ones, on the given physical qubits."""
    zeros, ones = QuantumCircuit(width, len(qubits)), QuantumCircuit(width, len(qubits))
    ones.x(qubits)
    for circuit in (zeros, ones):
        circuit.measure(qubits, range(len(qubits)))
    if target is not None and "x" not in target.operation_names:
        ones = generate_preset_pass_manager(0, target=target, layout_method="trivial").run(ones)
    return [zeros, ones]


def inverse_readout(zeros: Array, ones: Array) -> Array:
    """Shape (m, 2, 2), from the (shots, m) bits that the two circuits gave."""
    reads_one = np.stack([zeros.mean(axis=0), ones.mean(axis=0)], axis=1)
    if (reads_one[:, 1] - reads_one[:, 0] < MIN_CONTRAST).any():
        raise BackendError(
            "A measured qubit hardly tells 0 from 1, so its readout cannot be mitigated. "
            "Choose another layout."
        )
    return np.linalg.inv(np.stack([1 - reads_one, reads_one], axis=1))
