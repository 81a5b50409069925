"""The hybrid model: a small CNN in front of the circuit, trained with it."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from torch.nn import functional

from qmc_qiskit.checks import Array
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.classifier.data_kind import Tables
from qmc_qiskit.classifier.settings import Settings
from qmc_qiskit.encoding import Encoder, PullBack, Scaling

POOLED = 3


class ConvolutionalEncoder(Encoder):
    """Two strided convolutions, max pooling to 3x3, and a linear layer with one angle per qubit.

    Weights are stored in units of `step`, so that the optimizer moves them that much more slowly
    than the circuit's.
    """

    name = "cnn"
    mixes_features = True
    step = 0.1

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        dense = (self.n_inputs, 8 * POOLED**2)
        return [(4, 1, 5, 5), (4,), (8, 4, 3, 3), (8,), dense, (self.n_inputs,)]

    @property
    def n_weights(self) -> int:
        return sum(map(math.prod, self.shapes))

    def initial_weights(self, rng: np.random.Generator) -> Array:
        parts = [
            rng.normal(0, math.prod(shape[1:]) ** -0.5 if shape[1:] else 0, math.prod(shape))
            for shape in self.shapes
        ]
        return np.concatenate(parts) / self.step

    def __call__(self, X: Array, weights: Array) -> tuple[Array, PullBack]:
        flat = torch.tensor(weights * self.step, dtype=torch.float32, requires_grad=True)
        side = math.isqrt(self.n_features)
        with torch.enable_grad():
            parts = flat.split([math.prod(shape) for shape in self.shapes])
            layers = [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]
            hidden = torch.from_numpy(X).float().view(-1, 1, side, side)
            hidden = functional.conv2d(hidden, *layers[:2], stride=3, padding=1).relu()
            hidden = functional.conv2d(hidden, *layers[2:4], stride=2, padding=1).relu()
            hidden = functional.adaptive_max_pool2d(hidden, POOLED).flatten(1)
            angles = math.pi / 2 * functional.linear(hidden, *layers[4:]).tanh()

        def pull_back(gradient: Array) -> Array:
            (by_weight,) = torch.autograd.grad(angles, flat, torch.from_numpy(gradient).float())
            return by_weight.double().numpy() * self.step

        return angles.detach().double().numpy(), pull_back


class Images(Tables):
    """Square grey images, each a row of pixels."""

    file_kind = "image_model"
    fills_gaps = False
    encoders: ClassVar[dict[str, type[Encoder]]] = {"cnn": ConvolutionalEncoder}

    def as_rows(self, X: Any) -> Array:
        images = np.asarray(X)
        if images.ndim != 3 or images.shape[1] != images.shape[2] or images.shape[1] < 8:
            raise ValueError(f"X must have shape (N, size, size), size >= 8, got {images.shape}.")
        return images.reshape(len(images), images.shape[1] ** 2)

    def encoder_kind(self, settings: Settings, n_features: int) -> type[Encoder]:
        if (name := settings["encoding"]) not in ("auto", "cnn"):
            raise ValueError(f"Images take encoding='auto' or 'cnn', got {name!r}.")
        return ConvolutionalEncoder

    def scaling(self, settings: Settings, X: Array) -> Scaling:
        ranges = settings["angle_range"], settings["feature_range"]
        common = Scaling.fit(X.reshape(-1, 1), *ranges, standardise=True).to_arrays()
        each = {name: np.repeat(part, X.shape[1]) for name, part in common.items()}
        return Scaling.from_arrays(each, X.shape[1])

    def resolve(self, settings: Settings, X: Array) -> dict[str, Any]:
        """A few bright pixels on a dark ground are the picture, and no outliers."""
        return {"feature_range": "minmax"} if settings["feature_range"] is None else {}


class ImageClassifier(QuantumClassifier):
    """A `QuantumClassifier` for square grey images, shape (N, size, size).

    It has the same parameters and methods, on every backend. Pixels are standardised together, and
    a CNN turns them into one angle per qubit (4 by default).
    """

    data_kind = Images()

    @property
    def image_size_(self) -> int:
        """The side of the images that it was trained on."""
        return math.isqrt(self.n_features_in_)
