"""Sweeps over models, data and seeds."""

from qmc_qiskit.studies.results import StudyResult
from qmc_qiskit.studies.runner import run_study

__all__ = ["StudyResult", "run_study"]
