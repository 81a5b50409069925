"""The kernels: forward to probabilities or to shots, and back to the angles' gradients.

They work on the *groups* `start` to `stop`. A group is the rows that share vectors, one per lane.
Noise cannot be undone, so the way back first repeats the way forward and keeps every state.
"""

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_kernel, helper
from qmc_qiskit.simulators.memory import new_vectors
from qmc_qiskit.simulators.noisy.passes import (
    apply_block,
    apply_draw,
    apply_resize,
    undo_block,
    undo_resize,
)
from qmc_qiskit.simulators.noisy.program import BLOCK, DRAW, Operation, Program
from qmc_qiskit.simulators.noisy.runs import add_angle_gradients, fill_trig, multiply_runs
from qmc_qiskit.simulators.vectors import lane_count, splat, store


@allocating_kernel
def forward(
    tables: tuple, peak: int, angles: Array, probabilities: Array, start: int, stop: int
) -> None:
    """Fill `probabilities`, shape (N, 2^m), for `angles`, shape (A, N)."""
    program = Program(*tables)
    like, lanes = program.fixed, lane_count(program.fixed)
    n_turns, matrices = len(program.columns), new_vectors(like, len(like))
    trig = new_vectors(like, n_turns), new_vectors(like, n_turns), new_vectors(like, n_turns)
    state, spare, patch = new_vectors(like, peak), new_vectors(like, peak), new_vectors(like, 16)
    for first_row in range(start * lanes, stop * lanes, lanes):
        fill_trig(program, angles, first_row, trig)
        multiply_runs(program, trig, matrices)
        store(state, 0, splat(state, 1.0))
        for index in range(len(program.operations)):
            op = _operation(program, index)
            if op.kind == BLOCK:
                apply_block(program, op, matrices, state, state, patch)
            else:
                apply_resize(program, op, matrices, state, spare)
                state, spare = spare, state
        for lane in range(min(lanes, angles.shape[1] - first_row)):
            for at in range(len(program.outcomes)):
                probabilities[first_row + lane, program.outcomes[at]] = state[at * lanes + lane]


@allocating_kernel
def draw(
    tables: tuple, peak: int, angles: Array, uniform: Array, bits: Array, start: int, stop: int
) -> None:
    """Fill `bits`, shape (shots, m), for one row's (A, 1) `angles`. Here a lane is a shot."""
    program = Program(*tables)
    like, lanes = program.fixed, lane_count(program.fixed)
    n_turns, matrices = len(program.columns), new_vectors(like, len(like))
    trig = new_vectors(like, n_turns), new_vectors(like, n_turns), new_vectors(like, n_turns)
    state, spare, patch = new_vectors(like, peak), new_vectors(like, peak), new_vectors(like, 16)
    fill_trig(program, angles, 0, trig)
    multiply_runs(program, trig, matrices)
    for first in range(start * lanes, stop * lanes, lanes):
        store(state, 0, splat(state, 1.0))
        for index in range(len(program.operations)):
            op = _operation(program, index)
            if op.kind == BLOCK:
                apply_block(program, op, matrices, state, state, patch)
                continue
            if op.kind == DRAW:
                apply_draw(
                    program, op, matrices, state, spare, patch, uniform[first:], bits[first:]
                )
            else:
                apply_resize(program, op, matrices, state, spare)
            state, spare = spare, state


@allocating_kernel
def backward(
    tables: tuple,
    peak: int,
    total: int,
    angles: Array,
    cotangent: Array,
    gradient: Array,
    start: int,
    stop: int,
) -> None:
    """Fill `gradient`, shape (A, N), from the probabilities' `cotangent`, shape (N, 2^m)."""
    program = Program(*tables)
    like, lanes = program.fixed, lane_count(program.fixed)
    n_turns, matrices = len(program.columns), new_vectors(like, len(like))
    trig = new_vectors(like, n_turns), new_vectors(like, n_turns), new_vectors(like, n_turns)
    tape, adjoint, spare = (
        new_vectors(like, total),
        new_vectors(like, peak),
        new_vectors(like, peak),
    )
    patches = new_vectors(like, 16), new_vectors(like, 16), new_vectors(like, 16)
    by_matrix = new_vectors(like, 16 * len(program.run_ends))
    by_angle = new_vectors(like, len(angles))
    for first_row in range(start * lanes, stop * lanes, lanes):
        n_rows = min(lanes, angles.shape[1] - first_row)
        fill_trig(program, angles, first_row, trig)
        multiply_runs(program, trig, matrices)
        store(tape, 0, splat(tape, 1.0))
        position = 0
        for index in range(len(program.operations)):
            op = _operation(program, index)
            before, after = tape[position:], tape[position + op.size * lanes :]
            if op.kind == BLOCK:
                apply_block(program, op, matrices, before, after, patches[0])
            else:
                apply_resize(program, op, matrices, before, after)
            position += op.size * lanes
        for at in range(len(program.outcomes)):
            for lane in range(lanes):
                row = first_row + min(lane, n_rows - 1)
                adjoint[at * lanes + lane] = cotangent[row, program.outcomes[at]]
        by_matrix[:] = 0.0
        by_angle[:] = 0.0
        for index in range(len(program.operations) - 1, -1, -1):
            op = _operation(program, index)
            position -= op.size * lanes
            if op.kind == BLOCK:
                undo_block(program, op, matrices, tape[position:], adjoint, patches, by_matrix)
            else:
                undo_resize(program, op, matrices, tape[position:], adjoint, spare, by_matrix)
                adjoint, spare = spare, adjoint
        add_angle_gradients(program, trig, matrices, by_matrix, by_angle)
        for column in range(len(angles)):
            for lane in range(n_rows):
                gradient[column, first_row + lane] = by_angle[column * lanes + lane]


@helper
def _operation(program: Program, index: int) -> Operation:
    kind, size, run, stride, other, entries, width, before, after = program.operations[index]
    return Operation(kind, size, run, stride, other, entries, width, before, after)
