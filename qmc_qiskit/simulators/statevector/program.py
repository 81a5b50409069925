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
from qmc_qiskit.observables import ProjectorSet, Terms
from qmc_qiskit.simulators.engine import Subcircuits
from qmc_qiskit.simulators.statevector import fusion
from qmc_qiskit.simulators.statevector.fusion import Frame, RotationRun
from qmc_qiskit.simulators.vectors import VECTOR_BYTES

# A tile of 2^8 vectors is 32 KiB. A state of 2^9 vectors or more per row counts as wide.
TILE_BITS = 8
WIDE_BITS = 9


class Program(NamedTuple):
    """Subcircuits and their terms as data, so that one compiled kernel runs them all.

    Attributes:
        slots: Those of `Subcircuits`, of which the first `n_shared` are shared by the rows.
        rotations: Rows of (axis, slot). Fixed angles have slots after all others.
        runs: Rows of (first rotation, end, flip and read within the tile, pairs to visit, read).
        passes: Rows of (first run, end, tile size, number of tiles, bits that number the tiles).
            `None` when the lanes are rows, for which Numba then compiles no code of the passes.
        offsets: Per pass, the stored index of each element of the first tile.
        fixed: The fixed angles.
        signs: Vector m holds (-1)^parity(lane & m). Its dtype is that of the state.
        n_vectors: Vectors per state, counting a real and an imaginary part as one.
        lane_bits: How many low bits of a stored index select the lane; 0 when lanes are rows.
        paulis: The terms as `Frame.pauli_masks`. Without any, term k is the projector on outcome k.
        outcomes: What the projectors' qubits read, as `locate_outcomes` gives it.
    """

    slots: Array
    n_shared: int
    rotations: Array
    runs: Array
    passes: Any
    offsets: Array
    fixed: Array
    signs: Array
    n_vectors: int
    lane_bits: int
    paulis: Array
    outcomes: tuple[Array, Array]
    n_terms: int

    def without_passes(self) -> tuple:
        """The tables for a kernel that only fuses runs, which is so compiled once for any width."""
        return tuple(self._replace(passes=None))


def plan(circuits: Subcircuits, terms: Terms, dtype: np.dtype) -> tuple[Program, Frame]:
    """The program for subcircuits, and the frame in which it leaves their states."""
    n_qubits, lanes = circuits.n_qubits, VECTOR_BYTES // dtype.itemsize
    runs, frame = _choose_layout(circuits, lanes.bit_length() - 1)
    lane_bits, whole_state = len(frame.mixers), [(len(runs), [1 << q for q in range(n_qubits)])]
    table: list[tuple[int, ...]] = []
    passes, offsets, stop = [], [], 0
    # Amplitudes from index 2^reach on are still zero, which makes the first layer almost free.
    reach = n_qubits if circuits.has_initial_states else lane_bits
    for end, basis in _split_passes(runs, lane_bits) if lane_bits else whole_state:
        first = len(table)
        for run in runs[first:end]:
            start, stop = stop, stop + len(run.rotations)
            reach = max(reach, run.flip.bit_length())
            # Half of the tile's amplitudes that can be other than zero by now.
            pairs = 1 << (sum(v.bit_length() <= reach for v in basis) - 1)
            table.append((start, stop, *fusion.address_in_tile(run, basis), pairs, run.read))
        if lane_bits:
            # The bits in reach that lead no basis vector. Their subsets number the tiles.
            leading = sum(1 << (v.bit_length() - 1) for v in basis)
            free = ((1 << reach) - 1 - leading) >> lane_bits
            passes.append((first, end, 1 << len(basis), 1 << free.bit_count(), free))
            offsets.append(np.resize(fusion.span(basis), 1 << TILE_BITS))
    if isinstance(terms, ProjectorSet):
        paulis, outcomes = _table([], 3), locate_outcomes(frame, terms.qubits, lanes)
    else:
        paulis, outcomes = frame.pauli_masks(*terms.generators(n_qubits)), (fusion.span([]),) * 2
    rotations, fixed = fusion.list_rotations(runs, circuits.slots.shape[1])
    return Program(
        circuits.slots,
        circuits.n_shared,
        rotations,
        _table(table, 6),
        _table(passes, 5) if lane_bits else None,
        _table(offsets, 1 << TILE_BITS if lane_bits else 0),
        fixed,
        hadamard(lanes, dtype).ravel(),
        1 << (n_qubits - lane_bits),
        lane_bits,
        paulis,
        outcomes,
        len(terms),
    ), frame


def locate_outcomes(frame: Frame, qubits: Sequence[int], lanes: int) -> tuple[Array, Array]:
    """What `qubits` read in lane 0 of each vector, and what to XOR onto that for each lane."""
    by_vector = frame.outcomes(qubits, range(len(frame.mixers), len(frame.reads)))
    return by_vector, np.resize(frame.outcomes(qubits, range(len(frame.mixers))), lanes)


def _choose_layout(circuits: Subcircuits, lane_bits: int) -> tuple[list[RotationRun], Frame]:
    """Put amplitudes in the lanes if the state is wide and no run would act within one vector."""
    if (vector_bits := circuits.n_qubits - lane_bits) >= WIDE_BITS:
        rng = np.random.default_rng(0)
        for mixers in rng.integers(1 << vector_bits, size=(20, lane_bits)).tolist():
            frame = Frame.start(circuits.n_qubits, mixers)
            runs = fusion.address_runs(circuits.groups, frame)
            if all(run.flip >> lane_bits for run in runs):
                return runs, frame
    frame = Frame.start(circuits.n_qubits)
    return fusion.address_runs(circuits.groups, frame), frame


def _split_passes(runs: list[RotationRun], lane_bits: int) -> list[tuple[int, list[int]]]:
    """Split the runs into passes: (end, a basis of the flips with rising leading bits)."""
    passes: list[tuple[int, list[int]]] = []
    basis: list[int] = []
    for index, run in enumerate(runs):
        rest = fusion.reduce_by(run.flip, basis)[0]
        if rest and (len(basis) == TILE_BITS or not rest >> lane_bits):
            passes.append((index, basis))
            basis = [run.flip]
        elif rest:
            basis = sorted([*basis, rest])
    return [*passes, (len(runs), basis)]


def _table(rows: Sequence[Sequence[int] | Array], width: int) -> Array:
    return np.array(rows, dtype=np.int64).reshape(len(rows), width)
