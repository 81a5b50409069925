"""Members with each kind of circuit, encoding and way of fitting."""

import functools
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap
from scipy.optimize import minimize

from qmc_qiskit import ModelCircuit, QuantumClassifier, storage
from qmc_qiskit.backends import Native
from qmc_qiskit.losses import CrossEntropy

X = np.random.default_rng(0).uniform(0.1, 1, size=(11, 3))
y = np.arange(11) % 3


@functools.cache
def own_circuit(transpiled=False):
    x, w, circuit = ParameterVector("in", 3), ParameterVector("t", 4), QuantumCircuit(2)
    circuit.ry(w[0] * x[0], 0)
    circuit.rx(x[1].sin() + w[1], 1)
    circuit.cry(w[0], 0, 1)
    circuit.rzz(w[2] * w[1], 0, 1)
    circuit.rx(x[2], 0)
    circuit.rx(w[3], 1)
    circuit.ry(w[3], 0)
    circuit.global_phase = w[2] + x[0]
    if transpiled:
        line, gates = CouplingMap.from_line(4), ["rz", "sx", "cx"]
        options = {"initial_layout": [3, 0], "seed_transpiler": 0, "optimization_level": 1}
        circuit = transpile(circuit, coupling_map=line, basis_gates=gates, **options)
    return ModelCircuit(circuit, inputs=x, weights=w)


KINDS = {
    "angle": lambda: {"encoding": "angle", "n_layers": 1},
    "scaled": lambda: {"encoding": "scaled", "observables": "projector"},
    "linear": lambda: {"n_qubits": 2, "observables": "trained"},
    "amplitude": lambda: {"encoding": "amplitude", "observables": "noncommuting"},
    "own": lambda: {"circuit": own_circuit()},
    "own, scaled": lambda: {"circuit": own_circuit(), "encoding": "scaled"},
    "transpiled": lambda: {"circuit": own_circuit(transpiled=True), "encoding": "linear"},
}


def members(kind="linear", **settings):
    shared = {"n_members": 2, "n_layers": 2, "backend": "native", "epochs": 1, "random_state": 0}
    return QuantumClassifier(**shared | KINDS[kind]() | settings)


def by_qiskit(clf, rows):
    """Each row's state, as the product of the members' own."""
    member, n_members = clf.fitted_model_.circuit.member, clf.n_members
    if member.circuit.layout is not None:
        member = own_circuit()
    for inputs in clf.encode(rows):
        state = Statevector([1])
        for x, w in zip(*(np.split(a, n_members) for a in (inputs, clf.weights_)), strict=True):
            values = dict(zip(member.inputs + member.weights, [*x, *w], strict=True))
            by_name = {parameter.name: value for parameter, value in values.items()}
            state = state.expand(Statevector(member.circuit.assign_parameters(by_name)))
        yield state


@pytest.mark.parametrize("backend", ["native", "aer"])
@pytest.mark.parametrize("kind", KINDS)
def test_values_and_states_are_those_of_qiskit(kind, backend):
    clf = members(kind).fit(X, y).set_params(backend=backend)
    states = list(by_qiskit(clf, X[:2]))
    expected = [[state.expectation_value(o).real for o in clf.observables_] for state in states]
    np.testing.assert_allclose(clf.expectations(X[:2]), expected, atol=1e-10)
    np.testing.assert_allclose(clf.states(X[:2]), [state.data for state in states], atol=1e-10)


def gradient_and_slope(clf, rows=X):
    """Along a random direction: the gradient that a fit sees, and a finite difference."""
    found = []

    def note(fun, x0, jac):
        way = np.random.default_rng(0).normal(size=len(x0))
        found.extend([jac(x0) @ way, (fun(x0 + 1e-6 * way) - fun(x0 - 1e-6 * way)) / 2e-6])
        return minimize(lambda _: 0.0, x0, jac=np.zeros_like)

    clf.set_params(optimizer=note).fit(rows, y)
    return found


@pytest.mark.parametrize("backend", ["native", "aer"])
@pytest.mark.parametrize("kind", KINDS)
def test_gradients_are_those_of_finite_differences(kind, backend):
    gradient, slope = gradient_and_slope(members(kind, backend=backend, n_members=3))
    assert gradient == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("backend", ["native", "aer"])
def test_wide_brickwork_members_go_by_their_cones(backend):
    rows = np.random.default_rng(0).uniform(size=(11, 30))
    shape = {"entanglement": "brickwork", "n_qubits": 30, "n_layers": 1, "encoding": "scaled"}
    clf = members(backend=backend, **shape)
    gradient, slope = gradient_and_slope(clf, rows)
    assert gradient == pytest.approx(slope, rel=1e-5)
    assert clf.active_qubits_ == list(range(60))
    with pytest.raises(MemoryError):
        clf.states(rows)


