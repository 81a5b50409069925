"""The kernels: forward to the observables' values, and back to the angles' gradients.

The sweeps work on the *groups* `start` to `stop`. A group is the rows that share vectors: one per
lane for a small circuit, one in all for a wide one. No result depends on how groups are dealt out.
"""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_kernel, helper, kernel
from qmc_qiskit.simulators.memory import aligned, clear, new_vectors
from qmc_qiskit.simulators.statevector.gates import (
    angle_gradients,
    angle_tables,
    apply_run,
    begin,
    fuse_angles,
    row_trig,
    undo_run,
)
from qmc_qiskit.simulators.statevector.passes import apply_pass, undo_pass
from qmc_qiskit.simulators.statevector.program import Program
from qmc_qiskit.simulators.statevector.terms import TermTable, read_values, start_adjoint
from qmc_qiskit.simulators.vectors import lane_count, lane_sum, load, store


@allocating_kernel
def forward(
    tables: tuple,
    term_tables: tuple,
    shared: Array,
    rows: Array,
    starts: tuple | None,
    states: Array,
    values: Array,
    start: int,
    stop: int,
) -> None:
    """Fill `values`, shape (K, N). The states are kept in `states`, unless that is empty.

    They begin as |0...0>, or as the `starts` of `gates.begin`.
    """
    program, terms = Program(*tables), TermTable(*term_tables)
    states = aligned(states)
    size = 2 * program.n_vectors * lane_count(states)
    trig, fused, room = angle_tables(program, shared, rows)
    tile = new_vectors(states, 2 * program.offsets.shape[1])
    sums = new_vectors(states, terms.size)
    scratch = new_vectors(states, 0 if len(states) else 2 * program.n_vectors)
    for group in range(start, stop):
        first_row, n_rows = _rows_of(program, group, len(rows))
        state = states[group * size : (group + 1) * size] if len(states) else scratch
        row_trig(trig, len(shared), rows, first_row, n_rows, room)
        fuse_angles(program, trig, fused)
        begin(program, starts, first_row, n_rows, state)
        _evolve(program, program.passes, fused, state, tile)
        _read_group(program, terms, state, sums, first_row, n_rows, values)


@allocating_kernel
def read(
    tables: tuple, term_tables: tuple, states: Array, values: Array, start: int, stop: int
) -> None:
    """Fill `values`, shape (K, N), from states that were computed elsewhere."""
    program, terms = Program(*tables), TermTable(*term_tables)
    states = aligned(states)
    size, sums = 2 * program.n_vectors * lane_count(states), new_vectors(states, terms.size)
    for group in range(start, stop):
        first_row, n_rows = _rows_of(program, group, values.shape[1])
        state = states[group * size : (group + 1) * size]
        _read_group(program, terms, state, sums, first_row, n_rows, values)


@allocating_kernel
def backward(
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
    start: int,
    stop: int,
) -> None:
    """Pull `cotangent`, shape (K, N), back as far as `first_run`. `states` is left as it is.

    Fills `by_shared`, shape (groups, S), and `by_row`, shape (N, R). Any `adjoints`, laid out
    like the states and zero before, get the adjoint states where the sweep ends.
    """
    program, terms = Program(*tables), TermTable(*term_tables)
    states = aligned(states)
    lanes, n_slots = lane_count(states), len(shared) + rows.shape[1] + len(program.fixed)
    size = 2 * program.n_vectors
    trig, fused, room = angle_tables(program, shared, rows)
    tile_size = 2 * program.offsets.shape[1]
    tiles = new_vectors(states, tile_size), new_vectors(states, tile_size)
    state, adjoint = new_vectors(states, size), new_vectors(states, size)
    torques, by_slot = new_vectors(states, 3 * len(program.runs)), new_vectors(states, n_slots)
    weights = new_vectors(states, terms.size)
    for group in range(start, stop):
        first_row, n_rows = _rows_of(program, group, len(rows))
        if _is_zero(cotangent, first_row, n_rows):
            by_shared[group] = 0.0
            by_row[first_row : first_row + n_rows] = 0.0
            continue
        for k in range(terms.size):
            for lane in range(lanes):
                row = 0 if program.lane_bits else lane
                weights[k * lanes + lane] = cotangent[k, first_row + row] if row < n_rows else 0.0
        for v in range(size):
            store(state, v, load(states, group * size + v))
        start_adjoint(program, terms, state, weights, adjoint, np.int64(0), program.n_vectors)
        row_trig(trig, len(shared), rows, first_row, n_rows, room)
        fuse_angles(program, trig, fused)
        clear(torques)
        _unwind(program, program.passes, first_run, fused, (state, adjoint), tiles, torques)
        if adjoints is not None:
            for v in range(size):
                store(aligned(adjoints), group * size + v, load(adjoint, v))
        clear(by_slot)
        angle_gradients(program, trig, torques, by_slot)
        for slot in range(len(shared)):
            by_shared[group, slot] = lane_sum(load(by_slot, slot))
        for row in range(n_rows):
            for j in range(rows.shape[1]):
                by_row[first_row + row, j] = _of_row(program, by_slot, len(shared) + j, row)


