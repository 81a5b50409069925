"""Each diagnostic against a case with a known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp, Statevector

from qmc_qiskit import diagnostics as d


def test_locality_modules():
    assert d.module_dimensions(4).tolist() == [1, 12, 54, 108, 81]
    assert_allclose(d.purity_by_locality(Statevector.from_label("000")), np.array([1, 3, 3, 1]) / 8)
    assert_allclose(d.purity_by_locality(SparsePauliOp(["IX", "YZ"], [1, 2])), [0, 4, 16])
    # Under random one-qubit gates, a k-local string on a product state has variance 3^-k.
    assert d.variance_by_locality(Statevector.from_label("0+0"), "XIZ") == pytest.approx(1 / 9)


def test_projector_as_paulis():
    assert_allclose(d.projector_as_paulis(1, 2, 3).to_matrix(), np.diag([0, 1, 0, 0, 0, 1, 0, 0]))


def test_haar_fidelity_law():
    vectors = np.random.default_rng(0).standard_normal((40_000, 16)).view(complex)
    fidelities = np.abs(vectors[:, 0]) ** 2 / (np.abs(vectors) ** 2).sum(axis=1)
    density, edges = np.histogram(fidelities, 25, (0, 1), density=True)
    assert_allclose(density, d.haar_fidelity_density(edges[:-1] + 0.02, 3), atol=0.2)
