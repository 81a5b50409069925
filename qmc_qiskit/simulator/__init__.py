"""The compiled statevector simulator and its adjoint sweep."""

from qmc_qiskit.simulator.engine import Simulator

__all__ = ["Simulator"]
