"""The same forward and adjoint sweeps in plain NumPy, gate by gate. The tests compare the two."""

from collections.abc import Sequence

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Gate

_PAULIS = {
    "rx": np.array([[0, 1], [1, 0]], dtype=complex),
    "ry": np.array([[0, -1j], [1j, 0]]),
    "rz": np.array([[1, 0], [0, -1]], dtype=complex),
}


def final_state(gates: Sequence[Gate], n_qubits: int, slots: Array) -> Array:
    """The 2^n amplitudes for one row, given the angle of every slot."""
    state = np.zeros(1 << n_qubits, dtype=complex)
    state[0] = 1
    for gate in gates:
        state = _apply(gate, slots, state, +1)
    return state


def slot_gradient(gates: Sequence[Gate], slots: Array, state: Array, adjoint: Array) -> Array:
    """The gradient of <O> by slot, from the final `state` and `adjoint = O @ state`."""
    gradient = np.zeros(len(slots))
    for gate in reversed(gates):
        if gate.slot >= 0:
            gradient[gate.slot] += np.vdot(adjoint, _generator(gate, state)).imag
        state, adjoint = _apply(gate, slots, state, -1), _apply(gate, slots, adjoint, -1)
    return gradient


def _apply(gate: Gate, slots: Array, state: Array, direction: int) -> Array:
    if gate.name == "cx":
        index = np.arange(len(state))
        control, target = gate.qubits
        # Flip the target's bit of each index whose control bit is set.
        return state[index ^ (((index >> control) & 1) << target)]
    half = direction * (slots[gate.slot] if gate.slot >= 0 else gate.angle) / 2
    return np.cos(half) * state - 1j * np.sin(half) * _generator(gate, state)


def _generator(gate: Gate, state: Array) -> Array:
    return (_PAULIS[gate.name] @ state.reshape(-1, 2, 1 << gate.qubits[0])).ravel()
