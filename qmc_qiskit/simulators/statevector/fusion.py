"""Fusion of a lowered circuit into one-qubit runs, with the CX gates folded into the addressing.

A CX only permutes basis states, and linearly over GF(2). So no amplitude is ever moved for one.
Instead a `Frame` says where each qubit now lives in the stored index, and a one-qubit gate pairs
the amplitudes at `i` and `i ^ flip`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Gate


@dataclass
class Frame:
    """At stored index i, qubit q reads `parity(i & reads[q])`. X maps i to `i ^ flips[q]`."""

    flips: list[int]
    reads: list[int]
    mixers: Sequence[int] = ()

    @classmethod
    def start(cls, n_qubits: int, mixers: Sequence[int] = ()) -> "Frame":
        """A frame for |0...0>, which is stored at index 0 in every frame.

        The lowest `len(mixers)` bits of the index select a SIMD lane. They go to the last qubits,
        whose flips also toggle the other qubits' bits in `mixers`, so that a gate pairs
        amplitudes of different vectors.
        """
        low = len(mixers)
        flips = [1 << (low + q) for q in range(n_qubits - low)]
        # A qubit that a lane bit toggles must read that bit too, or it would change with it.
        reads = [
            flip | sum(((mixer >> q) & 1) << j for j, mixer in enumerate(mixers))
            for q, flip in enumerate(flips)
        ]
        flips += [(1 << j) | (mixer << low) for j, mixer in enumerate(mixers)]
        return cls(flips, reads + [1 << j for j in range(low)], mixers)

    def outcomes(self, qubits: Iterable[int], bits: range) -> Array:
        """What `qubits` read, as an integer, at every index made of the given stored bits."""
        reads = [self.reads[q] for q in qubits]
        # Setting one stored bit toggles the qubits whose read masks hold it.
        return span([sum(((r >> bit) & 1) << j for j, r in enumerate(reads)) for bit in bits])


class Run(NamedTuple):
    """Consecutive rotations on one qubit, and where that qubit lives at the time."""

    rotations: list[Gate]
    flip: int
    read: int


def gathered(gates: Iterable[Gate]) -> list[list[Gate]]:
    """Each CX by itself, and each run of rotations on one qubit at the place where it begins."""
    groups: list[list[Gate]] = []
    open_runs: dict[int, list[Gate]] = {}
    for gate in gates:
        if gate.name == "cx":
            groups.append([gate])
            for q in gate.qubits:
                open_runs.pop(q, None)
        elif (q := gate.qubits[0]) in open_runs:
            open_runs[q].append(gate)
        else:
            open_runs[q] = [gate]
            groups.append(open_runs[q])
    return groups


def fuse(gates: Iterable[Gate], frame: Frame) -> list[Run]:
    """The circuit as runs. `frame` is advanced to the end of the circuit."""
    runs: list[Run] = []
    for group in gathered(gates):
        if group[0].name == "cx":
            control, target = group[0].qubits
            frame.flips[control] ^= frame.flips[target]
            frame.reads[target] ^= frame.reads[control]
        else:
            (q,) = group[0].qubits
            runs.append(Run(group, frame.flips[q], frame.reads[q]))
    return runs


def span(vectors: Sequence[int]) -> Array:
    """Entry j is the XOR of the vectors that the bits of j select."""
    table = np.zeros(1 << len(vectors), dtype=np.int64)
    for bit, vector in enumerate(vectors):
        table[1 << bit : 2 << bit] = table[: 1 << bit] ^ vector
    return table
