"""Bridges to qiskit-machine-learning and PyTorch. Each is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

from qmc_qiskit import checks

if TYPE_CHECKING:
    from qmc_qiskit.interop.images import ImageClassifier
    from qmc_qiskit.interop.layer import QuantumLayer
    from qmc_qiskit.interop.qnn import as_qnn

__all__ = ["ImageClassifier", "QuantumLayer", "as_qnn"]
_HOMES = {"ImageClassifier": "images", "QuantumLayer": "layer", "as_qnn": "qnn"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "as_qnn":
        checks.import_extra("torch", "torch")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
