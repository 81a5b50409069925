"""Compiled code for runs of rotations: fusing their angles, applying them, and undoing them.

A fused run is the unit quaternion (w, x, y, z), the matrix `w - i(xX + yY + zZ)`, one per lane.
"""

import math
from typing import Any

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_helper, helper
from qmc_qiskit.simulators.memory import clear, new_vectors
from qmc_qiskit.simulators.statevector.program import Program
from qmc_qiskit.simulators.trigonometry import half_angle_trig
from qmc_qiskit.simulators.vectors import lane_count, lane_sum, load, parity, splat, store


@allocating_helper
def angle_tables(program: Program, shared: Array, rows: Array) -> tuple[Array, Array, tuple]:
    """The slots' cosines and sines with the shared ones filled in, and room for the rest."""
    first_fixed = len(shared) + rows.shape[1]
    trig = new_vectors(program.signs, 2 * (first_fixed + len(program.fixed)))
    n_angles = len(shared) + len(program.fixed) + rows.shape[1] * lane_count(trig)
    size = n_angles // lane_count(shared) + 1
    room = new_vectors(shared, size), new_vectors(shared, size), new_vectors(shared, size)
    clear(room[0])
    for first_slot, angles in ((np.int64(0), shared), (first_fixed, program.fixed)):
        _shared_trig(trig, first_slot, angles, room)
    return trig, new_vectors(trig, 4 * len(program.runs)), room


@helper
def _shared_trig(trig: Array, first_slot: int, shared: Array, room: tuple) -> None:
    """Fill the vectors (cos, sin) of half of each angle, equal in all lanes.

    `room` is three float64 arrays to work in, each of whole vectors and long enough for the angles.
    """
    angles, cos, sin = room
    for j in range(len(shared)):
        angles[j] = shared[j]
    half_angle_trig(angles, len(shared), cos, sin)
    for j in range(len(shared)):
        store(trig, 2 * (first_slot + j), splat(trig, cos[j]))
        store(trig, 2 * (first_slot + j) + 1, splat(trig, sin[j]))


@helper
def row_trig(
    trig: Array, first_slot: int, rows: Array, first_row: int, n_rows: int, room: tuple
) -> None:
    """The same with one row per lane. Lanes beyond `n_rows` repeat the last row."""
    angles, cos, sin = room
    # Unsigned indices spare the test for a negative one, so these loops become vector moves.
    lanes, width = np.uint64(lane_count(trig)), np.uint64(rows.shape[1])
    for lane in range(lanes):
        row = min(np.uint64(first_row) + lane, np.uint64(first_row + n_rows - 1))
        for j in range(width):
            angles[j * lanes + lane] = rows[row, j]
    half_angle_trig(angles, np.int64(width * lanes), cos, sin)
    for j in range(width):
        at = np.uint64(2 * (first_slot + np.int64(j))) * lanes
        for lane in range(lanes):
            trig[at + lane] = cos[j * lanes + lane]
            trig[at + lanes + lane] = sin[j * lanes + lane]


@helper
def fuse_angles(program: Program, trig: Array, fused: Array) -> None:
    """Multiply each run's rotations into its quaternion."""
    for run in range(len(program.runs)):
        w, x = splat(trig, 1.0), splat(trig, 0.0)
        y = z = x
        for r in range(program.runs[run, 0], program.runs[run, 1]):
            axis, slot = program.rotations[r, 0], program.rotations[r, 1]
            c, s = load(trig, 2 * slot), load(trig, 2 * slot + 1)
            w, x, y, z = turned(axis, c, s, w, x, y, z)
        store(fused, 4 * run, w)
        store(fused, 4 * run + 1, x)
        store(fused, 4 * run + 2, y)
        store(fused, 4 * run + 3, z)


@helper
def turned(axis: int, c: Any, s: Any, w: Any, x: Any, y: Any, z: Any) -> Any:
    """A quaternion followed by a rotation, of whose half angle `c` and `s` are cosine and sine."""
    if axis == 0:
        return c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
    if axis == 1:
        return c * w - s * y, c * x + s * z, c * y + s * w, c * z - s * x
    return c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w


@helper
def angle_gradients(program: Program, trig: Array, torques: Array, by_slot: Array) -> None:
    """Add each rotation's derivative to its slot.

    A run's *torque* is Im <adjoint| (X, Y, Z) |state> just after it. The derivative of the last
    rotation is the torque along its axis; turning the torque back gives the one before.
    """
    for run in range(len(program.runs)):
        x, y, z = load(torques, 3 * run), load(torques, 3 * run + 1), load(torques, 3 * run + 2)
        first = program.runs[run, 0]
        for r in range(program.runs[run, 1] - 1, first - 1, -1):
            axis, slot = program.rotations[r, 0], program.rotations[r, 1]
            store(by_slot, slot, load(by_slot, slot) + (x if axis == 0 else y if axis == 1 else z))
            if r == first:
                break
            half_c, half_s = load(trig, 2 * slot), load(trig, 2 * slot + 1)
            c, s = half_c * half_c - half_s * half_s, (half_c + half_c) * half_s
            if axis == 0:
                y, z = c * y + s * z, c * z - s * y
            elif axis == 1:
                z, x = c * z + s * x, c * x - s * z
            else:
                x, y = c * x + s * y, c * y - s * x


