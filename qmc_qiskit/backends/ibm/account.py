"""Connecting to IBM, finding its devices, and errors that carry no credential."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from qmc_qiskit.backends.device import fake_device, fake_devices
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.ibm.options import USUAL_REP_DELAY, default_rep_delay


class NoAccountError(BackendError):
    """Qiskit has no saved IBM account, and the environment names none."""


class RateLimitError(BackendError):
    """IBM refused a request because too many came in a short time."""


@dataclass(frozen=True)
class Account:
    """The way to IBM's devices: a connected `service`, or else a saved account's `name`."""

    name: str | None
    instance: str | None
    service: Any = field(default=None, repr=False)

    def find_device(self, name: str | None, min_qubits: int = 1) -> Any:
        """The `IBMBackend` of this name, or else the least busy of the cheapest that are running.

        Raises:
            NoAccountError: If no account is set up.
            BackendError: If there is no such device.
        """
        service = self.service or connect(self.name, self.instance)
        instance = None if self.instance == "auto" else self.instance
        with as_backend_error(service, f"find {name or 'the least busy device'}"):
            if name is not None:
                return service.backend(name, instance)
            devices = service.backends(min_num_qubits=min_qubits, instance=instance)
            # Every shot is billed for the repetition delay, so that outranks the queue.
            ranked = [
                ((max(default_rep_delay(device), USUAL_REP_DELAY), status.pending_jobs), device)
                for device in devices
                if (status := device.status()).operational and status.status_msg == "active"
            ]
        if not ranked:
            raise BackendError(f"No device with {min_qubits} qubits or more is running now.")
        return min(ranked, key=lambda entry: entry[0])[1]


def snapshot(name: str) -> Any:
    """The fake device that copies an IBM device, if Qiskit has one."""
    name = name.replace("ibm_", "fake_", 1)
    return fake_device(name) if name in fake_devices() else None


@functools.cache
def connect(account: str | None, instance: str | None) -> Any:
    """The service for a saved account, or for Qiskit's default one or its environment variables."""
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    try:
        return QiskitRuntimeService(name=account, instance=instance)
    except AccountNotFoundError:
        raise NoAccountError(
            f"No IBM Quantum account{f' named {account!r}' if account else ''} is set up. Save one "
            "with QiskitRuntimeService.save_account(token=..., instance=...), or set "
            "QISKIT_IBM_TOKEN, QISKIT_IBM_URL and QISKIT_IBM_INSTANCE."
        ) from None
    except Exception as error:
        # The client's own text may quote the key.
        raise BackendError(
            f"Could not sign in to IBM Quantum ({type(error).__name__}). Check the account's API "
            "key and instance, and the network."
        ) from None


@contextlib.contextmanager
def as_backend_error(service: Any, doing: str) -> Iterator[None]:
    """Turn what goes wrong in the client into a `BackendError` that does not quote the API key."""
    from qiskit.exceptions import QiskitError

    try:
        yield
    # The last four are what the client raises on a reply that it does not expect.
    except (QiskitError, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        text = f"{type(error).__name__}: {getattr(error, 'message', error)}"
        text = text.replace(service.active_account()["token"], "***")
        # Of a refused submission's HTTP status, the client keeps only this text.
        kind = RateLimitError if "429 Client Error" in text else BackendError
        raise kind(
            f"Could not {doing}. {text}\nWhat was submitted is in the journal: run the same call "
            "again to go on."
        ) from None
