"""From a table's features to a circuit's inputs: a frozen scaling, then a map that may train."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.checks import Array

PullBack = Callable[[Array], Array]


class OutOfRangeWarning(UserWarning):
    """A feature lies far outside the range that the model was trained on."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(clip(X, low, high) - origin) * factor + shift`, each of shape (m,).

    Angles are periodic, so without the clip an extreme value would wrap onto another class.
    """

    low: Array
    high: Array
    origin: Array
    factor: Array
    shift: Array

    @classmethod
    def fit(cls, X: Array, angle_range: Any, feature_range: Any, *, standardise: bool) -> "Scaling":
        """Min-max scaling onto `angle_range`, or standardisation. No `angle_range` is none."""
        zeros = np.zeros(X.shape[1])
        if angle_range is None:
            return cls(zeros - np.inf, zeros + np.inf, zeros, zeros + 1, zeros)
        start, stop = checks.finite_array("angle_range", angle_range, (2,))
        if start >= stop:
            raise ValueError(f"angle_range must rise, got {angle_range!r}.")
        low, high = _bounds(X, feature_range)
        with np.errstate(over="ignore"):
            width = np.where(high > low, high - low, np.inf)
            if np.isinf(high - low).any():
                raise ValueError("A feature spans more than a float64 can hold. Rescale it.")
        if not standardise:
            return cls(low, high, low, (stop - start) / width, zeros + start)
        mean, deviation = zeros + 0.5, zeros + 12**-0.5
        if feature_range is None:
            unit = (X - low) / width
            mean, deviation = unit.mean(axis=0), np.where(high > low, unit.std(axis=0), 1)
        return cls(low, high, low, 1 / (width * deviation), -mean / deviation)

    def __call__(self, X: Array, names: Sequence[Any] | None = None) -> Array:
        clipped = np.clip(X, self.low, self.high)
        far = (np.abs(X - clipped) > (self.high - self.low) / 2) & (self.factor != 0)
        if far.any():
            columns = np.flatnonzero(far.any(axis=0)).tolist()
            listed = ", ".join(repr(c if names is None else names[c]) for c in columns[:5])
            warnings.warn(
                f"{far.any(axis=1).sum()} of {len(X)} rows lie far outside the training range in "
                f"feature {listed}{', ...' * (len(columns) > 5)}, and were clipped to it.",
                OutOfRangeWarning,
                stacklevel=4,
            )
        return np.ascontiguousarray((clipped - self.origin) * self.factor + self.shift)


def _bounds(X: Array, feature_range: Any) -> tuple[Array, Array]:
    if feature_range is None:
        return X.min(axis=0), X.max(axis=0)
    wanted = f"(low, high) with low < high, each a number or {X.shape[1]} numbers"
    try:
        low, high = (np.zeros(X.shape[1]) + bound for bound in feature_range)
    except (TypeError, ValueError):
        raise ValueError(f"feature_range must be {wanted}, got {feature_range!r}.") from None
    if low.shape != X.shape[1:] or not (np.isfinite(high - low) & (low <= high)).all():
        raise ValueError(f"feature_range must be {wanted}, got {feature_range!r}.")
    return low, high


@dataclass(frozen=True)
class Encoder:
    """The paper's angle encoding: each scaled feature is an input. Subclasses have weights.

    Attributes:
        n_features: m, the columns that come in.
        n_inputs: D, the inputs of the circuit.
        layer_width: Inputs per layer. Input q of a layer takes feature `q mod m`.
        inputs_per_layer: Whether each layer of the circuit has inputs of its own.
        mixes_features: Whether every input depends on all features.
        decay: How fast the weights are pulled toward zero, per unit of learning rate.
    """

    n_features: int
    n_inputs: int
    layer_width: int

    name: ClassVar[str] = "angle"
    inputs_per_layer: ClassVar[bool] = False
    mixes_features: ClassVar[bool] = False
    decay: ClassVar[float] = 0.0

    @property
    def n_weights(self) -> int:
        return 0

    def initial_weights(self, rng: np.random.Generator) -> Array:
        return np.ones(self.n_weights)

    def __call__(self, X: Array, weights: Array) -> tuple[Array, PullBack]:
        """The (N, D) inputs, and the map from their gradient to that of the weights."""
        return X, lambda _: weights

    def features_behind(self, inputs: set[int]) -> set[int]:
        """The features that reach any of the given inputs."""
        if self.mixes_features:
            return set(range(self.n_features) if inputs else ())
        return {index % self.layer_width % self.n_features for index in inputs}


class ScaledEncoder(Encoder):
    """Each input is a feature times a trained factor of its own."""

    name = "scaled"
    inputs_per_layer = True

    @property
    def n_weights(self) -> int:
        return self.n_inputs

    def __call__(self, X: Array, weights: Array) -> tuple[Array, PullBack]:
        repeated = X[:, np.arange(self.n_inputs) % self.layer_width % self.n_features]
        inputs = np.ascontiguousarray(repeated * weights)
        return inputs, lambda gradient: (gradient * repeated).sum(axis=0)


class LinearEncoder(Encoder):
    """The inputs are a trained affine map of all features.

    The matrix is stored enlarged, so that one step of the optimizer moves an angle about as far
    as it moves a weight of the circuit, however many features there are.
    """

    name = "linear"
    inputs_per_layer = True
    mixes_features = True
    decay = 0.1
    gain = 0.3
    spread = 0.3

    @property
    def n_weights(self) -> int:
        return (self.n_features + 1) * self.n_inputs

    def initial_weights(self, rng: np.random.Generator) -> Array:
        return self.spread * rng.standard_normal(self.n_weights)

    def __call__(self, X: Array, weights: Array) -> tuple[Array, PullBack]:
        matrix = weights.reshape(self.n_features + 1, self.n_inputs)
        scaled = X * (self.gain / np.sqrt(self.n_features))

        def pull_back(gradient: Array) -> Array:
            return np.concatenate([(scaled.T @ gradient).ravel(), gradient.sum(axis=0)])

        return scaled @ matrix[:-1] + matrix[-1], pull_back


ENCODERS = {kind.name: kind for kind in (Encoder, ScaledEncoder, LinearEncoder)}
