"""Real amplitudes as RY and CX gates, with their angles and the pull-back to the inputs."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qmc_qiskit.checks import Array

# The angles have no derivative where two neighbouring amplitudes are zero, as is common in data.
# So each qubit is loaded turned by this angle, where no zeros are left, and is then turned back.
TILT = 0.8
_TILTED = np.array([[np.cos(TILT / 2), -np.sin(TILT / 2)], [np.sin(TILT / 2), np.cos(TILT / 2)]])
_WALSH = np.array([[0.5, 0.5], [0.5, -0.5]])


class Loader:
    """Prepares a normalised real vector on n fresh qubits, with 2^n - n - 1 CX gates.

    From the highest qubit down, each is turned by an angle that depends on the qubits above it.
    Such a multiplexed rotation is RY gates between CX gates whose controls follow a Gray code.

    Args:
        name: The name of the vector of angles.
        amplitudes: The 2^n amplitudes, each a number or one of `inputs`.
        inputs: The circuit's inputs, in column order.

    Attributes:
        angles: The parameters of the 2^n - 1 RY gates, in circuit order.
        columns: The inputs that are among the amplitudes.

    Raises:
        ValueError: An amplitude is neither an input nor a real number.
    """

    def __init__(
        self, name: str, amplitudes: Sequence[Parameter | complex], inputs: Sequence[Parameter]
    ):
        self.n_qubits = len(amplitudes).bit_length() - 1
        self.angles = ParameterVector(name, len(amplitudes) - 1)
        column_of = {parameter: column for column, parameter in enumerate(inputs)}
        self._places = [place for place, value in enumerate(amplitudes) if value in column_of]
        self.columns = [column_of[amplitudes[place]] for place in self._places]
        self._fixed = np.array([0.0 if a in column_of else _real(a) for a in amplitudes])

    @property
    def spelled(self) -> tuple[list[int], list[int], list[float]]:
        """What is loaded where, for a circuit's identity."""
        return self._places, self.columns, self._fixed.tolist()

    def circuit(self) -> QuantumCircuit:
        """The gates, with `angles` as their parameters."""
        circuit, angles = QuantumCircuit(self.n_qubits), iter(self.angles)
        for target in reversed(range(self.n_qubits)):
            circuit.ry(next(angles), target)
            for step in range(1, 1 << (self.n_qubits - 1 - target)):
                circuit.cx(target + (step & -step).bit_length(), target)
                circuit.ry(next(angles), target)
        circuit.ry(-TILT, circuit.qubits)
        return circuit

    def check(self, X: Array) -> None:
        """Refuse (N, D) inputs with a row whose amplitudes are all zero."""
        if not self._fixed.any():
            refuse_zero_rows(X[:, self.columns])

    def __call__(self, X: Array) -> Array:
        """The (N, 2^n - 1) values of `angles`."""
        levels = []
        for low, high in _pairs(self._tilted(X)[0]):
            turns = 2 * np.arctan2(high, low)
            flipped = _flipped(turns.shape[1])
            turns[:, flipped] = np.pi - turns[:, flipped]
            levels.append(_on_each_qubit(_WALSH, turns)[:, _gray_code(turns.shape[1])])
        return np.hstack(levels[::-1])

    def pull_back(self, X: Array, cotangent: Array) -> Array:
        """Map the (N, 2^n - 1) gradient of `angles` to that of the (N, D) inputs."""
        tilted, scale = self._tilted(X)
        by_norm = np.zeros((len(X), 1))
        for low, high in reversed(list(_pairs(tilted))):
            size, norm = low.shape[1], np.hypot(low, high)
            by_angle = cotangent[:, size - 1 : 2 * size - 1][:, np.argsort(_gray_code(size))]
            by_turn = _on_each_qubit(_WALSH, by_angle)
            by_turn[:, _flipped(size)] *= -1
            cos, sin, across = low / norm, high / norm, 2 * by_turn / norm
            halves = by_norm * cos - across * sin, by_norm * sin + across * cos
            by_norm = np.stack(halves, axis=2).reshape(len(X), -1)
        by_amplitude, by_input = _on_each_qubit(_TILTED.T, by_norm) / scale, np.zeros(X.shape)
        np.add.at(by_input.T, self.columns, by_amplitude.T[self._places])
        return by_input

    def _tilted(self, X: Array) -> tuple[Array, Array]:
        """The vectors to load, and the (N, 1) scales that were divided out against overflow."""
        self.check(X)
        vectors = np.tile(self._fixed, (len(X), 1))
        vectors[:, self._places] = X[:, self.columns]
        scale = np.abs(vectors).max(axis=1, keepdims=True)
        return _on_each_qubit(_TILTED, vectors / scale), scale


def refuse_zero_rows(amplitudes: Array) -> None:
    """Raise a `ValueError` that gives the number of the first all-zero row, if there is one."""
    if len(empty := np.flatnonzero(~amplitudes.any(axis=1))):
        total = f", the first of {len(empty):,} such rows" * (len(empty) > 1)
        raise ValueError(
            f"Row {empty[0]} (counting from 0) is all zero{total}. It cannot be normalised into "
            "amplitudes. Drop such rows, or add a constant feature."
        )


def _real(amplitude: Parameter | complex) -> float:
    if getattr(amplitude, "parameters", None) or complex(amplitude).imag:
        raise ValueError(
            f"Each amplitude of raw_feature_vector must be an input or a real number, got "
            f"{amplitude}. To train what is loaded, use encoding='linear'."
        )
    return complex(amplitude).real


def _pairs(vectors: Array) -> Iterator[tuple[Array, Array]]:
    """From qubit 0 up, the amplitudes of its 0 and of its 1 for each state of the qubits above."""
    while vectors.shape[1] > 1:
        low, high = vectors[:, ::2], vectors[:, 1::2]
        yield low, high
        vectors = np.hypot(low, high)


def _on_each_qubit(matrix: Array, vectors: Array) -> Array:
    """Apply one 2 x 2 matrix to every qubit of the (N, 2^k) vectors."""
    for _ in range(vectors.shape[1].bit_length() - 1):
        low, high = vectors[:, ::2], vectors[:, 1::2]
        vectors = np.hstack([of_low * low + of_high * high for of_low, of_high in matrix])
    return vectors


def _gray_code(size: int) -> Array:
    return np.arange(size) ^ (np.arange(size) >> 1)


def _flipped(size: int) -> slice:
    """The control states that leave the target flipped, since the code's last CX is saved."""
    return slice((size + 1) // 2, size)
