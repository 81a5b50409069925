"""The scikit-learn classifier."""

from qmc_qiskit.classifier.estimator import QuantumClassifier
from qmc_qiskit.classifier.fitting import Progress
from qmc_qiskit.classifier.measurement import Measurement

__all__ = ["Measurement", "Progress", "QuantumClassifier"]
