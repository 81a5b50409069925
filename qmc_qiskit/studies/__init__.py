"""TOML configs, and sweeps over models, data and seeds."""

from qmc_qiskit.studies.runner import StudyResult, run_study

__all__ = ["StudyResult", "run_study"]
