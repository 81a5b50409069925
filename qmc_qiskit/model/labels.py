"""Class labels in a file's header."""

from typing import Self

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.storage import Header

_KINDS = "biufUO"


class StoredLabels(Header):
    """The labels with their NumPy type, so that they come back as they were given."""

    dtype: str
    values: list[str | bool | int | float]

    @classmethod
    def of(cls, classes: Array) -> Self:
        kind = classes.dtype.kind
        if kind not in _KINDS:
            raise TypeError(
                f"Labels of type {classes.dtype} cannot be saved. Use text or integers."
            )
        values = [v.item() if isinstance(v, np.generic) else v for v in classes.tolist()]
        return cls(dtype=kind if kind in "UO" else classes.dtype.name, values=values)

    def to_array(self) -> Array:
        dtype = np.dtype(self.dtype)
        if dtype.kind not in _KINDS or dtype.itemsize > 16:
            raise ValueError(f"labels of type {dtype}")
        classes = np.array(self.values, dtype=dtype)
        if len(set(classes.tolist())) != len(classes):
            raise ValueError("the labels are not distinct")
        return classes