@helper
def begin(program: Program, starts: Any, first_row: int, n_rows: int, state: Array) -> None:
    """Set a group's state to |0...0>, or to its rows of given states.

    `starts` holds those, of shape (N, 2^n) and any norm, room for N scales, the basis state in
    lane 0 of each vector, and what to XOR onto that for each lane.
    """
    lanes = lane_count(state)
    if starts is None:
        clear(state)
        for lane in range(1 if program.lane_bits else lanes):
            state[lane] = 1.0
    else:
        given, scales, by_vector, by_lane = starts
        for row in range(first_row, first_row + n_rows):
            scales[row] = 1 / _norm(given[row].view(np.float64))
        for v in range(program.n_vectors):
            for lane in range(lanes):
                own = np.uint64(first_row + min(lane, n_rows - 1))
                amplitude = given[own, np.uint64(by_vector[v] ^ by_lane[lane])]
                at = np.uint64(2 * v * lanes + lane)
                state[at] = amplitude.real * scales[own]
                state[at + np.uint64(lanes)] = amplitude.imag * scales[own]


@helper
def _norm(numbers: Array) -> float:
    n_vectors, squares = len(numbers) // lane_count(numbers), splat(numbers, 0.0)
    for v in range(n_vectors):
        squares = squares + load(numbers, v) * load(numbers, v)
    total = lane_sum(squares)
    for i in range(n_vectors * lane_count(numbers), len(numbers)):
        total += numbers[i] * numbers[i]
    return math.sqrt(total)


@helper
def lane_signs(program: Program, read: int, vector: int) -> Any:
    """(-1)^parity(i & read) for the stored indices i of one vector."""
    signs = load(program.signs, read & ((1 << program.lane_bits) - 1))  # The lane's own bits.
    return signs * splat(signs, 1 - 2 * parity((read >> program.lane_bits) & vector))


@helper
def _pair(k: int, flip: int, read: int) -> tuple[int, int]:
    """The k-th pair of amplitudes: first the one where the qubit reads 0."""
    pivot = read & -read  # The lowest bit that the qubit reads.
    i = k + (k & -pivot)  # k with a zero inserted at the pivot.
    i |= pivot & -parity(i & read)  # Set the pivot if the qubit would otherwise read 1.
    return i, i ^ flip


@helper
def turn_pair(state: Array, i: int, j: int, w: Any, x: Any, y: Any, z: Any) -> Any:
    """Apply a quaternion to one pair. Returns the amplitudes from before."""
    ar, ai = load(state, 2 * i), load(state, 2 * i + 1)
    br, bi = load(state, 2 * j), load(state, 2 * j + 1)
    store(state, 2 * i, w * ar + z * ai - y * br + x * bi)
    store(state, 2 * i + 1, w * ai - z * ar - y * bi - x * br)
    store(state, 2 * j, y * ar + x * ai + w * br - z * bi)
    store(state, 2 * j + 1, y * ai - x * ar + w * bi + z * br)
    return ar, ai, br, bi


@helper
def apply_run(program: Program, run: int, fused: Array, base: int, tile: Array) -> None:
    """Apply one run to the tile whose first vector is `base`."""
    flip, read, pairs = program.runs[run, 2], program.runs[run, 3], program.runs[run, 4]
    # In lanes where the qubit reads 1 at the tile's base, the pair is swapped: X U X.
    sign = lane_signs(program, program.runs[run, 5], base)
    w, x = load(fused, 4 * run), load(fused, 4 * run + 1)
    y, z = sign * load(fused, 4 * run + 2), sign * load(fused, 4 * run + 3)
    for k in range(pairs):
        i, j = _pair(k, flip, read)
        turn_pair(tile, i, j, w, x, y, z)


@helper
def undo_run(
    program: Program, run: int, fused: Array, base: int, tile: Array, adjoint: Array, torques: Array
) -> None:
    """Add the tile's share of the run's torque, and undo the run on the state and its adjoint."""
    flip, read, pairs = program.runs[run, 2], program.runs[run, 3], program.runs[run, 4]
    sign, zero = lane_signs(program, program.runs[run, 5], base), splat(tile, 0.0)
    w, x = load(fused, 4 * run), zero - load(fused, 4 * run + 1)
    y, z = zero - sign * load(fused, 4 * run + 2), zero - sign * load(fused, 4 * run + 3)
    tx = ty = tz = zero
    for k in range(pairs):
        i, j = _pair(k, flip, read)
        ar, ai, br, bi = turn_pair(tile, i, j, w, x, y, z)
        cr, ci, dr, di = turn_pair(adjoint, i, j, w, x, y, z)
        tx = tx + (cr * bi - ci * br + dr * ai - di * ar)
        ty = ty + (dr * ar + di * ai - cr * br - ci * bi)
        tz = tz + (cr * ai - ci * ar - dr * bi + di * br)
    store(torques, 3 * run, load(torques, 3 * run) + tx)
    store(torques, 3 * run + 1, load(torques, 3 * run + 1) + sign * ty)
    store(torques, 3 * run + 2, load(torques, 3 * run + 2) + sign * tz)
