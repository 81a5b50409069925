import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

from qmc_qiskit import QuantumClassifier, datasets

COUPLINGS = datasets.cluster_ising_couplings(12, seed=3)


def summed(word, n):
    terms = [(word, [(j + k) % n for k in range(len(word))], 1) for j in range(n)]
    return SparsePauliOp.from_sparse_list(terms, n)


def symbol(j1, j2, momenta):
    """The free fermions' energies are its modulus, and the phase is its winding number."""
    return 1 + j1 * np.exp(1j * momenta) + j2 * np.exp(2j * momenta)


@pytest.mark.parametrize("n", [4, 6, 8])
def test_a_row_is_the_even_eigenstate_with_the_free_fermions_energy(n):
    z, xx, xzx = (summed(word, n).to_matrix() for word in ("Z", "XX", "XZX"))
    states = datasets.cluster_ising_states(COUPLINGS, n)
    for (j1, j2), state in zip(COUPLINGS, states, strict=True):
        energy = -abs(symbol(j1, j2, (2 * np.arange(n) + 1) * np.pi / n)).sum()
        np.testing.assert_allclose((z - j1 * xx - j2 * xzx) @ state, energy * state, atol=1e-10)
        assert Statevector(state).expectation_value(SparsePauliOp("Z" * n)) == pytest.approx(1)


def test_the_phases_follow_the_winding_number():
    couplings = datasets.cluster_ising_couplings(500)
    for (j1, j2), phase in zip(couplings, datasets.cluster_ising_phases(couplings), strict=True):
        magnet = "ferromagnetic" if j1 > 0 else "antiferromagnetic"
        assert phase == ["trivial", magnet, "cluster"][(abs(np.roots([j2, j1, 1])) < 1).sum()]


@pytest.mark.parametrize(
    ("point", "phase", "word", "value"),
    [
        ((0, 0), "trivial", "Z", -1),
        ((40, 0), "ferromagnetic", "XX", 1),
        ((-40, 0), "antiferromagnetic", "XX", -1),
        ((0, 40), "cluster", "XZX", 1),
        ((0, -40), "cluster", "XZX", -1),
    ],
)
def test_each_phase_has_its_order(point, phase, word, value):
    state = Statevector(datasets.cluster_ising_states([point])[0])
    assert datasets.cluster_ising_phases([point]) == [phase]
    assert state.expectation_value(summed(word, 8)) / 8 == pytest.approx(value, abs=0.01)


def test_a_row_does_not_follow_the_eigensolvers_sign(monkeypatch):
    X, eigh = datasets.cluster_ising_states(COUPLINGS), np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    np.testing.assert_array_equal(datasets.cluster_ising(12, seed=3)[0], X)


@pytest.mark.parametrize(
    ("couplings", "n_spins", "message"),
    [
        ([[1, 1]], 7, "even"),
        ([[1, 1]], 14, "n_spins"),
        ([1, 1], 8, "shape"),
        ([[1, np.nan]], 8, "finite"),
        ([[1, 1], [0, 1]], 6, "Row 1 .* two ground states"),
    ],
)
def test_refusals(couplings, n_spins, message):
    with pytest.raises(ValueError, match=message):
        datasets.cluster_ising_states(couplings, n_spins)


def test_the_defaults_tell_the_phases_of_eight_spins():
    clf = QuantumClassifier(backend="native", random_state=0).fit(*datasets.cluster_ising(300))
    assert clf.score(*datasets.cluster_ising(1000, seed=1)) >= 0.95
