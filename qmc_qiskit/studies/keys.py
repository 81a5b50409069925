"""The key under which a study's cell is stored.

A cell that computes the same must keep its key in every release. So settings are resolved and
spelled as in a fit's key, and an option that came later counts only once it is set.
"""

import dataclasses
from typing import Any

import numpy as np

from qmc_qiskit.backends import resolve_backend
from qmc_qiskit.classifier.settings import plain
from qmc_qiskit.config.data import Data
from qmc_qiskit.config.schema import described_backend
from qmc_qiskit.storage import digest
from qmc_qiskit.studies.grid import Cell

_PLACING = ("layout", "optimization_level", "pass_manager", "qubit_wise")
_RELEASED_BACKEND_OPTIONS = {
    "Aer": ("noise_model",),
    "Native": ("dtype", "threads"),
    "Device": (*_PLACING, "device", "exact"),
    "IBMRuntime": (
        *(*_PLACING, "device", "mode", "budget", "journal", "timeout", "account", "instance"),
        *("estimator_options", "sampler_options", "max_executions"),
    ),
}
# The answer to a repeated paid call must not turn the finished cells into new ones.
_UNKEYED_BACKEND_OPTIONS = ("repeat", "service")
_RELEASED_TASK_OPTIONS: dict[str, Any] = {
    "task": True,
    "measure": True,
    "device": True,
    "plateau": {"observables", "localities", "n_draws", "gradient"},
}


def data_key(data: Data) -> str:
    """A hash of the rows. Numbers count by their bytes, and any other table by its text."""
    if data.is_numeric:
        return digest(np.asarray(data.X), data.y)
    cells = data.X.astype(object).where(data.X.notna(), None)
    return digest(repr(cells.to_numpy().tolist()), data.y)


def cell_key(numerics: int, cell: Cell, data: Data, data_hash: str) -> str:
    """A hash of all that the cell's figures depend on."""
    parameters = cell.settings(data).spelled()
    parameters["backend"] = _spelled_backend(resolve_backend(parameters["backend"]))
    task = cell.config.model_dump(include=_RELEASED_TASK_OPTIONS, exclude_none=True)
    chosen = cell.config.model_dump(exclude={"data", "model"}, exclude_defaults=True)
    task |= chosen | {"plateau": task["plateau"] | chosen.get("plateau", {})}
    if isinstance(device := cell.config.device, dict):
        spelled = _spelled_backend(described_backend(device, "device"))
        is_plain = spelled == _spelled_backend(resolve_backend(device["name"]))
        task["device"] = device["name"] if is_plain else spelled
    if folds := cell.config.data.folds:
        # Each fold resolves the automatic settings anew, so it matters which ones were given.
        task |= {"folds": folds, "given": sorted(cell.config.model.model_dump(exclude_none=True))}
    content = plain(parameters), task, cell.config.data.test_size, data_hash, cell.seed
    return digest(numerics, *content)[:32]


def _spelled_backend(backend: Any) -> str:
    """The backend's `repr` in the first release, and then any later option that is set."""
    names = list(_RELEASED_BACKEND_OPTIONS.get(type(backend).__name__, ()))
    for field in dataclasses.fields(backend):
        default = field.default_factory() if callable(field.default_factory) else field.default
        is_later = field.name not in (*names, *_UNKEYED_BACKEND_OPTIONS)
        if is_later and getattr(backend, field.name) != default:
            names.append(field.name)
    options = ", ".join(f"{name}={getattr(backend, name)!r}" for name in names)
    return f"{type(backend).__name__}({options})"
