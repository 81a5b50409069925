"""Compiled code for terms: their values, and the adjoint state that a cotangent makes."""

import functools
import operator
from typing import NamedTuple

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import helper
from qmc_qiskit.simulators.statevector.fusion import Frame
from qmc_qiskit.simulators.statevector.gates import lane_signs
from qmc_qiskit.simulators.statevector.program import Program
from qmc_qiskit.simulators.vectors import lane_count, load, parity, splat, store, swap_lanes


class TermTable(NamedTuple):
    """Terms in the frame of a final state: Pauli strings or, without any, projectors.

    Attributes:
        paulis: Rows of (flip, read, number of Y letters).
        outcomes: What the measured qubits read in lane 0 of each vector.
        lane_outcomes: What to XOR onto that for each lane.
        size: K, the number of terms.
    """

    paulis: Array
    outcomes: Array
    lane_outcomes: Array
    size: int


def pauli_table(frame: Frame, x: Array, z: Array) -> TermTable:
    """Strings with the X and Z parts `x` and `z`, each of shape (K, n)."""

    def stored(masks: list[int], qubits: Array) -> int:
        return functools.reduce(operator.xor, (masks[q] for q in np.flatnonzero(qubits)), 0)

    rows = [
        (stored(frame.flips, xs), stored(frame.reads, zs), (xs & zs).sum())
        for xs, zs in zip(x, z, strict=True)
    ]
    nothing = np.empty(0, np.int64)
    return TermTable(np.array(rows, dtype=np.int64), nothing, nothing, len(rows))


def projector_table(program: Program, frame: Frame, qubits: range | tuple, size: int) -> TermTable:
    """The probabilities that `qubits` read 0, 1, ..., `size - 1`."""
    outcomes = frame.outcomes(qubits, range(program.lane_bits, len(frame.reads)))
    by_lane = frame.outcomes(qubits, range(program.lane_bits))
    lanes = round(len(program.signs) ** 0.5)
    return TermTable(np.empty((0, 3), np.int64), outcomes, np.resize(by_lane, lanes), size)


@helper
def read_values(
    program: Program, terms: TermTable, state: Array, values: Array, start: int, stop: int
) -> None:
    """Fill vector k of `values` with each lane's share of term k, over a range of the state."""
    lanes, zero = lane_count(state), splat(state, 0.0)
    for k in range(len(terms.paulis)):
        flip, read, n_y = terms.paulis[k, 0], terms.paulis[k, 1], terms.paulis[k, 2]
        total = zero
        for v in range(start, stop):
            ar, ai = load(state, 2 * v), load(state, 2 * v + 1)
            br, bi = _flipped(program, state, v, flip)
            # Each Y brings a factor i: an odd count takes the imaginary part, and two a sign.
            product = bi * ar - br * ai if n_y & 1 else br * ar + bi * ai
            total = total + product * splat(state, 1 - 2 * parity((read >> program.lane_bits) & v))
        store(values, k, total * lane_signs(program, read, 0) * splat(state, 1 - (n_y & 2)))
    if len(terms.paulis) == 0:
        for k in range(terms.size):
            store(values, k, zero)
        for v in range(start, stop):
            for lane in range(lanes):
                k = terms.outcomes[v] ^ terms.lane_outcomes[lane]
                if k < terms.size:
                    re, im = state[2 * v * lanes + lane], state[(2 * v + 1) * lanes + lane]
                    values[k * lanes + lane] += re * re + im * im


@helper
def start_adjoint(
    program: Program,
    terms: TermTable,
    state: Array,
    cotangent: Array,
    adjoint: Array,
    start: int,
    stop: int,
) -> None:
    """Set a range of `adjoint` to the sum over k of cotangent[k] times term k times `state`."""
    lanes, zero = lane_count(state), splat(state, 0.0)
    for k in range(len(terms.paulis)):
        flip, read, n_y = terms.paulis[k, 0], terms.paulis[k, 1], terms.paulis[k, 2]
        # (P state)[i] = (-i)^n_y (-1)^parity(i & read) state[i ^ flip]
        factor = load(cotangent, k) * lane_signs(program, read, 0) * splat(state, 1 - (n_y & 2))
        for v in range(start, stop):
            re, im = _flipped(program, state, v, flip)
            if n_y & 1:
                re, im = im, zero - re
            scale = factor * splat(state, 1 - 2 * parity((read >> program.lane_bits) & v))
            store(adjoint, 2 * v, scale * re + (load(adjoint, 2 * v) if k else zero))
            store(adjoint, 2 * v + 1, scale * im + (load(adjoint, 2 * v + 1) if k else zero))
    if len(terms.paulis) == 0:
        for v in range(start, stop):
            for lane in range(lanes):
                k = terms.outcomes[v] ^ terms.lane_outcomes[lane]
                weight = cotangent[k * lanes + lane] if k < terms.size else 0.0
                at = 2 * v * lanes + lane
                adjoint[at], adjoint[at + lanes] = weight * state[at], weight * state[at + lanes]


@helper
def _flipped(program: Program, state: Array, vector: int, flip: int) -> tuple:
    """The amplitudes at `i ^ flip`, for the stored indices i of one vector."""
    # The high bits of the flip choose another vector, and its low bits swap that vector's lanes.
    other, lane_flip = vector ^ (flip >> program.lane_bits), flip & ((1 << program.lane_bits) - 1)
    re, im = load(state, 2 * other), load(state, 2 * other + 1)
    return (swap_lanes(re, lane_flip), swap_lanes(im, lane_flip)) if lane_flip else (re, im)
