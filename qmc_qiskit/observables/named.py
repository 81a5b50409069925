"""The observable sets that can be asked for by name."""

from collections.abc import Callable
from typing import NamedTuple

from qmc_qiskit import checks
from qmc_qiskit.observables.sets import ObservableSet, PauliSet, ProjectorSet


class Family(NamedTuple):
    """How to build a set from (classes, qubits), and the fewest qubits for so many classes."""

    build: Callable[[int, int], ObservableSet]
    fewest_qubits: Callable[[int], int]


NAMED_SETS = {
    "pauli": Family(PauliSet.commuting, int.bit_length),
    "projector": Family(lambda k, _: ProjectorSet(k), lambda k: ProjectorSet(k).n_measured),
    "noncommuting": Family(PauliSet.noncommuting, lambda k: -(-k // 3)),
}


def qubits_needed(observables: str | ObservableSet, n_classes: int) -> int:
    """The fewest qubits on which `observables` tells `n_classes` classes apart."""
    if isinstance(observables, ObservableSet):
        return observables.n_qubits
    family = NAMED_SETS[checks.choice("observables", observables, NAMED_SETS)]
    return family.fewest_qubits(n_classes)


def named_set(observables: str | ObservableSet, n_classes: int, n_qubits: int) -> ObservableSet:
    """The set that a name stands for. A set passes through if it has `n_classes` members."""
    if not isinstance(observables, ObservableSet):
        family = NAMED_SETS[checks.choice("observables", observables, NAMED_SETS)]
        return family.build(n_classes, n_qubits)
    if observables.n_classes != n_classes:
        raise ValueError(
            f"The labels have {n_classes} classes, but there are {observables.n_classes} "
            "observables. Each class needs exactly one."
        )
    return observables
