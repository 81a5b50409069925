"""Qiskit Aer: its statevectors, its density matrices and its shots."""

from qmc_qiskit.backends.aer.backend import Aer

__all__ = ["Aer"]
