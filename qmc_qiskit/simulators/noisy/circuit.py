"""A noisy circuit in the Pauli basis.

A state of n qubits is the 4^n real expectations of the Pauli strings, with I, X, Y and Z as the
digits 0 to 3. Any gate or noise is then a real matrix, its *transfer matrix*.
"""

from typing import NamedTuple

from qmc_qiskit.checks import Array


class Channel(NamedTuple):
    """A fixed gate or noise on one or two qubits.

    Attributes:
        matrix: Shape (4, 4) or (16, 16). The first qubit is the low digit, as in Qiskit's `PTM`.
    """

    qubits: tuple[int, ...]
    matrix: Array


class Turn(NamedTuple):
    """A rotation about Z, by the angle in one column. Other axes are reached through channels."""

    qubit: int
    column: int


class NoisyCircuit(NamedTuple):
    """Steps that start from all zeros, and then measurements.

    Attributes:
        measured: The qubit behind each bit of an outcome.
        readout: Shape (m, 2, 2). Per bit, P(read | prepared).
    """

    steps: list[Channel | Turn]
    measured: list[int]
    readout: Array
