"""The estimator's contract, its labels, its encodings and its defaults."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map
from scipy import sparse
from scipy.special import softmax
from sklearn import datasets
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import quick

from qmc_qiskit import ModelCircuit, PauliSet, QuantumClassifier
from qmc_qiskit.encoding import OutOfRangeWarning

NEEDS_RANGE = "partial_fit needs feature_range, since the scaling freezes at the first batch"


def expected_failures(clf):
    if clf.feature_range is not None:
        return {}
    return {
        "check_estimators_partial_fit_n_features": NEEDS_RANGE,
        "check_n_features_in_after_fitting": NEEDS_RANGE,
    }


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@parametrize_with_checks(
    [
        QuantumClassifier(backend="native", epochs=40),
        QuantumClassifier(
            backend="native", observables="projector", feature_range=(-12, 12), batch_size=None
        ),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_aer_is_the_default_and_trains_like_native(iris):
    on_aer = QuantumClassifier(epochs=2, random_state=0).fit(*iris)
    assert on_aer.measure(iris[0][:1]).backend == "aer"
    assert_allclose(on_aer.weights_, quick(epochs=2, n_layers=5).fit(*iris).weights_, atol=1e-7)


@pytest.mark.parametrize(
    "vocabulary", [["b", "a", "c"], [3, 7, 9], pd.Categorical(["x", "y", "z"])], ids=str
)
def test_labels_come_back_as_given(iris, vocabulary):
    X, y = iris
    labels = vocabulary[y] if isinstance(vocabulary, pd.Categorical) else [vocabulary[i] for i in y]
    predicted = quick(epochs=60).fit(X, labels).predict(X[:1])
    assert predicted.shape == (1,)
    assert predicted[0] == vocabulary[0]


def test_sorted_labels_in_tiny_batches(iris):
    assert quick(batch_size=2, epochs=10, n_layers=3).fit(*iris).score(*iris) > 0.9


def test_one_shot_at_a_low_temperature_stays_finite():
    X, y = datasets.make_blobs(80, centers=4, random_state=0)
    clf = quick(observables="projector", temperature=0.01, shots=1).fit(X, y)
    assert np.isfinite(clf.history_["loss"]).all()
    assert set(clf.predict(X)) == {0, 1, 2, 3}


@pytest.mark.parametrize("y", [np.linspace(0, 1, 150), np.eye(3)[np.arange(150) % 3], [1] * 150])
def test_unusable_targets(iris, y):
    with pytest.raises(ValueError, match=r"continuous|1d array|one class"):
        quick().fit(iris[0], y)


@pytest.mark.parametrize("encoding", ["angle", "scaled", "linear"])
def test_constant_columns_and_far_values(iris, encoding):
    X, y = np.column_stack([iris[0], np.full(150, 7.0)]), iris[1]
    clf = quick(encoding=encoding, epochs=60, n_layers=3).fit(X, y)
    assert clf.score(X, y) > 0.9
    far, edge = X[-1:].copy(), X[-1:].copy()
    far[0, [2, 4]], edge[0, 2] = 1e3, X[:, 2].max()
    with pytest.warns(OutOfRangeWarning, match="feature 2,"):
        assert_array_equal(clf.expectations(far), clf.expectations(edge))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_the_advice_for_one_hot_labels_works(iris, form):
    y = form(np.eye(3)[iris[1]])
    with pytest.raises(ValueError, match="one-hot") as refusal:
        quick().fit(iris[0], y)
    advice = str(refusal.value).rpartition("pass ")[2].rstrip(".")
    assert_array_equal(eval(advice, {"np": np, "y": y}), iris[1])


def test_own_circuit_and_observables(iris):
    features, ansatz = z_feature_map(4, reps=1), real_amplitudes(4)
    circuit = ModelCircuit(
        features.compose(ansatz), inputs=features.parameters, weights=ansatz.parameters
    )
    clf = quick(circuit=circuit, observables=PauliSet(["IIXZ", "ZIII", "IZZI"]), epochs=80)
    assert clf.fit(*iris).score(*iris) > 0.85


def test_outputs_agree(iris, trained):
    clf, X = trained(), iris[0][::10]
    values = clf.expectations(X)
    assert_allclose(clf.predict_proba(X), softmax(values / 0.1, axis=1))
    assert_array_equal(values, clf.model_.expectations(clf.encode(X), clf.weights_))
    assert_allclose(np.abs(clf.states(X)) ** 2 @ (-1.0) ** np.arange(16), values[:, 0])
    assert_array_equal(*clf.expectations(X[[3, 3]]))


def test_structural_changes_need_a_new_fit(iris, trained):
    with pytest.raises(ValueError, match="n_layers changed after fit"):
        trained(n_layers=4).predict(iris[0])


@pytest.mark.parametrize(
    "setting",
    [
        {"epochs": -1},
        {"n_layers": -1},
        {"n_layers": 10**9},
        {"n_qubits": 0},
        {"n_qubits": 2, "encoding": "angle"},
        {"batch_size": 0},
        {"learning_rate": float("nan")},
        {"temperature": 0},
        {"penalty": -1},
        {"shots": 0},
        {"shots": []},
        {"backend": "natve"},
        {"mitigation": "twirl"},
        {"gradient": "magic"},
        {"optimizer": "sgd"},
        {"observables": "paulis"},
        {"encoding": "basis"},
        {"entanglement": [(0, 9)]},
        {"angle_range": (1, 0)},
        {"feature_range": (1, 0)},
        {"initial_weights": [1.0]},
        {"class_weight": {7: 2}},
        {"random_state": -1},
        {"callback": 3},
    ],
    ids=str,
)
def test_a_bad_setting_is_named_and_loses_nothing(iris, trained, setting):
    clf = trained()
    before, good = clf.expectations(iris[0]), clf.get_params()
    with pytest.raises(ValueError, match=next(iter(setting))):
        clf.set_params(**setting).fit(iris[0][:, :3], iris[1])
    assert_array_equal(clf.set_params(**good).expectations(iris[0]), before)


def test_expressions_at_their_edge_and_through_a_pickle():
    """arccos has no slope at 1, which angle encoding never needs; pickling reorders a product."""
    x, w, qc = ParameterVector("x", 2), ParameterVector("w", 1), QuantumCircuit(2)
    qc.ry(w[0] * x[0].arccos(), 0)
    qc.ry(2 * ((np.pi - x[0]) * (np.pi - x[1])), 1)
    X, y = datasets.make_moons(20, random_state=0)
    clf = quick(circuit=ModelCircuit(qc, inputs=x, weights=w), angle_range=(0, 1)).fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(clf)).expectations(X), clf.expectations(X))


def test_the_prediction_after_a_fit_is_priced_with_its_confidence(iris, trained):
    clf = trained(backend="fake_manila", shots=4096, epochs=1)
    both = clf.estimate(*iris, then_predict=150, confidence=0.99)
    assert both.jobs == clf.estimate(*iris).jobs + clf.estimate(iris[0], confidence=0.99).jobs
    assert both.jobs > clf.estimate(*iris, then_predict=150).jobs
