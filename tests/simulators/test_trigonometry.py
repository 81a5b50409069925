import numba
import numpy as np
from numpy.testing import assert_allclose

from qmc_qiskit.simulators.trigonometry import half_angle_trig


def test_half_angles_equal_numpy_at_every_size():
    rng = np.random.default_rng(0)
    sizes = 10.0 ** rng.uniform(-8, 20, 4000) * rng.choice([-1, 1], 4000)
    angles = np.concatenate([[0.0], np.arange(-39, 40) * np.pi / 2, sizes])
    cos, sin = np.empty_like(angles), np.empty_like(angles)
    numba.njit(lambda a, c, s: half_angle_trig(a, len(a), c, s))(angles, cos, sin)
    assert (cos[0], sin[0]) == (1, 0)
    assert_allclose(cos, np.cos(angles / 2), rtol=0, atol=1e-15)
    assert_allclose(sin, np.sin(angles / 2), rtol=0, atol=1e-15)
