"""The key under which a study's cell is stored.

A cell that computes the same must keep its key in every release. So settings are resolved and
spelled as in a fit's key, and an option that came later counts only once it is set.
"""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from qmc_qiskit.backends import resolve_backend
from qmc_qiskit.classifier.settings import Settings, plain
from qmc_qiskit.config.data import Data
from qmc_qiskit.config.schema import classifier_parameters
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


def cell_key(numerics: int, cell: Cell, data: Data, data_hash: str) -> str:
    """A hash of all that the cell's figures depend on."""
    parameters = _resolved(cell, data).spelled()
    parameters["backend"] = _spelled_backend(resolve_backend(parameters["backend"]))
    task = cell.config.model_dump(include=_RELEASED_TASK_OPTIONS, exclude_none=True)
    chosen = cell.config.model_dump(exclude={"data", "model"}, exclude_defaults=True)
    task |= chosen | {"plateau": task["plateau"] | chosen.get("plateau", {})}
    content = plain(parameters), task, cell.config.data.test_size, data_hash, cell.seed
    return digest(numerics, *content)[:32]


def _resolved(cell: Cell, data: Data) -> Settings:
    """The classifier's settings, with the automatic ones as they come out on the cell's rows."""
    clf = data.classifier(classifier_parameters(cell.config.model))
    settings = Settings.of(clf)
    with contextlib.suppress(ValueError):  # The cell fails with this error when it runs.
        if cell.config.task == "plateau":
            used, rows = settings | {"encoding": "angle"}, data.X
        else:
            used, rows = settings, data.split(cell.config.data.test_size, cell.seed)[0].X
        settings |= clf.data_kind.resolve(used, np.asarray(clf.data_kind.as_rows(rows), float))
    return settings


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
