"""Wide circuits under noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error
from support import random_point
from wide_support import brickwork

from qmc_qiskit import Aer, Device, Native
from qmc_qiskit.backends.noise import simulation


def strong_noise():
    noise = NoiseModel(basis_gates=["rx", "ry", "rz", "cx"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.2), "ry")
    noise.add_all_qubit_readout_error([[0.95, 0.05], [0.15, 0.85]])
    return noise


def test_shots_drawn_bit_by_bit_follow_the_density_matrix(monkeypatch):
    monkeypatch.setattr(simulation, "MAX_LISTED_BITS", 0)
    shots = 200_003
    model = brickwork(5, 3, backend=Native(noise_model=strong_noise()), shots=shots, seed=0)
    X, weights = random_point(model.circuit, 2)
    drawn = model.measure(X, weights, outcomes=True).outcomes[0].weights.toarray()
    on_aer = brickwork(5, 3, backend=Aer(noise_model=strong_noise()))
    expected = shots * on_aer.measure(X, weights, outcomes=True).outcomes[0].weights.toarray()
    # Chi-squared with 62 degrees of freedom.
    assert 30 < ((drawn - expected) ** 2 / expected).sum() < 105


@pytest.mark.parametrize("mitigation", [None, "readout"])
def test_cones_of_a_long_line_equal_the_density_matrix_of_its_end(mitigation):
    wide = brickwork(64, 2, backend=Native(noise_model=strong_noise()), mitigation=mitigation)
    X, weights = random_point(wide.circuit, 2)
    supports = [[0], [1], [2], [0, 1], [1, 2]]
    end = brickwork(6, 2, supports, backend=Aer(noise_model=strong_noise()), mitigation=mitigation)
    expected = end.expectations(X[:, :6], weights.reshape(2, 64, 3)[:, :6].ravel())
    assert_allclose(wide.expectations(X, weights)[:, [0, 1, 2, 64, 65]], expected, atol=1e-9)


def test_a_line_of_70_on_a_chip_has_joint_shots_and_adjoint_gradients():
    exact = brickwork(70, 2, backend=Device("fake_fez", exact=True))
    X, weights = random_point(exact.circuit, 2)
    values = exact.expectations(X, weights)
    sampled = brickwork(70, 2, backend="fake_fez", shots=20_000, seed=0)
    result = sampled.measure(X, weights)
    assert result.simulator == "native"
    assert np.std((result.values - values) / result.standard_errors) == pytest.approx(1, abs=0.15)
    direction = np.random.default_rng(0).normal(size=weights.shape) * 1e-6
    rise = exact.expectations(X, weights + direction) - exact.expectations(X, weights - direction)
    _, pull_back = exact.vjp(X, weights)
    assert pull_back(values)[0] @ direction == pytest.approx((rise * values).sum() / 2, rel=1e-5)


def test_aer_samples_a_line_on_a_chip_with_the_same_noise():
    def model(**options):
        device = Device("fake_fez", noise_scale=20, **options)
        return brickwork(22, 2, backend=device, shots=None if device.exact else 100, seed=0)

    X, weights = np.zeros((1, 22)), np.zeros(132)
    result, exact = model(simulator="aer").measure(X, weights), model(exact=True)
    assert result.simulator == "aer"
    assert (abs(result.values - exact.expectations(X, weights)) < 4 * result.standard_errors).all()
    assert result.values.mean() < 0.9
