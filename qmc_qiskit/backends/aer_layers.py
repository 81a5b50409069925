"""A narrow circuit as layers for Aer: a diagonal for each upload, and a matrix between two of them.

A rotation that differs between rows is one about Z, between two fixed turns. All such rotations of
an upload are one diagonal over the qubits and the rows' numbers. Everything else is the same for
every row, so Aer takes it in once for a whole batch.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, Gate, LoweredCircuit
from qmc_qiskit.circuits.lowering import ROTATIONS
from qmc_qiskit.simulators.compiling import kernel
from qmc_qiskit.simulators.statevector.fusion import gathered

# A matrix of more qubits costs Aer more than the gates in it.
MAX_QUBITS = 4
# Aer finds each amplitude's entry of a diagonal bit by bit, so a longer one costs more an entry.
STATE_BITS = 11
# The rotation that turns each axis onto Z.
_ONTO_Z = {"rx": ("ry", -math.pi / 2), "ry": ("rx", math.pi / 2)}
_CX = len(ROTATIONS)


class Layers:
    """Applies a circuit to a batch as blocks of shared gates, with a diagonal between each two.

    Attributes:
        batch_rows: How many rows suit one state.
        cost: Roughly the microseconds for one of 32 rows.
    """

    def __init__(self, circuit: LoweredCircuit):
        self._n_qubits = n_qubits = circuit.n_qubits
        blocks, uploads = _layered(circuit)
        # A circuit that uploads the same inputs again needs their diagonal only once.
        distinct = list(dict.fromkeys(uploads))
        self._diagonal_after = [*map(distinct.index, uploads), None]
        turns = [(index, *turn) for index, upload in enumerate(distinct) for turn in upload]
        self._turns, self._n_diagonals = np.array(turns, np.int64).reshape(-1, 3), len(distinct)
        self._steps, self._fixed = _steps(blocks)
        self._identities = np.tile(np.eye(1 << n_qubits, dtype=complex), (len(blocks), 1, 1))
        self._has_gates = list(map(bool, blocks))
        self.batch_rows = 1 << (STATE_BITS - n_qubits)
        self.cost = (sum(self._has_gates) + len(uploads)) * (0.1 + 0.025 * 2**n_qubits)

    def apply(self, state: Any, angles: Angles, low: int) -> None:
        """Evolve an Aer state whose `low` lowest qubits number the rows."""
        matrices, qubits = self._identities.copy(), list(range(low + self._n_qubits))
        _multiply(self._steps, self._fixed, angles.shared, matrices)
        entries = np.ones((self._n_diagonals, 1 << self._n_qubits, 1 << low), complex)
        _fill_diagonals(self._turns, angles.rows, entries)
        # Aer reads a list twice as fast as an array.
        diagonals = entries.reshape(len(entries), 1 << len(qubits)).tolist()
        for index, diagonal in enumerate(self._diagonal_after):
            if self._has_gates[index]:
                state.apply_unitary(qubits[low:], matrices[index])
            if diagonal is not None:
                state.apply_diagonal(qubits, diagonals[diagonal])


def _layered(circuit: LoweredCircuit) -> tuple[list[list[Gate]], list[tuple[tuple[int, int], ...]]]:
    """The gates of each block, and each upload's pairs of a qubit and a column of the rows' angles.

    Every gate goes into the earliest layer that it can. Upload u follows block u.
    """
    blocks, uploads = defaultdict[int, list[Gate]](list), defaultdict[int, list[Any]](list)
    # For each qubit, the block that holds its last shared gate and the one that can take its next.
    last, free = [0] * circuit.n_qubits, [0] * circuit.n_qubits

    def share(gate: Gate) -> None:
        block = max(free[q] for q in gate.qubits)
        blocks[block].append(gate)
        for q in gate.qubits:
            last[q] = free[q] = block

    for gate in circuit.gates:
        if (column := gate.slot - circuit.angles.n_shared) < 0:
            share(gate)
            continue
        (q,), (name, angle) = gate.qubits, _ONTO_Z.get(gate.name, ("", 0.0))
        if name:
            share(Gate(name, gate.qubits, angle=angle))
        uploads[last[q]].append((q, column))
        free[q] = last[q] + 1
        if name:
            share(Gate(name, gate.qubits, angle=-angle))
    n_uploads = max(free)
    return (
        [blocks[index] for index in range(n_uploads + 1)],
        [tuple(sorted(uploads[index])) for index in range(n_uploads)],
    )


def _steps(blocks: list[list[Gate]]) -> tuple[Array, Array]:
    """Rows of (block, axis or `_CX`, target, slot or control, whether a run ends), and angles."""
    steps, fixed = [], []
    for index, block in enumerate(blocks):
        for run in gathered(block):
            for place, gate in enumerate(run, 1):
                if gate.name == "cx":
                    steps.append((index, _CX, gate.qubits[1], gate.qubits[0], False))
                else:
                    axis = ROTATIONS.index(gate.name)
                    steps.append((index, axis, gate.qubits[0], gate.slot, place == len(run)))
                fixed.append(gate.angle)
    return np.array(steps, np.int64).reshape(-1, 5), np.array(fixed, float)


@kernel
def _multiply(steps: Array, fixed: Array, shared: Array, matrices: Array) -> None:
    """Apply each block's gates to its matrix. A run so far is `[[a, -b*], [b, a*]]`."""
    a, b, size = 1 + 0j, 0j, matrices.shape[1]
    for step in range(len(steps)):
        block, axis, bit, slot = steps[step, 0], steps[step, 1], 1 << steps[step, 2], steps[step, 3]
        if axis != _CX:
            half = (fixed[step] if slot < 0 else shared[slot]) / 2
            cos, sin = math.cos(half), math.sin(half)
            c = complex(cos, -sin * (axis == 2))
            d = complex(sin * (axis == 1), -sin * (axis == 0))
            a, b = c * a - d.conjugate() * b, d * a + c.conjugate() * b
            if not steps[step, 4]:
                continue
        for i in range(size):
            if i & bit or (axis == _CX and not (i >> slot) & 1):
                continue
            for j in range(size):
                zero, one = matrices[block, i, j], matrices[block, i | bit, j]
                if axis != _CX:
                    one, zero = a * zero - b.conjugate() * one, b * zero + a.conjugate() * one
                matrices[block, i, j], matrices[block, i | bit, j] = one, zero
        a, b = 1 + 0j, 0j


@kernel
def _fill_diagonals(turns: Array, rows: Array, entries: Array) -> None:
    """Multiply `entries`, shape (diagonals, 2^n, B), by each (diagonal, qubit, column)'s RZ."""
    for turn in range(len(turns)):
        diagonal, qubit, column = turns[turn, 0], turns[turn, 1], turns[turn, 2]
        for row in range(len(rows)):
            cos, sin = math.cos(rows[row, column] / 2), math.sin(rows[row, column] / 2)
            for i in range(entries.shape[1]):
                entries[diagonal, i, row] *= complex(cos, sin if (i >> qubit) & 1 else -sin)
