"""The compiled statevector simulator and its adjoint sweep."""

from qmc_qiskit.simulators.statevector.engine import Simulator

__all__ = ["Simulator"]
