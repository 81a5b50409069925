"""How many shots a model needs: curves and plans."""

from qmc_qiskit.shots.curves import shot_curves
from qmc_qiskit.shots.planning import Plan, plan_shots

__all__ = ["Plan", "plan_shots", "shot_curves"]
