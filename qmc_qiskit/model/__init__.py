"""Models: a circuit with its observables, the frozen result of a fit, and what measures it."""

from qmc_qiskit.model.decision import DecisionRule
from qmc_qiskit.model.evaluator import Evaluator, Gradients
from qmc_qiskit.model.execution import Execution
from qmc_qiskit.model.fitted import FittedModel, Parameters
from qmc_qiskit.model.measurement import Measurement
from qmc_qiskit.model.quantum_model import QuantumModel

__all__ = [
    "DecisionRule",
    "Evaluator",
    "Execution",
    "FittedModel",
    "Gradients",
    "Measurement",
    "Parameters",
    "QuantumModel",
]
