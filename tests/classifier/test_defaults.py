import pytest
from sklearn import datasets
from sklearn.model_selection import (
    StratifiedKFold,
    cross_val_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier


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
