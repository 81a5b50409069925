"""Compiled code for runs: their 4x4 matrices, one per lane, and the gradients of their angles.

A matrix is 16 consecutive vectors, row by row. Each run keeps its product after every fixed
matrix, because the way back needs those.
"""

from typing import Any

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import helper
from qmc_qiskit.simulators.noisy.program import Program
from qmc_qiskit.simulators.trigonometry import half_angle_trig
from qmc_qiskit.simulators.vectors import lane_count, load, splat, store

# The cosines and sines of the turns, and room to compute them.
Trig = tuple[Array, Array, Array]


@helper
def matrix_of(program: Program, run: int) -> int:
    """Where the whole product of a run starts."""
    return 16 * (program.run_ends[run + 1] + run)


@helper
def fill_trig(program: Program, angles: Array, first_row: int, trig: Trig) -> None:
    """A vector of cosines and one of sines for each turn. Lanes beyond the last row repeat it."""
    cosines, sines, doubled = trig
    lanes = lane_count(doubled)
    for turn in range(len(program.columns)):
        by_row = angles[program.columns[turn]]
        for lane in range(lanes):
            doubled[turn * lanes + lane] = 2 * by_row[min(first_row + lane, len(by_row) - 1)]
    half_angle_trig(doubled, len(doubled), cosines, sines)


@helper
def _combined(fixed: Array, at: int, step: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    """A row (step 1) or a column (step 4) of a fixed matrix, times four vectors."""
    first = splat(a, fixed[at]) * a + splat(a, fixed[at + step]) * b
    return first + splat(a, fixed[at + 2 * step]) * c + splat(a, fixed[at + 3 * step]) * d


@helper
def multiply_runs(program: Program, trig: Trig, matrices: Array) -> None:
    """Fill in the products of every run, column by column."""
    fixed = program.fixed
    for run in range(len(program.run_ends) - 1):
        start = 16 * (program.run_ends[run] + run)
        for entry in range(start, start + 16):
            store(matrices, entry, splat(matrices, fixed[entry]))
        for turn in range(program.run_ends[run], program.run_ends[run + 1]):
            cos, sin, at = load(trig[0], turn), load(trig[1], turn), 16 * (turn + run + 1)
            for column in range(4):
                before = at - 16 + column
                i, z = load(matrices, before), load(matrices, before + 12)
                x, y = load(matrices, before + 4), load(matrices, before + 8)
                x, y = cos * x - sin * y, sin * x + cos * y
                for row in range(at, at + 16, 4):
                    store(matrices, row + column, _combined(fixed, row, 1, i, x, y, z))


@helper
def add_angle_gradients(
    program: Program, trig: Trig, matrices: Array, by_matrix: Array, by_angle: Array
) -> None:
    """Carry the gradient of each run's matrix back through its turns, and add it to `by_angle`."""
    fixed = program.fixed
    for run in range(len(program.run_ends) - 1):
        for column in range(4):
            top = 16 * run + column
            i, x = load(by_matrix, top), load(by_matrix, top + 4)
            y, z = load(by_matrix, top + 8), load(by_matrix, top + 12)
            for turn in range(program.run_ends[run + 1] - 1, program.run_ends[run] - 1, -1):
                cos, sin, at = load(trig[0], turn), load(trig[1], turn), 16 * (turn + run + 1)
                i, x, y, z = (
                    _combined(fixed, at, 4, i, x, y, z),
                    _combined(fixed, at + 1, 4, i, x, y, z),
                    _combined(fixed, at + 2, 4, i, x, y, z),
                    _combined(fixed, at + 3, 4, i, x, y, z),
                )
                x, y = cos * x + sin * y, cos * y - sin * x
                # A turn moves X toward Y, so its slope is the cross product of state and adjoint.
                before = at - 16 + column
                slope = y * load(matrices, before + 4) - x * load(matrices, before + 8)
                angle = program.columns[turn]
                store(by_angle, angle, load(by_angle, angle) + slope)
