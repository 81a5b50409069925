"""One observable per class, and the bases in which they are measured."""

from qmc_qiskit.observables.base import ObservableSet, Terms
from qmc_qiskit.observables.bases import Basis
from qmc_qiskit.observables.named import NAMED_SETS, circuit_width, named_set
from qmc_qiskit.observables.sets import PauliSet, ProjectorSet, set_from_json

__all__ = [
    "NAMED_SETS",
    "Basis",
    "ObservableSet",
    "PauliSet",
    "ProjectorSet",
    "Terms",
    "circuit_width",
    "named_set",
    "set_from_json",
]
