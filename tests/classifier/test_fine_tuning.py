"""Shots after an exact fit keep what that fit has learned."""

import copy

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from support import quick

from qmc_qiskit import QuantumClassifier


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize(("seed", "backend"), [(0, "native"), (1, "native"), (2, "fake_fez")])
def test_the_manual_s_recipe_stays_within_a_point_on_digits(seed, backend):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=seed)
    clf = QuantumClassifier(backend="native", random_state=seed).fit(X, y)
    before = clf.score(X_test, y_test)
    clf.set_params(backend=backend, shots=128, warm_start=True, epochs=2).fit(X, y)
    assert clf.set_params(backend="native", shots=None).score(X_test, y_test) >= before - 0.01


def test_two_fine_tunings_equal_one_long_one(iris):
    twice = quick().fit(*iris).set_params(shots=64, warm_start=True, epochs=2)
    once = copy.deepcopy(twice).set_params(epochs=4).fit(*iris)
    assert_array_equal(twice.fit(*iris).fit(*iris).weights_, once.weights_)


def test_the_first_step_under_new_noise_has_the_size_of_the_learning_rate(iris):
    clf = quick(batch_size=None, epochs=50, learning_rate=0.05).fit(*iris)
    before = clf.weights_
    clf.set_params(shots=16, warm_start=True, epochs=1).fit(*iris)
    assert abs(clf.weights_ - before).max() == pytest.approx(0.05, rel=1e-3)
