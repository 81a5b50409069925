"""Errors and warnings as one message each on standard error."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer


def say(text: object) -> None:
    print(text, file=sys.stderr)


def without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from qmc_qiskit.backends import BackendError
        from qmc_qiskit.backends.ibm import owners

        # Until the output is written, a rerun may still need what was paid for.
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                command(**arguments)
                sys.stdout.flush()
        except BaseException as error:
            owners.note_outcome(succeeded=False)
            expected = (
                ValueError,
                OSError,
                MemoryError,
                ImportError,
                ArithmeticError,
                BackendError,
            )
            if isinstance(error, BrokenPipeError) or not isinstance(error, expected):
                raise
            say(f"Error: {error}")
            raise typer.Exit(1) from None

    return run
