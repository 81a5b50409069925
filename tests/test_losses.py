import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

from qmc_qiskit.losses import CrossEntropy, weighted_loss


def batch(n_classes):
    rng = np.random.default_rng(n_classes)
    return rng.uniform(-1, 1, (33, n_classes)), rng.integers(n_classes, size=33), rng.random(33)


@pytest.mark.parametrize("temperature", [1, 0.1, 1e-4])
@pytest.mark.parametrize("n_classes", [2, 10])
def test_the_compiled_cross_entropy_equals_scipy(n_classes, temperature):
    values, y, shares = batch(n_classes)
    loss, gradient = weighted_loss(CrossEntropy(temperature), values, y, shares, adjoint=True)
    logits, truth = values / temperature, np.eye(n_classes)[y]
    assert loss == pytest.approx(-shares @ (truth * log_softmax(logits, axis=1)).sum(axis=1))
    wanted = shares[:, None] * (softmax(logits, axis=1) - truth)
    assert_allclose(gradient * temperature, wanted, atol=1e-11)


def test_without_an_adjoint_sweep_the_loss_itself_is_called():
    values, y, shares = batch(3)
    _, gradient = weighted_loss(CrossEntropy(), values, y, shares, adjoint=False)
    assert_array_equal(gradient, CrossEntropy()(values, y)[1] * shares[:, None])


def test_a_subclass_is_called():
    class Doubled(CrossEntropy):
        def __call__(self, values, y):
            return tuple(2 * part for part in super().__call__(values, y))

    plain, doubled = (
        weighted_loss(loss, *batch(3), adjoint=True)[0] for loss in (CrossEntropy(), Doubled())
    )
    assert doubled == pytest.approx(2 * plain)


def test_only_a_row_whose_loss_rounds_to_zero_loses_its_gradient():
    values, y = np.array([[0.5, 0.0], [0.3, 0.0], [0.0, 0.5]]), np.zeros(3, dtype=int)
    _, gradient = weighted_loss(CrossEntropy(0.01), values, y, np.ones(3), adjoint=True)
    assert_allclose(gradient[:, 1], [0, 100 * np.exp(-30), 100], rtol=1e-9)
