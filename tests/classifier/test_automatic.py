"""Defaults that follow the numbers of classes and rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import train_test_split

from qmc_qiskit import QuantumClassifier

X, Y = load_iris(return_X_y=True)
MANY = make_blobs(400, 4, centers=40, cluster_std=0.3, random_state=0)
PLAIN = {"temperature": 0.1, "n_layers": 5, "input_scale": 1.0, "epochs": 200}


def native(**settings):
    return QuantumClassifier(backend="native", random_state=0, **settings)


def test_few_classes_and_rows_get_the_plain_defaults():
    assert_array_equal(native().fit(X, Y).weights_, native(**PLAIN).fit(X, Y).weights_)


def test_26_classes_are_learned():
    rows = make_blobs(1300, 4, centers=26, cluster_std=0.5, random_state=0)
    train, test, y, y_test = train_test_split(*rows, random_state=0)
    assert native().fit(train, y).score(test, y_test) > 0.97


def test_many_classes_keep_their_choices_in_the_file_and_in_a_warm_start(tmp_path):
    whole, clf = native(epochs=2).fit(*MANY), native(epochs=1, warm_start=True).fit(*MANY)
    assert (clf.temperature_, clf.encoding_, len(clf.weights_)) == (0.05, "linear", 3 * 6 * 7)
    clf.save(tmp_path / "model.qmc")
    loaded = QuantumClassifier.load(tmp_path / "model.qmc").set_params(backend="native")
    assert_array_equal(loaded.fit(*MANY).predict_proba(MANY[0]), whole.predict_proba(MANY[0]))
    loaded.set_params(temperature=0.4).save(tmp_path / "model.qmc")
    assert QuantumClassifier.load(tmp_path / "model.qmc").temperature_ == 0.4


@pytest.mark.parametrize(
    ("settings", "n_layers"),
    [
        ({"encoding": "angle", "n_layers": 3}, 3),
        ({"angle_range": None}, 7),
        ({"entanglement": [(q + 1, q) for q in range(4, -1, -1)]}, 7),
        ({"initial_weights": np.ones(3 * 6 * 5)}, 5),
    ],
)
def test_explicit_settings_mean_what_they_say(settings, n_layers):
    clf = native(epochs=1, temperature=0.2, **settings).fit(*MANY)
    assert (clf.temperature_, clf.encoding_, len(clf.weights_)) == (0.2, "angle", 18 * n_layers)


@pytest.mark.parametrize(("batch_size", "epochs"), [(32, 10), (1, 10), (1000, 200), (None, 200)])
def test_a_long_table_takes_fewer_epochs(batch_size, epochs):
    rows = make_blobs(100_000, 2, centers=2, random_state=0)
    chosen, explicit = (
        native(shots=8, batch_size=batch_size, epochs=n).estimate(*rows) for n in ("auto", epochs)
    )
    assert chosen == explicit


def test_the_input_scale_multiplies_the_angles():
    plain, scaled = (native(epochs=1, input_scale=s).fit(X, Y).encode(X) for s in (1, 2.5))
    assert_allclose(scaled, 2.5 * plain)
    with pytest.raises(ValueError, match="input_scale"):
        native(input_scale=0).fit(X, Y)


def test_amplitudes_refuse_an_input_scale():
    with pytest.raises(ValueError, match="input_scale=2 would have no effect"):
        native(encoding="amplitude", input_scale=2).fit(X, Y)
