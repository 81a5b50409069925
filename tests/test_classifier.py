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
from sklearn.decomposition import PCA
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    cross_val_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import finite_differences, quick

from qmc_qiskit import ModelCircuit, PauliSet, QuantumClassifier
from qmc_qiskit.encoding import ENCODERS, OutOfRangeWarning

NEEDS_RANGE = "partial_fit needs feature_range, since the scaling freezes at the first batch"
FULL_BATCH = "minibatches of repeated rows differ from minibatches of weighted ones"


def expected_failures(clf):
    if clf.feature_range is not None:
        return {}
    return {
        "check_estimators_partial_fit_n_features": NEEDS_RANGE,
        "check_n_features_in_after_fitting": NEEDS_RANGE,
        "check_sample_weight_equivalence_on_dense_data": FULL_BATCH,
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


def test_grid_search_in_workers_equals_one_job(iris):
    grid = {"quantumclassifier__n_layers": [1, 2], "quantumclassifier__n_qubits": [2, 3]}
    searches = [
        GridSearchCV(make_pipeline(PCA(2), quick()), grid, cv=2, n_jobs=jobs, error_score="raise")
        for jobs in (1, 2)
    ]
    assert_array_equal(*(s.fit(*iris).cv_results_["mean_test_score"] for s in searches))


def folds(model, X, y):
    return cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean()


@pytest.mark.parametrize("observables", ["pauli", "projector"])
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
def test_default_accuracy(load, observables):
    clf = QuantumClassifier(observables=observables, backend="native", random_state=0)
    assert folds(clf, *load(return_X_y=True)) >= 0.95


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
def test_default_accuracy_on_digits():
    X, X_test, y, y_test = train_test_split(*datasets.load_digits(return_X_y=True), random_state=0)
    assert (
        QuantumClassifier(backend="native", random_state=0).fit(X, y).score(X_test, y_test) >= 0.94
    )


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize(
    "data",
    [
        datasets.load_breast_cancer(return_X_y=True),
        datasets.make_moons(300, noise=0.2, random_state=0),
        datasets.make_circles(300, noise=0.1, factor=0.5, random_state=0),
    ],
)
def test_defaults_stay_near_an_svc(data):
    clf = QuantumClassifier(backend="native", random_state=0)
    assert folds(clf, *data) >= folds(make_pipeline(StandardScaler(), SVC()), *data) - 0.05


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


@pytest.mark.parametrize(("observables", "n_classes"), [("projector", 5), ("pauli", 4)])
def test_too_few_qubits_for_the_classes(observables, n_classes):
    X, y = datasets.make_blobs(40, centers=n_classes, random_state=0)
    with pytest.raises(ValueError, match="need at least 3 qubits, got 2"):
        quick(observables=observables, n_qubits=2).fit(X, y)
    assert quick(observables=observables).fit(X, y).n_qubits_ == 3


@pytest.mark.parametrize("y", [np.linspace(0, 1, 150), np.eye(3)[np.arange(150) % 3], [1] * 150])
def test_unusable_targets(iris, y):
    with pytest.raises(ValueError, match=r"continuous|1d array|one class"):
        quick().fit(iris[0], y)


@pytest.mark.parametrize(
    ("n_features", "n_qubits", "wanted"),
    [
        (8, None, ("angle", 8)),
        (9, None, ("linear", 4)),
        (4, 3, ("linear", 3)),
        (2, 5, ("angle", 5)),
    ],
)
def test_automatic_encoding(n_features, n_qubits, wanted):
    X, y = datasets.make_blobs(20, n_features=n_features, random_state=0)
    clf = quick(n_qubits=n_qubits, epochs=1).fit(X, y)
    assert (clf.encoding_, clf.n_qubits_) == wanted


@pytest.mark.parametrize("name", ["scaled", "linear"])
def test_encoder_gradients(name):
    rng, encoder = np.random.default_rng(0), ENCODERS[name](2, 6, 3)
    X, cotangent, weights = rng.random((4, 2)), rng.random((4, 6)), rng.random(encoder.n_weights)
    numeric = finite_differences(lambda w: (encoder(X, w)[0] * cotangent).sum(), weights)
    assert_allclose(encoder(X, weights)[1](cotangent), numeric, atol=1e-8)


@pytest.mark.parametrize("encoding", ["angle", "scaled", "linear"])
def test_constant_columns_and_far_values(iris, encoding):
    X, y = np.column_stack([iris[0], np.full(150, 7.0)]), iris[1]
    clf = quick(encoding=encoding, epochs=60, n_layers=3).fit(X, y)
    assert clf.score(X, y) > 0.9
    far, edge = X[-1:].copy(), X[-1:].copy()
    far[0, [2, 4]], edge[0, 2] = 1e3, X[:, 2].max()
    with pytest.warns(OutOfRangeWarning, match="feature 2,"):
        assert_array_equal(clf.expectations(far), clf.expectations(edge))


def test_a_feature_that_cannot_matter_is_named(iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    with pytest.raises(ValueError, match="Feature 'd' lies outside the light cone"):
        quick(observables="projector", entanglement="chain").fit(X, iris[1])


def test_a_circuit_of_mostly_idle_weights_is_refused():
    X, y = datasets.make_classification(40, 20, n_informative=4, n_classes=3, random_state=0)
    clf = quick(n_qubits=12, entanglement="chain")
    with pytest.raises(ValueError, match=r"on qubits \[4, 5, .* 11\].*matter are \[0, 1, 2, 3\]"):
        clf.fit(X, y)
    assert clf.set_params(n_qubits=5).fit(X, y).active_qubits_ == [0, 1, 2, 3]


def test_a_circuit_that_ends_on_unmeasured_qubits_is_refused(iris):
    x, w, qc = ParameterVector("x", 2), ParameterVector("w", 4), QuantumCircuit(4)
    for q in range(4):
        qc.rx(x[q % 2], q)
    for q in range(2):
        qc.ry(w[q], q)
        qc.cx(q, q + 2)
        qc.ry(w[q + 2], q + 2)
    clf, X = quick(circuit=ModelCircuit(qc, inputs=x, weights=w)), iris[0][:, :2]
    with pytest.raises(ValueError, match=r"2 of the 4 weights, on qubits \[2, 3\].*PauliSet"):
        clf.set_params(observables="projector").fit(X, iris[1])
    clf.set_params(observables=PauliSet(["ZIII", "IZII", "ZZII"])).fit(X, iris[1])
    assert clf.active_qubits_ == [0, 1, 2, 3]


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
        {"epochs": 0},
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
        {"mitigation": "zne"},
        {"gradient": "magic"},
        {"optimizer": "sgd"},
        {"observables": "paulis"},
        {"encoding": "amplitude"},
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
