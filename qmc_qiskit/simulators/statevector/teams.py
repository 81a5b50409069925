"""The sweeps for a single row with a very wide state, on which a team of threads works.

Every step cuts the state into the same `PARTS`, whatever the team's size. Each part keeps its own
sums, and these are added in order, so no result depends on the number of threads.
"""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_kernel, helper, kernel
from qmc_qiskit.simulators.memory import aligned, new_vectors
from qmc_qiskit.simulators.statevector.gates import (
    angle_gradients,
    angle_tables,
    begin,
    fuse_angles,
    row_trig,
)
from qmc_qiskit.simulators.statevector.passes import apply_pass, undo_pass
from qmc_qiskit.simulators.statevector.program import Program
from qmc_qiskit.simulators.statevector.terms import TermTable, read_values, start_adjoint
from qmc_qiskit.simulators.threads import split
from qmc_qiskit.simulators.vectors import VECTOR_BYTES, load, store

PARTS = 64
# A thread's share of one pass must outweigh waking it. This many vectors are 1 MiB.
VECTORS_PER_THREAD = 1 << 13
# With more terms than this, sums for each part would take too much memory.
MAX_PARTED_TERMS = 1024


def team_size(program: Program, threads: int) -> int:
    """How many threads work on a single row, or 0 if its state is too small for two."""
    if not program.lane_bits or program.n_vectors < 2 * VECTORS_PER_THREAD:
        return 0
    return min(program.n_vectors // VECTORS_PER_THREAD, PARTS, threads)


def forward(
    team: int,
    tables: tuple,
    term_tables: tuple,
    shared: Array,
    rows: Array,
    starts: tuple | None,
    states: Array,
    evolve: bool,
    values: Array,
) -> None:
    """As `sweeps.forward` or, without `evolve`, `sweeps.read`, with `team` threads on one row."""
    program, n_terms = Program(*tables), len(values)
    state = aligned(states) if len(states) else _new_state(program)
    if evolve:
        _, fused = _fuse(tables, shared, rows)
        if starts is None:
            split(_clear, (state,), PARTS, team)
            state[0] = 1
        else:
            _begin(tables, starts, state)
        for index in range(len(program.passes)):
            split(_apply, (tables, index, fused, state), PARTS, team)
    n_parts = PARTS if n_terms <= MAX_PARTED_TERMS else 1
    sums = np.empty((n_parts, n_terms * _lanes(program)), states.dtype)
    split(_read, (tables, term_tables, state, sums), n_parts, min(team, n_parts))
    values[:, 0] = sums.reshape(n_parts, n_terms, -1).sum(axis=(0, 2), dtype=float)


def backward(
    team: int,
    tables: tuple,
    term_tables: tuple,
    shared: Array,
    rows: Array,
    states: Array,
    cotangent: Array,
    first_run: int,
    by_shared: Array,
    by_row: Array,
    adjoints: Array | None,
) -> None:
    """As `sweeps.backward`, with `team` threads on the one row."""
    program = Program(*tables)
    lanes, both = _lanes(program), (_new_state(program), _new_state(program))
    weights = np.repeat(cotangent[:, 0], lanes).astype(states.dtype)
    split(_start, (tables, term_tables, aligned(states), weights, both), PARTS, team)
    trig, fused = _fuse(tables, shared, rows)
    torques = np.zeros((PARTS, 3 * len(program.runs) * lanes), states.dtype)
    for index in reversed(range(len(program.passes))):
        split(_undo, (tables, index, first_run, fused, both, torques), PARTS, team)
    if adjoints is not None:
        aligned(adjoints)[:] = both[1]
    by_slot = _slot_gradients(tables, trig, torques.sum(axis=0)).reshape(-1, lanes).sum(axis=1)
    by_shared[0], by_row[0] = by_slot[: len(shared)], by_slot[len(shared) :][: rows.shape[1]]


def _lanes(program: Program) -> int:
    return VECTOR_BYTES // program.signs.itemsize


def _new_state(program: Program) -> Array:
    """NumPy makes the buffer, since it asks for huge pages."""
    return aligned(np.empty((2 * program.n_vectors + 1) * _lanes(program), program.signs.dtype))


def _clear(state: Array, start: int, stop: int) -> None:
    state.reshape(PARTS, -1)[start:stop] = 0


@kernel
def _begin(tables: tuple, starts: tuple, state: Array) -> None:
    begin(Program(*tables), starts, np.int64(0), np.int64(1), state)


@allocating_kernel
def _fuse(tables: tuple, shared: Array, rows: Array) -> tuple[Array, Array]:
    program = Program(*tables)
    trig, fused, room = angle_tables(program, shared, rows)
    row_trig(trig, len(shared), rows, np.int64(0), np.int64(1), room)
    fuse_angles(program, trig, fused)
    return trig, fused


@allocating_kernel
def _apply(tables: tuple, index: int, fused: Array, state: Array, start: int, stop: int) -> None:
    program = Program(*tables)
    tile, n_tiles = new_vectors(state, 2 * program.offsets.shape[1]), program.passes[index, 3]
    apply_pass(
        program, index, fused, state, tile, n_tiles * start // PARTS, n_tiles * stop // PARTS
    )


@kernel
def _read(
    tables: tuple, term_tables: tuple, state: Array, sums: Array, start: int, stop: int
) -> None:
    program, terms = Program(*tables), TermTable(*term_tables)
    for part in range(start, stop):
        first, end = _range_of(part, len(sums), program.n_vectors)
        read_values(program, terms, state, sums[part], first, end)


@kernel
def _start(
    tables: tuple,
    term_tables: tuple,
    final: Array,
    weights: Array,
    both: tuple[Array, Array],
    start: int,
    stop: int,
) -> None:
    """Set `both` to a copy of the final state and to its adjoint."""
    program, terms = Program(*tables), TermTable(*term_tables)
    for part in range(start, stop):
        first, end = _range_of(part, PARTS, program.n_vectors)
        for v in range(2 * first, 2 * end):
            store(both[0], v, load(final, v))
        start_adjoint(program, terms, final, weights, both[1], first, end)


@allocating_kernel
def _undo(
    tables: tuple,
    index: int,
    first_run: int,
    fused: Array,
    both: tuple[Array, Array],
    torques: Array,
    start: int,
    stop: int,
) -> None:
    program = Program(*tables)
    tile_size = 2 * program.offsets.shape[1]
    tiles = new_vectors(fused, tile_size), new_vectors(fused, tile_size)
    for part in range(start, stop):
        first, end = _range_of(part, PARTS, program.passes[index, 3])
        undo_pass(program, index, first_run, fused, both, tiles, torques[part], first, end)


@allocating_kernel
def _slot_gradients(tables: tuple, trig: Array, torques: Array) -> Array:
    by_slot = np.zeros(len(trig) // 2, trig.dtype)
    angle_gradients(Program(*tables), trig, torques, by_slot)
    return by_slot


@helper
def _range_of(part: int, n_parts: int, count: int) -> tuple[int, int]:
    return count * part // n_parts, count * (part + 1) // n_parts
