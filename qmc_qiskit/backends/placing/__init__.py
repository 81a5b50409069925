"""Placing experiments on a device: which qubits, which native gates, and how many copies."""

from qmc_qiskit.backends.placing.options import TranspilerOptions
from qmc_qiskit.backends.placing.packing import packed
from qmc_qiskit.backends.placing.placement import place
from qmc_qiskit.backends.placing.targets import is_device
from qmc_qiskit.backends.placing.transpiling import transpiled

__all__ = ["TranspilerOptions", "is_device", "packed", "place", "transpiled"]
