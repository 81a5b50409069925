"""What a device's target says about its parts."""

import copy
import math
import statistics
from collections import Counter
from collections.abc import Collection
from typing import Any

from qiskit.transpiler import InstructionProperties, Target

# A gate or a readout with this error carries no information. IBM marks dead couplers with 1.
BROKEN_ERROR = 0.5
# A coupler's static ZZ is outlying above this many times the chip's median, and above these hertz.
OUTLYING_ZZ, HARMLESS_ZZ = 5, 20e3


def is_device(target: Target | None) -> bool:
    """Whether a target has couplers, as a chip does and an ideal simulator does not."""
    return target is not None and target.build_coupling_map() is not None


def error_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """The calibrated error of one instruction, or 0 where there is none."""
    return getattr(target.get(name, {}).get(qubits), "error", None) or 0.0


def more_of(target: Target, name: str, qubits: tuple[int, ...]) -> dict[str, Any]:
    """The properties of one instruction beside its error and duration. See `with_properties`."""
    return getattr(target.get(name, {}).get(qubits), "more", {})


def is_broken(target: Target, name: str, qubits: tuple[int, ...]) -> bool:
    """Whether an instruction is useless there. IBM's targets omit what is not operational."""
    omitted = name in target and None not in target[name] and qubits not in target[name]
    return omitted or error_of(target, name, qubits) >= BROKEN_ERROR


def duration_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """The calibrated seconds of one instruction, or 0 where there are none."""
    return getattr(target.get(name, {}).get(qubits), "duration", None) or 0.0


def coherence_times(target: Target, qubit: int) -> tuple[float, float]:
    """T1 and T2. No qubit can have a T2 above twice its T1, whatever was measured."""
    properties = (of_all := target.qubit_properties) and of_all[qubit]
    t1, t2 = (getattr(properties, name, None) or math.inf for name in ("t1", "t2"))
    return t1, min(t2, 2 * t1)


def without_outlying_zz(target: Target, wanted: Collection[int | None] = ()) -> Target:
    """The target with one qubit of each coupler of outlying ZZ marked as broken, if it has any.

    Static ZZ acts whenever both qubits are in use, with or without a gate between them. The one
    that is marked is not among the `wanted`, and has fewer couplers or else the worse readout.
    """
    zz = {
        frozenset(qubits): hertz
        for name in target
        for qubits in target[name]
        if qubits and len(qubits) == 2 and (hertz := more_of(target, name, qubits).get("zz"))
    }
    most = max(OUTLYING_ZZ * statistics.median(zz.values() or [0]), HARMLESS_ZZ)
    if not (outlying := [pair for pair, hertz in zz.items() if hertz > most]):
        return target
    couplers = set(map(frozenset, target.build_coupling_map().get_edges()))
    degree, shunned = Counter(qubit for pair in couplers for qubit in pair), set[int]()
    for pair in outlying:
        if shunned.isdisjoint(pair) and (ends := sorted(pair.difference(wanted))):
            shunned.add(min(ends, key=lambda q: (degree[q], -error_of(target, "measure", (q,)))))
    marked = copy.deepcopy(target)
    for name in target:
        for qubits in filter(None, target[name]):
            if not shunned.isdisjoint(qubits):
                broken = InstructionProperties(duration_of(target, name, qubits), 1.0)
                marked.update_instruction_properties(name, qubits, broken)
    return marked


def working_part(target: Target) -> Target:
    """The target without its broken couplers, and with no coupler to a broken qubit."""
    dead = {
        qubits[0]
        for name in target
        for qubits in target[name]
        if qubits and len(qubits) == 1 and error_of(target, name, qubits) >= BROKEN_ERROR
    }
    working = Target(
        num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties
    )
    for name, places in target.items():
        if None not in places:
            kept = {
                qubits: properties
                for qubits, properties in places.items()
                if len(qubits) == 1
                or (dead.isdisjoint(qubits) and error_of(target, name, qubits) < BROKEN_ERROR)
            }
            working.add_instruction(target.operation_from_name(name), kept, name)
    return working
