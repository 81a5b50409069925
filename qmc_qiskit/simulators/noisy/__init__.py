"""The compiled simulator of noisy circuits, and its adjoint sweep."""

from qmc_qiskit.simulators.noisy.circuit import Channel, NoisyCircuit, Turn

__all__ = ["Channel", "NoisyCircuit", "Turn"]
