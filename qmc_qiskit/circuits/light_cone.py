"""Which gates can change the value of an observable."""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits.lowering import LoweredCircuit


def in_light_cone(circuit: LoweredCircuit, x: Array, z: Array) -> list[bool]:
    """Whether each gate can change some Pauli strings, or any product of them.

    The strings are carried backwards through the circuit. A gate that commutes with all of them
    has no effect. Otherwise a rotation's axis joins them, and a CX spreads them in the direction
    in which it really acts.

    Args:
        circuit: The lowered circuit.
        x: Shape (K, n). The X part of each string.
        z: Shape (K, n). The Z part of each string.
    """
    # Bit k of has_x[q] says that string k holds X or Y on qubit q.
    has_x, has_z = (
        [sum(1 << int(k) for k in np.flatnonzero(column)) for column in part.T] for part in (x, z)
    )
    fresh, live = 1 << len(x), []
    for gate in reversed(circuit.gates):
        if gate.name == "cx":
            control, target = gate.qubits
            live.append(bool(has_x[control] or has_z[target]))
            has_x[target] ^= has_x[control]
            has_z[control] ^= has_z[target]
            continue
        (q,) = gate.qubits
        acts = {"rx": has_z[q], "ry": has_x[q] ^ has_z[q], "rz": has_x[q]}[gate.name] != 0
        if acts:
            has_x[q] |= fresh * (gate.name != "rz")
            has_z[q] |= fresh * (gate.name != "rx")
            fresh <<= 1
        live.append(acts)
    return live[::-1]


def live_gates(circuit: LoweredCircuit, x: Array, z: Array) -> Array:
    """Whether each of the G parameterised gates can change the strings."""
    live = zip(circuit.gates, in_light_cone(circuit, x, z), strict=True)
    return np.array([is_live for gate, is_live in live if gate.slot >= 0], dtype=bool)


def unseen_inputs(circuit: LoweredCircuit, live: Array) -> set[int]:
    """The columns of the parameters that reach no live gate. Inputs come first."""
    angles = circuit.angles
    return set(angles.columns.values()) - angles.columns_behind(circuit.gate_slots[live])
