"""Study cells of formats 1 and 2, whose file names are the only record of their work."""

import itertools
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
import pandas as pd

from qmc_qiskit.encoding import Scaling
from qmc_qiskit.migrations import keys
from qmc_qiskit.migrations.defaults import RELEASES, left_out

_PLACING = ("layout", "optimization_level", "pass_manager", "qubit_wise")
# The options that a key always held, and those that it held once they differed from a default.
_BACKEND_OPTIONS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "Aer": (("noise_model",), {}),
    "Native": (("dtype", "threads"), {}),
    "Device": (
        (*_PLACING, "device", "exact"),
        {"copies": 1, "noise_scale": 1, "simulator": "auto"},
    ),
    "IBMRuntime": (
        (
            *(*_PLACING, "device", "mode", "budget", "journal", "timeout", "account", "instance"),
            *("estimator_options", "sampler_options", "max_executions"),
        ),
        {"copies": 1},
    ),
}
_PLATEAU = {"observables", "localities", "n_draws", "gradient"}


def data_keys(X: Any, y: Any, *, is_numeric: bool) -> set[str]:
    """What the releases may have made of some rows. They read float32 by way of its decimals."""
    readings = [X]
    if isinstance(X, pd.DataFrame):
        readings.append(X.apply(_by_decimals))
    return {_data_key(rows, y, is_numeric=is_numeric) for rows in readings}


def _by_decimals(column: pd.Series) -> pd.Series:
    if column.dtype != float or column.abs().max() > float(np.finfo(np.float32).max):
        return column
    narrow = column.to_numpy(np.float32)
    if not np.array_equal(narrow, column, equal_nan=True):
        return column
    return pd.Series(narrow.astype(str).astype(float), column.index)


def _data_key(X: Any, y: Any, *, is_numeric: bool) -> str:
    if is_numeric:
        return keys.digest(np.asarray(X), y)
    return keys.digest(repr(X.astype(object).where(X.notna(), None).to_numpy().tolist()), y)


def names_of_cell(
    cell: Any, settings: Any, shape: tuple[int, int, int], features: Any, data: set[str]
) -> Iterator[tuple[str, str, int]]:
    """Each name that a release may have given a cell, with that release and the cell's numerics.

    Args:
        cell: The cell.
        settings: Its classifier's settings, with the automatic ones unresolved.
        shape: The numbers of rows, features and classes that those follow.
        features: The rows that it scales.
        data: The `data_keys` of its table.
    """
    if any(type(one).__name__ not in _BACKEND_OPTIONS for one in cell.config.backends()):
        return
    task, config = _task(cell), cell.config
    for release in RELEASES:
        values = {**settings.values, **left_out(release, settings.values, settings.given, shape)}
        values["backend"] = _spelled_backend(cell.backend())
        is_plain = "network" in values or values["encoding"] == "amplitude"
        if not is_plain:
            scaling = Scaling.fit(features, values["angle_range"], None, standardise=False)
            is_plain = keys.is_plain(scaling)
        for spelled in keys.spellings(values, settings.given, scaled_plainly=is_plain):
            for rows, numerics in itertools.product(sorted(data), (2, 1)):
                content = keys.plain(spelled), task, config.data.test_size, rows, cell.seed
                yield keys.digest(numerics, *content)[:32], release, numerics


def defaults_of(
    migrated: Container[str], settings: Any, shape: tuple[int, int, int]
) -> dict[str, Any] | None:
    """What the release that a recipe notes, if any, made of the settings that are left out."""
    release = next((release for release in RELEASES if release in migrated), None)
    return None if release is None else left_out(release, settings.values, settings.given, shape)


def _task(cell: Any) -> dict[str, Any]:
    config = cell.config
    always = {"task": True, "measure": True, "device": True, "plateau": _PLATEAU}
    task = config.model_dump(include=always, exclude_none=True)
    chosen = config.model_dump(exclude={"data", "model"}, exclude_defaults=True)
    task |= chosen | {"plateau": task["plateau"] | chosen.get("plateau", {})}
    if not isinstance(config.device, str | None):
        device = config.backends()[-1]
        is_plain = _spelled_backend(device) == _spelled_backend(type(device)(device.device))
        task["device"] = device.name if is_plain else _spelled_backend(device)
    if config.data.folds:
        given = sorted(config.model.model_dump(exclude_none=True))
        task |= {"folds": config.data.folds, "given": given}
    return task


def _spelled_backend(backend: Any) -> str:
    always, later = _BACKEND_OPTIONS[type(backend).__name__]
    names = [*always, *(name for name in later if getattr(backend, name) != later[name])]
    options = ", ".join(f"{name}={getattr(backend, name)!r}" for name in names)
    return f"{type(backend).__name__}({options})"
