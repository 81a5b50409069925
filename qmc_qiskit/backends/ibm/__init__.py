"""IBM Runtime, behind a budget and a journal."""

from qmc_qiskit.backends.ibm.journal import BudgetError, Journal
from qmc_qiskit.backends.ibm.runtime import IBMRuntime

__all__ = ["BudgetError", "IBMRuntime", "Journal"]
