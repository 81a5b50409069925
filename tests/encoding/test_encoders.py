import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import finite_differences

from qmc_qiskit.encoding import ENCODERS


@pytest.mark.parametrize("name", ["scaled", "linear"])
def test_encoder_gradients(name):
    rng, encoder = np.random.default_rng(0), ENCODERS[name](2, 6, 3)
    X, cotangent, weights = rng.random((4, 2)), rng.random((4, 6)), rng.random(encoder.n_weights)
    numeric = finite_differences(lambda w: (encoder(X, w)[0] * cotangent).sum(), weights)
    assert_allclose(encoder(X, weights)[1](cotangent), numeric, atol=1e-8)
