"""The CNN of version 0.1.0, for its models and its unfinished fits."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from qmc_qiskit.checks import Array
from qmc_qiskit.encoding import Encoder, PullBack

NETWORK = "cnn_0.1.0"
POOLED = 3


class FirstCNN(Encoder):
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


def check_settings(given: Mapping[str, Any]) -> None:
    if given.get("network_learning_rate") or given.get("augment"):
        raise ValueError(
            "The CNN of version 0.1.0 trains only as it did then, with no network_learning_rate "
            "and no augment. Fit again with network='cnn'."
        )
