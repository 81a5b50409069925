"""Defaults that follow the numbers of classes and rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_blobs, make_gaussian_quantiles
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


@pytest.mark.parametrize(("batch_size", "epochs"), [(32, 5), (1, 5), (1000, 100), (None, 100)])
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


@pytest.mark.parametrize("n_rows", [100, 300, 1200])
@pytest.mark.parametrize(("n_features", "n_classes"), [(2, 3), (8, 10), (9, 3), (4, 26)])
def test_the_default_stays_one_small_funnel(n_rows, n_features, n_classes):
    rows, labels = make_blobs(n_rows, n_features, centers=n_classes, random_state=0)
    clf = native(epochs=1).fit(rows, labels)
    mixes = n_features > 8 or n_classes > 10
    assert (clf.encoding_ == "linear") == mixes
    assert clf.n_qubits_ == max(4 if mixes else n_features, n_classes.bit_length())
    pairs = [gate.qubits for gate in clf.model_.circuit.lowered.gates if gate.name == "cx"]
    assert all(control == target + 1 for control, target in pairs)
    assert len(pairs) <= 10 * (clf.n_qubits_ - 1)


def test_enough_rows_are_learned_better_than_by_five_layers_of_angles():
    rows = make_gaussian_quantiles(n_samples=1500, n_features=4, random_state=0)
    train, test, y, y_test = train_test_split(*rows, random_state=0)
    shallow = native(**PLAIN, learning_rate=0.01).fit(train, y)
    assert native().fit(train, y).score(test, y_test) > shallow.score(test, y_test) + 0.03


def test_the_model_is_the_weighted_mean_of_adam_s_later_steps():
    steps = []
    settings = {"batch_size": None, "epochs": 230, "learning_rate": 0.05}
    native(**settings, callback=lambda progress: steps.append(progress.weights)).fit(X, Y)
    # A share of 5 / (4 + t) for each new step weighs step t by t (t + 1) (t + 2) (t + 3).
    t = np.arange(1, 31)
    expected = np.average(steps[200:], axis=0, weights=t * (t + 1) * (t + 2) * (t + 3))
    assert_allclose(native(**settings, average=True).fit(X, Y).weights_, expected, atol=1e-12)


def test_the_average_goes_on_exactly_through_a_file_and_a_checkpoint():
    whole = native(epochs=100).fit(X, Y).weights_
    native(epochs=60, checkpoint="c.qmc").fit(X, Y).save("m.qmc")
    loaded = QuantumClassifier.load("m.qmc").set_params(backend="native", warm_start=True)
    assert_array_equal(loaded.set_params(epochs=40).fit(X, Y).weights_, whole)
    assert_array_equal(native(epochs=100, checkpoint="c.qmc").fit(X, Y).weights_, whole)
