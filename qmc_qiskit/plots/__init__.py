"""Plot helpers. Each draws on `ax`, or on a new one, and returns it."""

from qmc_qiskit.plots.audits import differences, learning_curve
from qmc_qiskit.plots.charts import (
    COLOURS,
    MARKERS,
    MODEL_TYPES,
    axis_label,
    bands,
    centroid_overlaps,
    confusion_matrix,
    decision_regions,
    literal,
    scatter,
    shot_curves,
    training_curves,
)
from qmc_qiskit.plots.chips import chip
from qmc_qiskit.plots.circuits import circuit
from qmc_qiskit.plots.runs import comparison
from qmc_qiskit.plots.saving import save

__all__ = [
    "COLOURS",
    "MARKERS",
    "MODEL_TYPES",
    "axis_label",
    "bands",
    "centroid_overlaps",
    "chip",
    "circuit",
    "comparison",
    "confusion_matrix",
    "decision_regions",
    "differences",
    "learning_curve",
    "literal",
    "save",
    "scatter",
    "shot_curves",
    "training_curves",
]
