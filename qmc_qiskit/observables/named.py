"""The observable sets that can be asked for by name."""

from collections.abc import Callable
from typing import NamedTuple

from qmc_qiskit import checks
from qmc_qiskit.observables.base import ObservableSet
from qmc_qiskit.observables.sets import PauliSet, ProjectorSet


class Family(NamedTuple):
    """How to build a set from (classes, qubits), and the fewest qubits for so many classes."""

    build: Callable[[int, int], ObservableSet]
    fewest_qubits: Callable[[int], int]


NAMED_SETS = {
    "pauli": Family(PauliSet.commuting, int.bit_length),
    "projector": Family(lambda k, _: ProjectorSet(k), lambda k: ProjectorSet(k).n_measured),
    "noncommuting": Family(PauliSet.noncommuting, lambda k: -(-k // 3)),
}


def circuit_width(observables: str | ObservableSet, n_classes: int, preferred: int) -> int:
    """`preferred`, unless the observables need more qubits or fix their number."""
    if isinstance(observables, ObservableSet):
        terms = observables.terms
        return terms.n_qubits if terms.fixes_width else max(terms.n_qubits, preferred)
    family = NAMED_SETS[checks.choice("observables", observables, NAMED_SETS)]
    return max(family.fewest_qubits(n_classes), preferred)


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
