"""Compiled code for runs of rotations: fusing their angles, applying them, and undoing them.

A fused run is the unit quaternion (w, x, y, z), the matrix `w - i(xX + yY + zZ)`, one per lane.
"""

import math

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_helper, helper
from qmc_qiskit.simulators.statevector.program import Program
from qmc_qiskit.simulators.trigonometry import half_angle_trig
from qmc_qiskit.simulators.vectors import (
    Vector,
    clear,
    lane_count,
    lane_sum,
    load,
    new_vectors,
    parity,
    splat,
    store,
)

# The (cos, sin) of each slot's half angle, the runs' quaternions, and three float64 buffers.
Workspace = tuple[Array, Array, tuple[Array, Array, Array]]
# The rows that share vectors: their subcircuit, the first of them, and their number.
Group = tuple[int, int, int]
Quaternion = tuple[Vector, Vector, Vector, Vector]


@allocating_helper
def new_workspace(program: Program) -> Workspace:
    """Room to fuse angles in, with the fixed ones filled in."""
    fixed, n_slots = program.fixed, program.slots.shape[1]
    trig = new_vectors(program.signs, 2 * (n_slots + len(fixed)))
    n_angles = len(fixed) + program.n_shared + (n_slots - program.n_shared) * lane_count(trig)
    size = n_angles // lane_count(fixed) + 1
    room = new_vectors(fixed, size), new_vectors(fixed, size), new_vectors(fixed, size)
    clear(room[0])
    for j in range(len(fixed)):
        room[0][j] = fixed[j]
    _fill_shared_trig(trig, n_slots, len(fixed), room)
    return trig, new_vectors(trig, 4 * len(program.runs)), room


@helper
def _fill_shared_trig(trig: Array, first_slot: int, count: int, room: tuple) -> None:
    """Fill so many slots' vectors from the angles in `room[0]`, equal in all lanes."""
    angles, cos, sin = room
    half_angle_trig(angles, count, cos, sin)
    for j in range(count):
        store(trig, 2 * (first_slot + j), splat(trig, cos[j]))
        store(trig, 2 * (first_slot + j) + 1, splat(trig, sin[j]))


@helper
def fuse_group(program: Program, given: tuple, group: Group, is_new: bool, work: Workspace) -> None:
    """Fill in a group's quaternions. `is_new` says that the last group had another subcircuit.

    `given` is `Angles.shared` and `Angles.rows`. Lanes beyond the group's rows repeat the last.
    """
    (shared, rows), (index, first_row, n_rows), (trig, fused, room) = given, group, work
    slots, (angles, cos, sin) = program.slots[index], room
    if is_new:
        for j in range(program.n_shared):
            angles[j] = shared[slots[j]]
        _fill_shared_trig(trig, np.int64(0), program.n_shared, room)
    # Unsigned indices spare the test for a negative one, so these loops become vector moves.
    lanes, own = np.uint64(lane_count(trig)), slots[program.n_shared :]
    for j in range(np.uint64(len(own))):
        for lane in range(lanes):
            row = min(np.uint64(first_row) + lane, np.uint64(first_row + n_rows - 1))
            angles[j * lanes + lane] = rows[row, np.uint64(own[j] - len(shared))]
    half_angle_trig(angles, len(own) * lane_count(trig), cos, sin)
    for j in range(np.uint64(len(own))):
        at = np.uint64(2 * (program.n_shared + np.int64(j))) * lanes
        for lane in range(lanes):
            trig[at + lane] = cos[j * lanes + lane]
            trig[at + lanes + lane] = sin[j * lanes + lane]
    for run in range(len(program.runs)):
        w, x = splat(trig, 1.0), splat(trig, 0.0)
        y = z = x
        for r in range(program.runs[run, 0], program.runs[run, 1]):
            axis, slot = program.rotations[r, 0], program.rotations[r, 1]
            w, x, y, z = rotate(axis, load(trig, 2 * slot), load(trig, 2 * slot + 1), (w, x, y, z))
        store(fused, 4 * run, w)
        store(fused, 4 * run + 1, x)
        store(fused, 4 * run + 2, y)
        store(fused, 4 * run + 3, z)


@helper
def rotate(axis: int, c: Vector, s: Vector, quaternion: Quaternion) -> Quaternion:
    """Follow a quaternion by the rotation `c - i s (X, Y or Z)`."""
    w, x, y, z = quaternion
    if axis == 0:
        return c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
    if axis == 1:
        return c * w - s * y, c * x + s * z, c * y + s * w, c * z - s * x
    return c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w


@helper
def add_angle_gradients(program: Program, trig: Array, torques: Array, by_slot: Array) -> None:
    """Add each rotation's derivative to its slot.

    A run's *torque* is Im <adjoint| (X, Y, Z) |state> just after it. The derivative of the last
    rotation is the torque along its axis. Rotating the torque back gives that of the one before.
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
def load_states(program: Program, given: tuple | None, group: Group, state: Array) -> None:
    """Set a group's state to |0...0>, or to given states, which it normalises.

    `given` holds their real numbers, shape (N, M, ...), then `locate_outcomes` of all qubits, room
    for (N, M) scales, and 1 if an imaginary part follows each real one or else 0.
    """
    (index, first_row, n_rows), lanes = group, lane_count(state)
    if given is None:
        clear(state)
        for lane in range(1 if program.lane_bits else lanes):
            state[lane] = 1.0
    else:
        vectors, (by_vector, by_lane), scales, is_complex = given
        for row in range(first_row, first_row + n_rows):
            scales[row, index] = 1 / _norm(vectors[row, index])
        for v in range(program.n_vectors):
            for lane in range(lanes):
                own = np.uint64(first_row + min(lane, n_rows - 1)), np.uint64(index)
                at = np.uint64(2 * v * lanes + lane)
                real = (by_vector[v] ^ by_lane[lane]) << is_complex
                imaginary = vectors[own][np.uint64(real + 1)] if is_complex else 0.0
                state[at] = vectors[own][np.uint64(real)] * scales[own]
                state[at + np.uint64(lanes)] = imaginary * scales[own]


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
def lane_signs(program: Program, read: int, vector: int) -> Vector:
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
def _rotate_pair(state: Array, i: int, j: int, quaternion: Quaternion) -> tuple[Vector, ...]:
    """Apply a quaternion to one pair, and return the amplitudes from before."""
    w, x, y, z = quaternion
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
        _rotate_pair(tile, i, j, (w, x, y, z))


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
        ar, ai, br, bi = _rotate_pair(tile, i, j, (w, x, y, z))
        cr, ci, dr, di = _rotate_pair(adjoint, i, j, (w, x, y, z))
        tx = tx + (cr * bi - ci * br + dr * ai - di * ar)
        ty = ty + (dr * ar + di * ai - cr * br - ci * bi)
        tz = tz + (cr * ai - ci * ar - dr * bi + di * br)
    store(torques, 3 * run, load(torques, 3 * run) + tx)
    store(torques, 3 * run + 1, load(torques, 3 * run + 1) + sign * ty)
    store(torques, 3 * run + 2, load(torques, 3 * run + 2) + sign * tz)
