import numpy as np
from numpy.testing import assert_allclose

from qmc_qiskit import Device, plots
from qmc_qiskit.shots import compare


def test_a_comparison_shows_each_class_over_the_rehearsal(iris, trained):
    X, clf = iris[0][::5], trained(backend=Device("fake_manila", noise_scale=2))
    found = compare(clf, X, run := clf.measure(X))
    ax = plots.comparison(found)
    *classes, rehearsal = (dots.get_offsets() for dots in ax.collections)
    assert_allclose(np.stack(classes, 1), np.stack([trained().expectations(X), run.values], 2))
    assert_allclose(rehearsal[:, 1], found.rehearsed.ravel())
    assert f"1: {found.slope[1]:.0%} left" in [text.get_text() for text in ax.get_legend().texts]
