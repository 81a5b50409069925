"""Planning: fused runs become the integer tables that the kernels read.

A state is stored as vectors, real and imaginary part in turn. For a small circuit the lanes of a
vector are different rows. For a wide one they are amplitudes of one row, and the state is swept
in *passes*: each copies one cache-sized tile after another, applies several runs, and copies back.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Gate, LoweredCircuit
from qmc_qiskit.circuits.lowering import ROTATIONS
from qmc_qiskit.simulators.statevector.fusion import Frame, Run, fuse, span
from qmc_qiskit.simulators.vectors import VECTOR_BYTES

# A tile of 2^8 vectors is 32 KiB. A state of 2^9 vectors or more per row counts as wide.
TILE_BITS = 8
WIDE_BITS = 9


class Program(NamedTuple):
    """A circuit as data, so that one compiled kernel runs them all.

    Attributes:
        rotations: Rows of (axis, slot). Fixed angles have slots after all others.
        runs: Rows of (first rotation, end, flip and read within the tile, pairs to visit, read).
        passes: Rows of (first run, end, tile size, number of tiles, bits that number the tiles).
            `None` when the lanes are rows, for which Numba then compiles no code of the passes.
        offsets: Per pass, the stored index of each element of the first tile.
        fixed: The fixed angles.
        signs: Vector m holds (-1)^parity(lane & m). Its dtype is that of the state.
        n_vectors: Vectors per state, counting a real and an imaginary part as one.
        lane_bits: How many low bits of a stored index select the lane; 0 when lanes are rows.
    """

    rotations: Array
    runs: Array
    passes: Any
    offsets: Array
    fixed: Array
    signs: Array
    n_vectors: int
    lane_bits: int


def plan(circuit: LoweredCircuit, dtype: np.dtype) -> tuple[Program, Frame]:
    """The program for a circuit, and the frame in which it leaves the state."""
    n_qubits, n_slots = circuit.n_qubits, len(circuit.angles.slots)
    lanes = VECTOR_BYTES // dtype.itemsize
    runs, frame, lane_bits = _layout(circuit.gates, n_qubits, lanes.bit_length() - 1)
    whole_state = [(len(runs), [1 << q for q in range(n_qubits)])]
    rotations: list[tuple[int, int]] = []
    fixed: list[float] = []
    table: list[tuple[int, ...]] = []
    passes, offsets = [], []
    # Amplitudes from index 2^reach on are still zero, which makes the first layer almost free.
    reach = n_qubits if circuit.has_starts else lane_bits
    for end, basis in _tiles(runs, lane_bits) if lane_bits else whole_state:
        first = len(table)
        for run in runs[first:end]:
            start = len(rotations)
            for gate in run.rotations:
                slot = gate.slot if gate.slot >= 0 else n_slots + len(fixed)
                rotations.append((ROTATIONS.index(gate.name), slot))
                fixed += [gate.angle] * (gate.slot < 0)
            reach = max(reach, run.flip.bit_length())
            flip = _reduced(run.flip, basis)[1]
            # The read mask in the tile's coordinates: bit j is set if vector j toggles the qubit.
            read = sum(((run.read & v).bit_count() & 1) << j for j, v in enumerate(basis))
            # Half of the tile's amplitudes that can be other than zero by now.
            pairs = 1 << (sum(v.bit_length() <= reach for v in basis) - 1)
            table.append((start, len(rotations), flip, read, pairs, run.read))
        if lane_bits:
            # The bits in reach that lead no basis vector. Their subsets number the tiles.
            leading = sum(1 << (v.bit_length() - 1) for v in basis)
            free = ((1 << reach) - 1 - leading) >> lane_bits
            passes.append((first, end, 1 << len(basis), 1 << free.bit_count(), free))
            offsets.append(np.resize(span(basis), 1 << TILE_BITS))
    program = Program(
        _table(rotations, 2),
        _table(table, 6),
        _table(passes, 5) if lane_bits else None,
        _table(offsets, 1 << TILE_BITS),
        np.array(fixed, dtype=np.float64),
        hadamard(lanes, dtype).ravel(),
        1 << (n_qubits - lane_bits),
        lane_bits,
    )
    return program, frame


def _layout(gates: Sequence[Gate], n_qubits: int, lane_bits: int) -> tuple[list[Run], Frame, int]:
    """Put amplitudes in the lanes if the state is wide and no run would act within one vector."""
    if n_qubits - lane_bits >= WIDE_BITS:
        rng = np.random.default_rng(0)
        for mixers in rng.integers(1 << (n_qubits - lane_bits), size=(20, lane_bits)).tolist():
            frame = Frame.start(n_qubits, mixers)
            runs = fuse(gates, frame)
            if all(run.flip >> lane_bits for run in runs):
                return runs, frame, lane_bits
    frame = Frame.start(n_qubits)
    return fuse(gates, frame), frame, 0


def _tiles(runs: list[Run], lane_bits: int) -> list[tuple[int, list[int]]]:
    """Split the runs into passes: (end, a basis of the flips with rising leading bits)."""
    passes: list[tuple[int, list[int]]] = []
    basis: list[int] = []
    for index, run in enumerate(runs):
        rest = _reduced(run.flip, basis)[0]
        if rest and (len(basis) == TILE_BITS or not rest >> lane_bits):
            passes.append((index, basis))
            basis = [run.flip]
        elif rest:
            basis = sorted([*basis, rest])
    return [*passes, (len(runs), basis)]


def _reduced(vector: int, basis: list[int]) -> tuple[int, int]:
    """What is left of `vector` after removing its part in the span, and that part's coordinates."""
    coordinates = 0
    for j in reversed(range(len(basis))):
        if (vector >> (basis[j].bit_length() - 1)) & 1:  # It holds this vector's leading bit.
            vector ^= basis[j]
            coordinates |= 1 << j
    return vector, coordinates


def _table(rows: Sequence[Sequence[int] | Array], width: int) -> Array:
    return np.array(rows, dtype=np.int64).reshape(len(rows), width)