@allocating_kernel
def quaternions(tables: tuple, shared: Array, rows: Array) -> Array:
    """Only the fused runs, shape (4, N, runs), for a forward pass that runs elsewhere."""
    program = Program(*tables)
    trig, fused, room = angle_tables(program, shared, rows)
    lanes, result = lane_count(trig), np.empty((4, len(rows), len(program.runs)))
    for first_row in range(0, len(rows), lanes):
        n_rows = min(lanes, len(rows) - first_row)
        row_trig(trig, len(shared), rows, first_row, n_rows, room)
        fuse_angles(program, trig, fused)
        for v in range(4 * len(program.runs)):
            for row in range(n_rows):
                result[v % 4, first_row + row, v // 4] = fused[v * lanes + row]
    return result


@kernel
def add_up(parts: Array) -> None:
    """Add all later rows of `parts` to the first, in their order."""
    for row in range(1, len(parts)):
        for j in range(parts.shape[1]):
            parts[0, j] += parts[row, j]


@helper
def _rows_of(program: Program, group: int, n_rows: int) -> tuple[int, int]:
    per_group = 1 if program.lane_bits else lane_count(program.signs)
    return group * per_group, min(per_group, n_rows - group * per_group)


@helper
def _read_group(
    program: Program,
    terms: TermTable,
    state: Array,
    sums: Array,
    first_row: int,
    n_rows: int,
    values: Array,
) -> None:
    read_values(program, terms, state, sums, np.int64(0), program.n_vectors)
    for k in range(terms.size):
        for row in range(n_rows):
            values[k, first_row + row] = _of_row(program, sums, k, row)


@helper
def _is_zero(cotangent: Array, first_row: int, n_rows: int) -> bool:
    for k in range(len(cotangent)):
        for row in range(first_row, first_row + n_rows):
            if cotangent[k, row] != 0:
                return False
    return True


@helper
def _of_row(program: Program, vectors: Array, index: int, row: int) -> float:
    if program.lane_bits:
        return lane_sum(load(vectors, index))
    return vectors[index * lane_count(vectors) + row]


@helper
def _evolve(
    program: Program, passes: Array | None, fused: Array, state: Array, tile: Array
) -> None:
    """Numba drops a branch only for an argument that is `None`, so `passes` is given apart."""
    if passes is None:
        for run in range(len(program.runs)):
            apply_run(program, run, fused, np.int64(0), state)
    else:
        for index in range(len(passes)):
            apply_pass(program, index, fused, state, tile, np.int64(0), passes[index, 3])


@helper
def _unwind(
    program: Program,
    passes: Array | None,
    first_run: int,
    fused: Array,
    both: tuple[Array, Array],
    tiles: tuple[Array, Array],
    torques: Array,
) -> None:
    if passes is None:
        for run in range(len(program.runs) - 1, first_run - 1, -1):
            undo_run(program, run, fused, np.int64(0), both[0], both[1], torques)
    else:
        for index in range(len(passes) - 1, -1, -1):
            n_tiles = passes[index, 3]
            undo_pass(program, index, first_run, fused, both, tiles, torques, np.int64(0), n_tiles)
