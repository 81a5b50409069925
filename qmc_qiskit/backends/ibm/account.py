"""Connecting to IBM, and errors that carry no credential."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from qmc_qiskit.backends.base import BackendError


class NoAccountError(BackendError):
    """Qiskit has no saved IBM account, and the environment names none."""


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
def talking(service: Any, doing: str) -> Iterator[None]:
    """Turn the client's errors, and a lost connection, into a `BackendError` without the key."""
    from qiskit.exceptions import QiskitError

    try:
        yield
    except (QiskitError, OSError) as error:
        text = f"{type(error).__name__}: {getattr(error, 'message', error)}"
        text = text.replace(service.active_account()["token"], "***")
        raise BackendError(
            f"Could not {doing}. {text}\nWhat was submitted is in the journal: run the same call "
            "again to go on."
        ) from None
