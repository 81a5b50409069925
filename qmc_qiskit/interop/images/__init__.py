"""The hybrid model: a neural network in front of the circuit, trained with it."""

from qmc_qiskit.interop.images.classifier import ImageClassifier

__all__ = ["ImageClassifier"]
