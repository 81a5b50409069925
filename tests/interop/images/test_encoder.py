import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import finite_differences
from torch import nn

from qmc_qiskit.interop.images.encoder import NetworkEncoder
from qmc_qiskit.migrations.cnn import FirstCNN


@pytest.mark.parametrize(
    "encoder",
    [
        FirstCNN(256, 3, 3),
        NetworkEncoder(256, 3, 3).around(None),
        NetworkEncoder(256, 3, 3, augmentations=("flip_up_down",)).around(None),
    ],
)
def test_gradient(encoder):
    rng = np.random.default_rng(0)
    X, weights, cotangent = rng.random((4, 256)), encoder.initial_weights(rng), rng.random((4, 3))
    direction = rng.standard_normal(len(weights))
    if isinstance(encoder, NetworkEncoder):
        direction[: encoder.network.n_held] = 0
    numeric = finite_differences(
        lambda t: (encoder(X, weights + t * direction)[0] * cotangent).sum(), np.zeros(1), 1e-4
    )
    assert encoder(X, weights)[1](cotangent) @ direction == pytest.approx(numeric[0], rel=0.02)


def test_a_training_pass_is_pytorch_s_own_even_with_a_shared_layer():
    shared = nn.Linear(3, 3)
    module = nn.Sequential(nn.Flatten(), nn.Linear(64, 3), nn.BatchNorm1d(3), shared, shared)
    encoder, rng = NetworkEncoder(64, 3, 3).around(module), np.random.default_rng(0)
    X, cotangent = rng.random((5, 64)), rng.random((3, 3))
    angles, pull_back, renewed = encoder.training_pass(
        X[:3], encoder.initial_weights(rng), X[3:], 0, 0
    )
    wanted = module(torch.tensor(X).float())[:3]
    wanted.backward(torch.tensor(cotangent).float())
    gradient = np.concatenate([part.grad.ravel() for part in module.parameters()])
    assert_allclose(angles, wanted.detach(), atol=1e-6)
    assert_allclose(pull_back(cotangent), np.append(np.zeros(7), gradient), atol=1e-5)
    assert_allclose(renewed[:7], [*module[2].running_mean, *module[2].running_var, 1], atol=1e-6)


def test_dropout_follows_the_seed_and_the_step():
    encoder = NetworkEncoder(64, 64, 64).around(nn.Sequential(nn.Flatten(), nn.Dropout()))
    first, again, *others = (
        encoder.training_pass(np.ones((2, 64)), np.zeros(0), np.ones((0, 64)), seed, step)[0]
        for seed, step in [(0, 0), (0, 0), (0, 1), (1, 0)]
    )
    assert_array_equal(first, again)
    assert all((first != other).any() for other in others)
