"""Importing late: names that load on first use, and optional dependencies."""

import importlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

# The optional dependencies, with the extra that brings each.
EXTRAS = {"torch": "torch", "distributed": "dask", "elpv_dataset": "elpv"}


def load(module: str) -> ModuleType:
    """Import a module. If an optional dependency is missing, say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (missing := (error.name or "").partition(".")[0]) not in EXTRAS:
            raise
        raise ModuleNotFoundError(
            f"This needs {missing}, which comes with the extra {EXTRAS[missing]!r}. "
            "Install qmc_qiskit again with that extra. In a checkout, run: "
            f'pip install ".[{EXTRAS[missing]}]"'
        ) from error


def exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from the submodule that `homes` gives."""

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(load(f"{package}.{homes[name]}"), name)

    return attribute
