"""The training loop, its optimizers and its state."""

from qmc_qiskit.training.loop import Rows, Schedule, Trainer
from qmc_qiskit.training.state import TrainingState

__all__ = ["Rows", "Schedule", "Trainer", "TrainingState"]
