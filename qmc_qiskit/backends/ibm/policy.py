"""The part of an IBM backend's settings that governs its paid calls."""

from dataclasses import dataclass
from typing import Any

from qmc_qiskit.backends.ibm.account import Account
from qmc_qiskit.backends.ibm.options import RuntimeOptions
from qmc_qiskit.backends.pricing import JobLimits, Terms
from qmc_qiskit.storage import PathLike


@dataclass(frozen=True, kw_only=True)
class CallPolicy:
    """Who pays for a call and how its jobs run. `IBMRuntime` describes the fields."""

    identity: Any
    account: Account
    options: RuntimeOptions
    mode: str
    repeat: str | None
    budget: str
    journal: PathLike | None
    timeout: float | None
    limits: JobLimits

    def terms(self, device: Any) -> Terms:
        """What decides the price on a device under these settings."""
        return Terms(self.options.rep_delay(device), self.mode == "session", self.limits)
