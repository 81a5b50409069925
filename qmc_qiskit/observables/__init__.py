"""One observable per class, and the bases in which they are measured."""

from qmc_qiskit.observables.bases import Basis
from qmc_qiskit.observables.named import NAMED_SETS, named_set, qubits_needed
from qmc_qiskit.observables.sets import ObservableSet, PauliSet, ProjectorSet, set_from_json

__all__ = [
    "NAMED_SETS",
    "Basis",
    "ObservableSet",
    "PauliSet",
    "ProjectorSet",
    "named_set",
    "qubits_needed",
    "set_from_json",
]
