import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, cli, quick


def test_training_from_scratch_with_shots_on_aer():
    report = cli("train", ROOT / "configs" / "iris_shots.toml", "--out", "m.qmc").stdout
    assert float(report.split("accuracy ")[1].split()[0]) >= 0.9


def test_fine_tuning_and_its_estimate(iris, trained):
    clf = trained(warm_start=True, shots=[16, 64], epochs=4, early_stopping=True)
    estimate, before = clf.estimate(*iris), clf.weights_
    assert_array_equal(clf.weights_, before)
    clf.fit(*iris)
    assert 0 < np.abs(clf.weights_ - before).max() < 0.5
    assert clf.history_["total_shots"].iloc[-1] == estimate.executions == (135 * 3 + 15) * 160
    assert (estimate.qpu_seconds, clf.score(*iris) > 0.9) == (0, True)


def test_more_shots_are_new_shots_and_ties_are_fair(iris, trained):
    clf, X = trained("noncommuting", shots=10), iris[0][:3]
    assert clf.measure(X).total_shots.tolist() == [30] * 3
    result = clf.set_params(shots=4000).measure(X)
    assert result.total_shots.tolist() == [12_000] * 3
    assert_allclose(result.values, clf.set_params(shots=None).expectations(X), atol=0.07)
    clf = quick(initial_weights=np.zeros(24), learning_rate=1e-12, angle_range=None, epochs=1)
    tied = clf.fit(np.zeros((3, 4)), [0, 1, 2]).set_params(shots=4).predict(np.zeros((3000, 4)))
    assert_allclose(np.bincount(tied), 1000, rtol=0.1)
