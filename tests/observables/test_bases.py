import numpy as np
import pytest
from qiskit.quantum_info import Pauli
from support import random_point

from qmc_qiskit import (
    PauliSet,
    QuantumModel,
    reuploading_circuit,
)


@pytest.mark.parametrize("seed", range(15))
def test_bases_give_each_string_its_value(seed):
    """Random sets include dependent strings, and rotations that flip a sign."""
    rng = np.random.default_rng(seed)
    labels = sorted({"".join(rng.choice(list("IXYZ"), 3)) for _ in range(14)} - {"III"})
    scored, circuit = PauliSet(labels), reuploading_circuit(3, 2)
    for group in scored.groups():
        assert all(Pauli(labels[i]).commutes(Pauli(labels[j])) for i in group for j in group)
    model = QuantumModel(circuit, scored, backend="native")
    from_outcomes = model.measure(*random_point(circuit), outcomes=True).values
    assert np.allclose(from_outcomes, model.expectations(*random_point(circuit)), atol=1e-12)


def test_mitigated_scores_are_the_product_over_all_bits():
    (basis,), rng = PauliSet(["IIZ", "IZI", "ZII"]).bases(3), np.random.default_rng(0)
    bits = rng.random((64, 3)) < 0.5
    for a, b in rng.uniform(0, 0.1, (20, 2, 3)):
        inverse = np.linalg.inv(np.array([[1 - a, b], [a, 1 - b]]).transpose(2, 0, 1))
        factors, expected = np.einsum("kmp,mpr->kmr", basis.factors, inverse), np.ones((3, 64))
        for j, column in enumerate(bits.T.astype(int)):
            expected *= factors[:, j, column]
        assert np.allclose(basis.scores(bits, inverse), expected.T, rtol=1e-14, atol=0)
