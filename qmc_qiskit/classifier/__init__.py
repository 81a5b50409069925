"""The scikit-learn classifier."""

from qmc_qiskit.classifier.estimator import QuantumClassifier
from qmc_qiskit.classifier.progress import Progress
from qmc_qiskit.model import Measurement

__all__ = ["Measurement", "Progress", "QuantumClassifier"]
