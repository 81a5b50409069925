"""The training loop, its optimizers and its checkpoints."""

from qmc_qiskit.training.loop import Rows, Schedule, Trainer
from qmc_qiskit.training.state import Checkpoint, TrainingState

__all__ = ["Checkpoint", "Rows", "Schedule", "Trainer", "TrainingState"]
