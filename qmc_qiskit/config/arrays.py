"""Rows and labels from NumPy's `.npy` and `.npz` files. Nothing is ever unpickled."""

import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.storage import PathLike

# `zipfile` raises a RuntimeError for a password or an unknown compression.
_DAMAGE = ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError


def is_array_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".npy", ".npz")


def labels_lie_apart(path: PathLike | None) -> bool:
    """Whether the `target` of these rows is another file."""
    return path is not None and Path(path).suffix.lower() == ".npy"


class ArrayFile(NamedTuple):
    """The arrays of a file by name. That of an `.npy` is called X."""

    path: PathLike
    arrays: dict[str, Array]

    @classmethod
    def read(cls, path: PathLike) -> "ArrayFile":
        with Path(path).open("rb") as file:
            try:
                if labels_lie_apart(path):
                    return cls(path, {"X": np.lib.format.read_array(file, allow_pickle=False)})
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    return cls(path, {name: np.asarray(one) for name, one in archive.items()})
            except _DAMAGE as error:
                if "allow_pickle" in str(error):
                    raise ValueError(
                        f"{path} holds Python objects, and loading those could run code. Save "
                        "numbers or text, as with X.astype(complex) and y.astype(str)."
                    ) from None
                raise ValueError(f"{path} is damaged, or is no NumPy file: {error}") from None

    def rows(self) -> Array:
        """The array X or else the only one with two dimensions, in double precision."""
        if (name := self._evident("X", 2)) is None:
            raise ValueError(f"{self._listing} Save the rows as X.")
        X = self.arrays[name]
        if X.ndim != 2 or not X.size:
            raise ValueError(
                f"The rows in {self.path} must have shape (rows, features), got {X.shape}."
            )
        if X.dtype.kind not in "biufc":
            raise ValueError(f"The rows in {self.path} must be numbers, got {X.dtype}.")
        return np.ascontiguousarray(X, complex if X.dtype.kind == "c" else float)

    def labels(self, target: str | None, n_rows: int) -> Array:
        """The array or file that `target` names, or else the `evident_target`."""
        if not labels_lie_apart(self.path):
            if (target := target or self.evident_target) is None:
                raise ValueError(f"{self._listing} Name the labels with --target, or save as y.")
            return self.column(target, n_rows)
        if target is None or not labels_lie_apart(target):
            raise ValueError(
                f"{self.path} holds only rows. Give their labels with --target LABELS.npy, or "
                "save both with np.savez(FILE, X=X, y=y)."
            )
        return _column(self.read(target).arrays["X"], n_rows, target)

    def column(self, name: str, n_rows: int) -> Array:
        if name not in self.arrays:
            raise ValueError(f"{self._listing} None is called {name!r}.")
        return _column(self.arrays[name], n_rows, f"{name!r} in {self.path}")

    @property
    def evident_target(self) -> str | None:
        """The array y, or else the only one with one dimension."""
        return self._evident("y", 1)

    def _evident(self, usual: str, ndim: int) -> str | None:
        fitting = [name for name, array in self.arrays.items() if array.ndim == ndim]
        return usual if usual in self.arrays else fitting[0] if len(fitting) == 1 else None

    @property
    def _listing(self) -> str:
        listed = ", ".join(f"{name!r} {array.shape}" for name, array in self.arrays.items())
        return f"{self.path} holds these arrays: {listed or 'none'}."


def _column(array: Array, n_rows: int, where: str) -> Array:
    if array.shape not in ((n_rows,), (n_rows, 1)) or array.dtype.kind not in "biufSU":
        raise ValueError(
            f"{where} must hold a real number or a text for each of {n_rows} rows, got "
            f"{array.dtype} of shape {array.shape}."
        )
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    return array.ravel().astype(array.dtype.newbyteorder("="))
