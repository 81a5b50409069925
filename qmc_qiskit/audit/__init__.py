"""Whether a model's circuit has earned its score."""

from qmc_qiskit.audit.auditing import audit
from qmc_qiskit.audit.report import AuditReport

__all__ = ["AuditReport", "audit"]
