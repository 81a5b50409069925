"""Ablations: frozen parts, no entanglement, and the count of what trains."""

import functools

import numpy as np
import pytest
from scipy.optimize import minimize

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.config.schema import ModelConfig, classifier_parameters

X = np.random.default_rng(0).normal(size=(12, 3))
y = np.arange(12) % 3
PARTS = ("circuit", "encoder", "observables")
SUBSETS = [[part] for part in PARTS] + [[p for p in PARTS if p != part] for part in PARTS]
LBFGS = functools.partial(minimize, method="L-BFGS-B", options={"maxiter": 2})


def small(**settings):
    shape = {"n_qubits": 2, "n_layers": 2, "encoding": "linear", "observables": "trained"}
    how = {"backend": "native", "epochs": 2, "random_state": 0}
    return QuantumClassifier(**shape | how | settings)


def parameters(clf):
    return clf.fitted_model_.parameters._asdict()


def moved(clf, start):
    return [part for part in PARTS if not np.array_equal(parameters(clf)[part], start[part])]


@pytest.mark.parametrize("frozen", SUBSETS, ids="+".join)
@pytest.mark.parametrize("how", [{}, {"n_members": 2}, {"optimizer": LBFGS}, {"shots": 64}])
def test_only_the_parts_that_are_not_frozen_move(frozen, how):
    start = parameters(small(n_members=how.get("n_members", 1)).fit(X, y))
    clf = small(frozen=frozen, initial_weights=start, **how).fit(X, y)
    assert moved(clf, start) == [part for part in PARTS if part not in frozen]
    assert clf.n_parameters_ == {p: len(start[p]) * (p not in frozen) for p in PARTS}


@pytest.mark.parametrize("frozen", SUBSETS, ids="+".join)
@pytest.mark.parametrize("gradient", ["auto", "shift"])
@pytest.mark.parametrize("n_members", [1, 2])
def test_freezing_leaves_the_gradient_of_the_other_parts(frozen, gradient, n_members):
    found = []

    def note(fun, x0, jac):
        found.append(jac(x0))
        return minimize(lambda _: 0.0, x0, jac=np.zeros_like)

    whole = small(optimizer=note, n_members=n_members).fit(X, y)
    small(optimizer=note, n_members=n_members, frozen=frozen, gradient=gradient).fit(X, y)
    by_part = whole.fitted_model_.parameters.from_vector(found[0])._asdict()
    expected = np.concatenate([by_part[part] for part in PARTS if part not in frozen])
    np.testing.assert_allclose(found[1], expected, atol=1e-10)


def test_a_part_frozen_after_an_averaged_fit_keeps_the_average():
    clf = small(epochs=20, batch_size=1, average=True, warm_start=True).fit(X, y)
    start = parameters(clf)
    clf.set_params(frozen=["circuit", "encoder"], epochs=1).fit(X, y)
    assert moved(clf, start) == ["observables"]
    assert moved(clf.set_params(frozen=[]).fit(X, y), start) == list(PARTS)


def test_no_circuit_is_shifted_or_priced_for_a_frozen_part():
    def circuits_a_row(frozen):
        clf = small(frozen=frozen, shots=10, gradient="shift", epochs=1)
        priced = clf.estimate(X, y).executions
        assert clf.fit(X, y).history_["total_shots"].iloc[-1] == priced
        return priced / clf.estimate(X).executions

    assert circuits_a_row(["circuit", "encoder"]) == 1
    assert circuits_a_row(["circuit"]) == 1 + 2 * 4  # Two layers upload two inputs each.
    assert circuits_a_row(["encoder"]) == circuits_a_row([]) - 2 * 4


def test_a_file_keeps_what_was_frozen(tmp_path):
    clf = small(frozen=["observables", "circuit"], warm_start=True).fit(X, y)
    clf.save(tmp_path / "model.qmc")
    loaded = QuantumClassifier.load(tmp_path / "model.qmc").set_params(backend="native")
    assert loaded.n_parameters_ == {"circuit": 0, "encoder": 16, "observables": 0}
    assert moved(loaded.fit(X, y), parameters(clf)) == ["encoder"]


def test_a_checkpoint_belongs_to_the_frozen_parts_in_any_order(tmp_path):
    path = tmp_path / "fit.ckpt"
    small(frozen=["encoder", "circuit"], checkpoint=path, epochs=1).fit(X, y)
    with pytest.raises(ValueError, match="frozen"):
        small(frozen=["circuit"], checkpoint=path).fit(X, y)
    resumed = small(frozen=("circuit", "encoder"), checkpoint=path).fit(X, y)
    assert not moved(resumed, parameters(small(frozen=["circuit", "encoder"]).fit(X, y)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frozen": PARTS}, "nothing to train"),
        ({"frozen": ["circuit"], "encoding": "amplitude", "observables": "pauli"}, "nothing to"),
        ({"frozen": ["circuits"]}, "Each entry of frozen"),
        ({"frozen": "circuit"}, "must be a list"),
    ],
)
def test_bad_choices_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(X, y)


def test_ablations_pass_the_refusal_of_idle_weights():
    wide = {"n_qubits": 6, "n_layers": 1, "observables": ["IIIIIZ"], "entanglement": [(0, 1)]}
    with pytest.raises(ValueError, match="would never train"):
        small(**wide).fit(X, y % 2)
    assert small(**wide, frozen=["circuit"]).fit(X, y % 2).n_parameters_["circuit"] == 0
    config = ModelConfig(entanglement="none", encoding="angle", batch_size="none")
    clf = small(**wide | classifier_parameters(config)).fit(X, y % 2)
    assert (clf.entanglement, clf.batch_size, clf.active_qubits_) == ("none", None, [0])


@pytest.mark.parametrize("frozen", [["circuit"], ["circuit", "encoder"]], ids="+".join)
def test_a_paid_fit_of_members_takes_what_was_priced(frozen, ibm):
    clf = small(frozen=frozen, n_members=2, shots=4, gradient="shift", epochs=1)
    clf.set_params(backend="ibm_heron")
    priced = clf.estimate(X[:3], y[:3]).executions
    assert clf.fit(X[:3], y[:3]).history_["total_shots"].iloc[-1] == priced
    assert priced == 3 * 4 * (1 if "encoder" in frozen else 1 + 2 * 8)
