"""What an observable set is: terms, with a matrix of coefficients and offsets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.observables.bases import Basis

Result = TypeVar("Result")


class ObservableSet(ABC):
    """One observable per class. Class k is `coefficients[k] @ terms + offsets[k]`.

    Backends measure the T terms and know nothing of the K classes.
    """

    @property
    @abstractmethod
    def terms(self) -> "Terms":
        """The Pauli strings or projectors that are measured."""

    @property
    @abstractmethod
    def coefficients(self) -> Array:
        """Shape (K, T)."""

    @property
    @abstractmethod
    def offsets(self) -> Array:
        """Shape (K,)."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Describe the set as JSON.

        Returns:
            Fields that `set_from_json` reads. Keys hash them too.
        """

    @property
    def n_classes(self) -> int:
        """K."""
        return len(self.offsets)

    def values(self, term_values: Array) -> Array:
        """Combine the terms.

        Args:
            term_values: The terms' values, shape (..., T).

        Returns:
            The classes' values, shape (..., K).
        """
        return term_values @ self.coefficients.T + self.offsets


class Terms(ObservableSet):
    """Observables that are each a product over the bits of some measurement.

    Used as a set by themselves, term k scores class k.

    Attributes:
        estimable: Whether an Estimator can measure them. A Sampler always can.
        fixes_width: Whether the circuit must have exactly `n_qubits` qubits, and not just as many.
    """

    estimable: bool
    fixes_width: bool

    @abstractmethod
    def __len__(self) -> int:
        """T."""

    @property
    @abstractmethod
    def n_qubits(self) -> int:
        """The fewest qubits that a circuit needs."""

    @abstractmethod
    def bases(self, n_qubits: int, *, qubit_wise: bool = False) -> tuple[Basis, ...]:
        """The measurements that give all terms, on a circuit of `n_qubits`."""

    @abstractmethod
    def generators(self, n_qubits: int) -> tuple[Array, Array]:
        """The X and Z parts, each (strings, n), of Pauli strings whose products span the terms.

        Raises:
            ValueError: The terms do not fit a circuit of `n_qubits`.
        """

    @abstractmethod
    def read_with(
        self,
        paulis: Callable[[Array, Array], Result],
        projectors: Callable[[tuple[int, ...], int], Result],
    ) -> Result:
        """Hand the terms to the reader of their kind.

        Args:
            paulis: Takes the X and Z parts of the strings, each (T, n).
            projectors: Takes the measured qubits and T. Term t is the outcome t on them.
        """

    @property
    def terms(self) -> "Terms":
        return self

    @property
    def coefficients(self) -> Array:
        return np.eye(len(self))

    @property
    def offsets(self) -> Array:
        return np.zeros(len(self))

    @property
    def n_classes(self) -> int:
        return len(self)

    def values(self, term_values: Array) -> Array:
        return term_values
