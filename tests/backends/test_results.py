"""Outcomes, and the standard errors that follow from them."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qmc_qiskit import ModelCircuit, PauliSet, ProjectorSet, QuantumModel
from qmc_qiskit.backends import Outcomes


@pytest.mark.parametrize(
    ("backend", "repeats"), [("native", 2000), ("aer", 40)], ids=["counts", "primitives"]
)
@pytest.mark.parametrize("scored", [ProjectorSet(2), PauliSet(["Z"])], ids=str)
def test_errors_are_never_zero_and_their_intervals_cover(scored, backend, repeats):
    x, qc = Parameter("x"), QuantumCircuit(1)
    qc.ry(x, 0)
    model = QuantumModel(ModelCircuit(qc, inputs=[x], weights=[]), scored, backend="native")
    X = np.repeat(np.linspace(0, np.pi, 25), repeats)[:, None]
    result = model.on(backend, shots=16, seed=0).measure(X, [])
    covered = np.abs(result.values - model.expectations(X, [])) <= 1.96 * result.standard_errors
    assert result.standard_errors.min() > 0.05
    assert 0.92 <= covered.mean() <= 0.99
    if backend == "native":
        # At its worst value the coverage is 0.92, and 2,000 repeats find it to within 0.015.
        assert covered.reshape(25, -1).mean(axis=1).min() > 0.905


@pytest.mark.parametrize("n_bits", [3, 12])
def test_shots_are_counted_by_row_and_outcome(n_bits):
    bits = np.zeros((2, 3, n_bits), bool)
    bits[0, :2, 0] = bits[1, 0, -1] = True
    outcomes, zeros = Outcomes.of_shots(bits), "0" * (n_bits - 1)
    assert outcomes[0] == {zeros + "1": 2, zeros + "0": 1}
    assert outcomes[1] == {"1" + zeros: 1, zeros + "0": 2}
