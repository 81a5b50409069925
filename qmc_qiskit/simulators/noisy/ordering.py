"""Fusing a noisy circuit into blocks, and ordering them so that the state stays small.

A qubit enters the state just before its first two-qubit gate and leaves it after its last one. In
a circuit on a line, a good order therefore holds about as many qubits as there are layers.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.noisy.circuit import NoisyCircuit, Turn


@dataclass
class Run:
    """Consecutive steps on one qubit: `fixed[0]`, a turn by `columns[0]`, `fixed[1]`, and so on."""

    fixed: list[Array] = field(default_factory=lambda: [np.eye(4)])
    columns: list[int] = field(default_factory=list)

    def then(self, matrix: Array) -> "Run":
        self.fixed[-1] = matrix @ self.fixed[-1]
        return self


class Block(NamedTuple):
    """A run on each of two qubits, and then a channel on both."""

    qubits: tuple[int, ...]
    runs: tuple[Run, ...]
    matrix: Array


def fuse(circuit: NoisyCircuit) -> tuple[list[Block], dict[int, Run]]:
    """The circuit's blocks, and each qubit's run after its last block."""
    blocks: list[Block] = []
    open_runs: dict[int, Run] = defaultdict(Run)
    for step in circuit.steps:
        if isinstance(step, Turn):
            open_runs[step.qubit].columns.append(step.column)
            open_runs[step.qubit].fixed.append(np.eye(4))
        elif len(step.qubits) == 1:
            open_runs[step.qubits[0]].then(step.matrix)
        elif (
            blocks and blocks[-1].qubits == step.qubits and open_runs.keys().isdisjoint(step.qubits)
        ):
            blocks[-1] = blocks[-1]._replace(matrix=step.matrix @ blocks[-1].matrix)
        else:
            runs = tuple(open_runs.pop(qubit, Run()) for qubit in step.qubits)
            blocks.append(Block(step.qubits, runs, step.matrix))
    return blocks, open_runs


def narrow_order(blocks: list[Block]) -> list[Block]:
    """The blocks in an order that always finishes the qubit that needs the fewest new ones."""
    # For each qubit, bit masks of the blocks and of the qubits in the past of its last block.
    past: dict[int, tuple[int, int]] = {}
    for index, block in enumerate(blocks):
        first, second = (past.get(qubit, (0, 1 << qubit)) for qubit in block.qubits)
        joined = first[0] | second[0] | (1 << index), first[1] | second[1]
        past |= dict.fromkeys(block.qubits, joined)
    order, done, entered = [], 0, 0
    while past:
        qubit = min(past, key=lambda q: ((past[q][1] & ~entered).bit_count(), past[q][0]))
        needed, qubits = past.pop(qubit)
        order += [block for i, block in enumerate(blocks) if ((needed & ~done) >> i) & 1]
        done, entered = done | needed, entered | qubits
    return order
