"""The table of settings, and the keys that the first release computed, which must never change."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import HamiltonianGate
from qiskit.quantum_info import Pauli
from released_calls import LABELS, ROWS, misread, on_primitives
from support import TESTS, quick

from qmc_qiskit import FidelityLoss, ModelCircuit, QuantumClassifier
from qmc_qiskit.backends import Backend, Runner
from qmc_qiskit.circuits.model_circuit import misread_by_release
from qmc_qiskit.classifier.settings import SETTINGS, Settings
from qmc_qiskit.config.schema import ModelConfig
from qmc_qiskit.interop import ImageClassifier

DEFAULT_FIT = "dc860d5d57a3badf"


class KeyFoundError(Exception):
    pass


class Keyed(Backend):
    """A paid backend that only says under which key a call would be journalled."""

    name, billed, default_shots = "keyed", True, 64

    def __init__(self, unfinished=None):
        self.unfinished = unfinished

    def runner(self, problem, *, sampled):
        runner = KeyRunner(self.name, problem)
        runner.resumes = lambda key: key()[:16] == self.unfinished
        return runner


class KeyRunner(Runner):
    def evaluate(self, gate_angles, request, rng):
        raise NotImplementedError

    def call(self, key, workload, seed):
        raise KeyFoundError(key()[:16])


def key_of(call, *arguments, **options):
    with pytest.raises(KeyFoundError) as found:
        call(*arguments, **options)
    return str(found.value)


def later_release(monkeypatch, **defaults):
    """Give the classifier other defaults, or further parameters."""
    today, of = QuantumClassifier().get_params(), Settings.of

    def changed(estimator):
        settings = of(estimator)
        values = {
            name: default if settings.values.get(name) == today.get(name) else settings[name]
            for name, default in defaults.items()
        }
        return Settings({**settings.values, **values}, {**settings.defaults, **defaults})

    monkeypatch.setattr(Settings, "of", changed)


def test_the_table_lists_the_constructor_and_the_config():
    assert set(SETTINGS) == set(ImageClassifier().get_params())
    assert set(SETTINGS) - set(ModelConfig.model_fields) == {
        *("circuit", "optimizer", "warm_start", "callback", "verbose")
    }


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({}, DEFAULT_FIT),
        ({"feature_range": "minmax"}, DEFAULT_FIT),
        (
            {
                "observables": "projector",
                "shots": [8, 32],
                "mitigation": "readout",
                "random_state": 3,
                "class_weight": {1: 2},
            },
            "9b1a843be720f303",
        ),
        (
            {
                "encoding": "scaled",
                "feature_range": (0, 8),
                "loss": FidelityLoss(0.5),
                "entanglement": "chain",
            },
            "48b83aabbcfc4d44",
        ),
    ],
)
def test_keys_of_fits(iris, settings, key):
    released = {"entanglement": "ring"} | settings
    assert key_of(QuantumClassifier(backend=Keyed(), **released).fit, *iris) == key
    assert key_of(QuantumClassifier(backend=Keyed(key), **settings).fit, *iris) == key


def test_keys_of_predictions(iris):
    clf = QuantumClassifier.load(TESTS / "data" / "format_1_ring.qmc").set_params(backend=Keyed())
    X = iris[0]
    assert key_of(clf.predict, X) == "36fbd74bb7a212bf"
    assert key_of(clf.measure, X, confidence=0.99) == "1e47eda96f70390b"
    assert key_of(clf.model_.expectations, X, clf.weights_) == "642b78c99fe3cec4"
    assert key_of(clf.model_.jacobians, X, clf.weights_) == "960c2c59b1ac54d7"


def test_an_added_parameter_counts_only_once_it_is_set(iris):
    class Later(QuantumClassifier):
        def __init__(self, *, copies=1, **settings):
            super().__init__(**settings)
            self.copies = copies

    assert key_of(Later(entanglement="ring", backend=Keyed()).fit, *iris) == DEFAULT_FIT
    assert key_of(Later(entanglement="ring", backend=Keyed(), copies=2).fit, *iris) != DEFAULT_FIT


def test_a_changed_default_gives_way_only_to_unfinished_work(iris, monkeypatch):
    later_release(monkeypatch, entanglement="chain", temperature=0.3, epochs=7)
    assert key_of(QuantumClassifier(backend=Keyed()).fit, *iris) != DEFAULT_FIT
    assert key_of(QuantumClassifier(backend=Keyed(DEFAULT_FIT)).fit, *iris) == DEFAULT_FIT
    explicit = QuantumClassifier(backend=Keyed(DEFAULT_FIT), temperature=0.5)
    assert key_of(explicit.fit, *iris) != DEFAULT_FIT


def test_a_checkpoint_goes_on_under_the_defaults_that_began_it(iris, monkeypatch):
    whole = quick(epochs=6, entanglement="ring").fit(*iris).expectations(iris[0])
    shutil.copy(TESTS / "data" / "format_1_checkpoint.qmc", "c.qmc")
    later_release(monkeypatch, entanglement="chain", learning_rate=0.5)
    resumed = quick(epochs=6, checkpoint="c.qmc").fit(*iris)
    assert_allclose(resumed.expectations(iris[0]), whole, atol=1e-9)


def test_a_checkpoint_keeps_min_max_scaling_despite_an_outlier(iris):
    X, y = iris[0].copy(), iris[1]
    X[3, 1] = 999
    quick(epochs=2, entanglement="ring", feature_range="minmax", checkpoint="c.qmc").fit(X, y)
    resumed = quick(checkpoint="c.qmc").fit(X, y)
    assert resumed.feature_range is None
    whole = quick(entanglement="ring", feature_range="minmax").fit(X, y)
    assert_array_equal(resumed.weights_, whole.weights_)


def test_a_checkpoint_on_primitives_with_transpiler_options_goes_on():
    shutil.copy(TESTS / "data" / "format_1_primitives_checkpoint.qmc", "c.qmc")
    epochs = []
    on_primitives(epochs=3, callback=lambda progress: epochs.append(progress.epoch))
    assert epochs == [3]


def test_a_new_checkpoint_on_primitives_is_refused_under_other_transpiler_options():
    released = {"entanglement": "ring", "temperature": 0.1, "feature_range": "minmax"}
    on_primitives(qubit_wise=False, **released)
    with pytest.raises(ValueError, match="differs in: backend"):
        on_primitives(qubit_wise=True, **released)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("layout", "027a53f1a1f56599"),
        ("spare qubits", "5c8ff2892a77d43a"),
        ("evolution", "8b4cd269f550e868"),
    ],
)
def test_an_unfinished_fit_of_a_misread_circuit_keeps_its_key(name, key):
    with pytest.warns(UserWarning, match="as version 0.1.0 read it"):
        assert key_of(misread(name, backend=Keyed(key)).fit, ROWS, LABELS) == key
    if name == "spare qubits":
        with pytest.raises(ValueError, match="need 3 qubits"):
            misread(name, backend=Keyed()).fit(ROWS, LABELS)
    else:
        assert key_of(misread(name, backend=Keyed()).fit, ROWS, LABELS) != key


def test_a_fit_that_goes_on_with_a_misread_circuit_keeps_that_circuit():
    as_read = misread_by_release(misread("layout").circuit)
    begun = {"circuit": as_read, "entanglement": "ring", "feature_range": "minmax"}
    misread("layout").set_params(epochs=1, checkpoint="c.qmc", **begun).fit(ROWS, LABELS)
    whole = misread("layout").set_params(**begun).fit(ROWS, LABELS).expectations(ROWS)
    with pytest.warns(UserWarning, match="as version 0.1.0 read it"):
        resumed = misread("layout", checkpoint="c.qmc").fit(ROWS, LABELS)
    resumed.save("m.qmc")
    for clf in (resumed, QuantumClassifier.load("m.qmc")):
        assert_allclose(clf.expectations(ROWS), whole, atol=1e-12)


def test_circuits_that_the_first_release_refused_have_checkpoints():
    (x, w), qc = ParameterVector("p", 2), QuantumCircuit(1)
    qc.rx(x, 0)
    qc.append(HamiltonianGate(Pauli("Y").to_matrix(), w), [0])
    own = {"circuit": ModelCircuit(qc, inputs=[x], weights=[w]), "observables": ["Z", "X"]}
    assert len(quick(checkpoint="a.qmc", **own).fit(ROWS[:, :1], LABELS).history_) == 5
    loaded = quick(checkpoint="b.qmc", encoding="amplitude").fit(ROWS, LABELS).model_.circuit
    assert len(quick(checkpoint="c.qmc", circuit=loaded).fit(ROWS, LABELS).history_) == 5


def test_an_unfinished_fit_of_images_keeps_its_key():
    images, y = np.random.default_rng(0).random((12, 16, 16)), np.arange(12) % 3
    released = "b09faae6e1c510d8"
    assert key_of(ImageClassifier(backend=Keyed()).fit, images, y) != released
    assert key_of(ImageClassifier(backend=Keyed(released)).fit, images, y) == released
