"""Many rows as one Aer state, in which the lowest qubits number the rows.

Aer's cost for a narrow circuit is in each experiment and not in its amplitudes. Here a run of
rotations is one multiplexer for the whole batch, which picks each row's matrix by those qubits.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from qiskit_aer.backends.controller_wrappers import AerStateWrapper

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import LoweredCircuit

# Beyond this width a batch gains little on experiments, which run on all cores.
MAX_QUBITS = 10
# A batch's state stays in the processor's cache, and so do its matrices.
STATE_BITS, MAX_ROW_BITS = 15, 9
# From this width on, a CX costs more than twice as many matrices in the multiplexer before it.
ABSORBING_QUBITS = 5
# Takes a quaternion (w, x, y, z) to the real and imaginary parts of `w - i(xX + yY + zZ)`.
_TO_MATRIX = (
    np.array([[1, 0, 0, 1], [0, -1j, -1j, 0], [0, -1, 1, 0], [-1j, 0, 0, 1j]]).view(float).copy()
)
_OF_THREAD = threading.local()


class Operation(NamedTuple):
    """A run of rotations on `target`, then a CX from `control` onto it. Either may be missing."""

    target: int
    run: int | None = None
    control: int | None = None


class AerBatches:
    """Evolves the rows of one circuit, a batch at a time."""

    def __init__(self, circuit: LoweredCircuit):
        self._n_qubits = circuit.n_qubits
        self._batch_rows = 1 << min(STATE_BITS - circuit.n_qubits, MAX_ROW_BITS)
        self._operations, self._varies = _schedule(circuit)

    def __call__(self, quaternions: Array) -> Array:
        """The (N, 2^n) states, from runs of shape (4, N, runs)."""
        n_rows, size = quaternions.shape[1], self._batch_rows
        states = np.empty((1 << self._n_qubits, n_rows), dtype=complex)
        for start in range(0, n_rows, size):
            states[:, start : start + size] = self._evolved(quaternions[:, start : start + size])
        return states.T

    def _evolved(self, quaternions: Array) -> Array:
        """Shape (2^n, B). The states of one batch."""
        _, n_rows, n_runs = quaternions.shape
        low = max(n_rows - 1, 1).bit_length()
        # The rows that fill up a power of two have no amplitude, so any matrix will do for them.
        parts = np.zeros((n_runs, 1 << low, 8))
        np.matmul(quaternions.T, _TO_MATRIX, out=parts[:, :n_rows])
        matrices = parts.view(complex).reshape(n_runs, 1 << low, 2, 2)
        start = np.zeros(1 << (self._n_qubits + low), dtype=complex)
        start[:n_rows] = 1
        state, numbering = _aer_state(), list(range(low))
        try:
            state.initialize_statevector(self._n_qubits + low, start, True)
            for target, run, control in self._operations:
                if run is None:
                    state.apply_cx([low + control, low + target])
                elif control is not None:
                    both = np.concatenate([matrices[run], matrices[run, :, ::-1]])
                    state.apply_multiplexer([*numbering, low + control], [low + target], both)
                elif self._varies[run]:
                    state.apply_multiplexer(numbering, [low + target], matrices[run])
                else:
                    state.apply_unitary([low + target], matrices[run, 0])
            return state.move_to_ndarray().reshape(-1, 1 << low)[:, :n_rows]
        finally:
            state.clear()


def _schedule(circuit: LoweredCircuit) -> tuple[list[tuple[int, Any, Any]], list[bool]]:
    """The operations, and whether each run differs between rows. Runs are numbered as they open."""
    operations: list[tuple[int, Any, Any]] = []
    varies: list[bool] = []
    open_runs: dict[int, int] = {}
    for gate in circuit.gates:
        if gate.name != "cx":
            if (run := open_runs.setdefault(gate.qubits[0], len(varies))) == len(varies):
                varies.append(False)
            varies[run] |= gate.slot >= circuit.angles.n_shared
            continue
        control, target = gate.qubits
        if control in open_runs:
            operations.append(Operation(control, open_runs.pop(control)))
        before = open_runs.pop(target, None)
        if before is not None and not (varies[before] and circuit.n_qubits >= ABSORBING_QUBITS):
            operations.append(Operation(target, before))
            before = None
        operations.append(Operation(target, before, control))
    return operations + [Operation(*last) for last in open_runs.items()], varies


def _aer_state() -> Any:
    """This thread's handle on Aer. Making one takes as long as a small batch."""
    if not hasattr(_OF_THREAD, "state"):
        _OF_THREAD.state = AerStateWrapper()
        options = {"method": "statevector", "fusion_enable": "false", "max_parallel_threads": "1"}
        for option in options.items():
            _OF_THREAD.state.configure(*option)
    return _OF_THREAD.state
