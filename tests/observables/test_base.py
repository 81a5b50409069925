"""A set is terms with coefficients, and backends need to know only the terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import finite_differences, qiskit_values, random_point

from qmc_qiskit import CrossEntropy, PauliSet, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.observables import ObservableSet


@pytest.mark.parametrize("measured", [PauliSet(["IX", "ZZ", "YI"]), ProjectorSet(3)], ids=str)
def test_coefficients_and_offsets_reach_values_and_gradients(measured):
    class Mixed(ObservableSet):
        terms, offsets = measured, np.array([0.1, -0.3])
        coefficients = np.array([[0.5, 0, -2], [1, 1, 0.25]])
        to_json = dict

    circuit, loss, y = reuploading_circuit(2, 2), CrossEntropy(1), np.array([0, 1, 1])
    X, weights = random_point(circuit)

    def exact(weights):
        return qiskit_values(circuit, measured, X, weights) @ Mixed.coefficients.T + Mixed.offsets

    result = QuantumModel(circuit, Mixed(), backend="native").gradients(X, y, weights, loss)
    assert_allclose(result.values, exact(weights), atol=1e-12)
    slope = finite_differences(lambda w: loss(exact(w), y)[0].mean(), weights)
    assert_allclose(result.weights, slope, atol=1e-7)
