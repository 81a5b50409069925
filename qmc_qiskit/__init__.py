"""Multiclass quantum classifiers on Qiskit."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qmc_qiskit.backends import (
        Aer,
        BackendError,
        BudgetError,
        Device,
        Estimate,
        IBMRuntime,
        Journal,
        Native,
        Primitives,
    )
    from qmc_qiskit.circuits import ModelCircuit, reuploading_circuit
    from qmc_qiskit.classifier import QuantumClassifier
    from qmc_qiskit.losses import CrossEntropy, FidelityLoss
    from qmc_qiskit.model import Measurement, QuantumModel
    from qmc_qiskit.observables import PauliSet, ProjectorSet

__all__ = [
    "Aer",
    "BackendError",
    "BudgetError",
    "CrossEntropy",
    "Device",
    "Estimate",
    "FidelityLoss",
    "IBMRuntime",
    "Journal",
    "Measurement",
    "ModelCircuit",
    "Native",
    "PauliSet",
    "Primitives",
    "ProjectorSet",
    "QuantumClassifier",
    "QuantumModel",
    "reuploading_circuit",
]


def __getattr__(name: str) -> Any:
    """Import on first use, lowest layer first, so that `qmc-qiskit --help` loads no Qiskit."""
    if name in __all__:
        for part in ("observables", "circuits", "backends", "losses", "model", "classifier"):
            module = importlib.import_module(f"{__name__}.{part}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
