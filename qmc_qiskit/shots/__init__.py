"""How many shots a model needs: curves and plans, and what a run showed."""

from qmc_qiskit.shots.comparison import Comparison, compare
from qmc_qiskit.shots.curves import shot_curves
from qmc_qiskit.shots.planning import Plan, plan_shots

__all__ = ["Comparison", "Plan", "compare", "plan_shots", "shot_curves"]