def test_many_rows_on_several_threads_give_what_few_do():
    clf = members(n_members=24).fit(X, y)
    inputs, labels = np.tile(clf.encode(X), (200, 1)), np.tile(y, 200)
    few = clf.model_.loss_and_gradient(clf.encode(X), y, clf.weights_, CrossEntropy(1.0))
    model = clf.set_params(backend=Native(threads=3)).model_
    many = model.loss_and_gradient(inputs, labels, clf.weights_, CrossEntropy(1.0))
    np.testing.assert_allclose(many[1], few[1], atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_pickles_predict_the_same(kind, tmp_path):
    clf = members(kind).fit(X, y)
    clf.save(tmp_path / "model.qmc")
    for twin in QuantumClassifier.load(tmp_path / "model.qmc"), pickle.loads(pickle.dumps(clf)):
        found = twin.set_params(backend="native").expectations(X)
        np.testing.assert_allclose(found, clf.expectations(X), atol=1e-12)


@pytest.mark.parametrize("kind", ["linear", "own"])
def test_every_way_to_go_on_equals_one_fit(kind, tmp_path):
    same = functools.partial(members, kind, feature_range=(0, 1), batch_size=4)
    whole, path = same(epochs=2).fit(X, y), tmp_path / "fit.ckpt"
    same(checkpoint=path, warm_start=False).fit(X, y).save(tmp_path / "model.qmc")
    loaded = QuantumClassifier.load(tmp_path / "model.qmc")
    for clf in (
        same(warm_start=True).fit(X, y).fit(X, y),
        same().partial_fit(X, y, classes=[0, 1, 2]).partial_fit(X, y),
        same(checkpoint=path, epochs=2).fit(X, y),
        loaded.set_params(backend="native", warm_start=True).fit(X, y),
    ):
        np.testing.assert_allclose(clf.weights_, whole.weights_, atol=1e-12)
    with pytest.raises(ValueError, match="n_members"):
        same(checkpoint=path, n_members=3).fit(X, y)
    with pytest.raises(ValueError, match="n_members"):
        whole.set_params(n_members=3).predict(X)


def test_initial_weights_have_a_row_for_each_member():
    weights = np.arange(8.0).reshape(2, 4)
    clf = members("own", initial_weights=weights, learning_rate=1e-12).fit(X, y)
    np.testing.assert_allclose(clf.weights_, weights.ravel(), atol=1e-9)
    with pytest.raises(ValueError, match="each of the 2 members"):
        members("own", initial_weights=weights[0]).fit(X, y)


@pytest.mark.parametrize("kind", ["linear", "amplitude", "own"])
def test_the_exported_circuit_prepares_the_state(kind):
    clf = members(kind, observables="projector").fit(X, y)
    (circuit,) = clf.model_.circuits(clf.encode(X)[0], clf.weights_)
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    assert state.equiv(next(by_qiskit(clf, X[:1])))


@pytest.mark.parametrize("n_members", [0, -1, 1.5, "2", None, 10**9])
def test_a_bad_number_of_members_is_refused(n_members):
    with pytest.raises((ValueError, TypeError), match="n_members"):
        members(n_members=n_members).fit(X, y)


@pytest.mark.parametrize("kind", ["angle", "linear", "own"])
@pytest.mark.parametrize(
    "changes",
    [
        {"circuit.n_members": 1},
        {"circuit.n_members": 20_000},
        {"observables.n_members": 10**9},
        {"observables.width": 10**9},
        {"encoder.layer_width": 5},
        {"recipe.settings.n_members": 3, "parameters.n_members": 3},
        {"recipe.settings.frozen": 3},
    ],
    ids=str,
)
def test_a_file_whose_members_disagree_is_refused(kind, changes, tmp_path):
    if kind == "linear" and "encoder.layer_width" in changes:
        changes = {"encoder.n_inputs": 4}
    members(kind).fit(X, y).save(path := tmp_path / "model.qmc")
    with storage.read_archive(path, "model", 99) as (header, stored):
        arrays = dict(stored)
    for key, value in changes.items():
        *outer, name = key.split(".")
        functools.reduce(dict.get, outer, header)[name] = value
    version = header.pop("format")
    del header["kind"]
    storage.write_archive(path, "model", version, header, arrays)
    with pytest.raises(storage.FileFormatError):
        QuantumClassifier.load(path)
