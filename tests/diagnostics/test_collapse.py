import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import random_unitary
from support import quick

from qmc_qiskit import (
    datasets,
)
from qmc_qiskit import diagnostics as d


@pytest.mark.parametrize(("dimension", "n_rows"), [(4, 12), (64, 4), (128, 160)])
def test_collapse_of_known_states(dimension, n_rows):
    """Each class is cos(a)|centre> +- sin(a)|spare>, under random global phases."""
    rng, e = np.random.default_rng(0), random_unitary(dimension, seed=0).data
    centres = np.array([e[0], 0.6 * e[0] + 0.8 * e[1]])
    y, sign = np.arange(n_rows) % 2, (-1) ** (np.arange(n_rows) // 2)[:, None]
    angle = np.array([0.2, 0.5])[y, None]
    states = np.cos(angle) * centres[y] + sign * np.sin(angle) * e[2]
    collapse = d.neural_collapse(states * np.exp(7j * rng.random((n_rows, 1))), y)
    assert_allclose(collapse.intra_by_class, np.cos([0.2, 0.5]) ** 2)
    assert_allclose([collapse.inter, collapse.welch_gap], [0.36, 0.6])


def test_a_simplex_meets_the_welch_bound():
    angles = np.arange(3) * 2 * np.pi / 3
    collapse = d.neural_collapse(np.column_stack([np.cos(angles), np.sin(angles)]), list("abc"))
    assert (d.welch_bound(3, 2), d.welch_bound(4, 4), d.welch_bound(1, 4)) == (0.5, 0, 0)
    assert collapse.welch_gap == pytest.approx(0, abs=1e-12)


def test_collapse_over_a_fit():
    X, y = datasets.blobs2(150)
    tracker = d.CollapseTracker(X, y, every=20)
    clf = quick(loss="fidelity", n_layers=6, epochs=80, callback=tracker).fit(X, y)
    table = tracker.to_frame()
    assert table["epoch"].tolist() == [20, 40, 60, 80]
    assert table["inter"].iloc[-1] == d.neural_collapse(clf.states(X), y).inter < table["inter"][0]
