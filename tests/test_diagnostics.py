"""Each diagnostic against a case with a known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector, random_unitary
from support import quick

from qmc_qiskit import (
    CrossEntropy,
    FidelityLoss,
    ModelCircuit,
    PauliSet,
    QuantumModel,
    datasets,
    reuploading_circuit,
)
from qmc_qiskit import diagnostics as d


@pytest.mark.parametrize(("dimension", "n_rows"), [(4, 12), (64, 4), (128, 160)])
def test_collapse_of_known_states(dimension, n_rows):
    """Each class is cos(a)|centre> +- sin(a)|spare>, under random global phases."""
    rng, e = np.random.default_rng(0), random_unitary(dimension, seed=0).data
    centres = np.array([e[0], 0.6 * e[0] + 0.8 * e[1]])
    y, sign = np.arange(n_rows) % 2, (-1) ** (np.arange(n_rows) // 2)[:, None]
    angle = np.array([0.2, 0.5])[y, None]
    states = np.cos(angle) * centres[y] + sign * np.sin(angle) * e[2]
    collapse = d.neural_collapse(states * np.exp(7j * rng.random((n_rows, 1))), y)
    assert_allclose(collapse.intra_by_class, np.cos([0.2, 0.5]) ** 2)
    assert_allclose([collapse.inter, collapse.welch_gap], [0.36, 0.6])


def test_a_simplex_meets_the_welch_bound():
    angles = np.arange(3) * 2 * np.pi / 3
    collapse = d.neural_collapse(np.column_stack([np.cos(angles), np.sin(angles)]), list("abc"))
    assert (d.welch_bound(3, 2), d.welch_bound(4, 4), d.welch_bound(1, 4)) == (0.5, 0, 0)
    assert collapse.welch_gap == pytest.approx(0, abs=1e-12)


def test_collapse_over_a_fit():
    X, y = datasets.blobs2(150)
    tracker = d.CollapseTracker(X, y, every=20)
    clf = quick(loss="fidelity", n_layers=6, epochs=80, callback=tracker).fit(X, y)
    table = tracker.to_frame()
    assert table["epoch"].tolist() == [20, 40, 60, 80]
    assert table["inter"].iloc[-1] == d.neural_collapse(clf.states(X), y).inter < table["inter"][0]


def test_variance_of_a_cosine():
    w, qc = ParameterVector("w", 1), QuantumCircuit(1)
    qc.ry(w[0], 0)
    model = QuantumModel(ModelCircuit(qc, inputs=[], weights=w), PauliSet(["Z"]), backend="native")
    result = d.loss_variance(model, np.empty((1, 0)), [0], FidelityLoss(), n_draws=600)
    for name in ("loss_variance", "gradient_variance"):
        assert result[f"{name}_low"] < 0.5 < result[f"{name}_high"] < 0.6


@pytest.mark.parametrize("observables", ["xyz", "projector"])
def test_one_simulation_serves_all_localities(observables):
    X, y = np.random.default_rng(0).random((6, 2)), np.arange(6) % 3
    settings = {"localities": [2, 3, 5], "n_qubits": [3, 5], "n_layers": [2], "n_draws": 10}
    shared, separate = (
        d.plateau_scan(X, y, CrossEntropy(), observables=observables, gradient=flag, **settings)
        for flag in (False, True)
    )
    assert shared["locality"].tolist() == [2, 3, 2, 3, 5]
    assert_allclose(shared, separate[shared.columns])


def layered(n_qubits, terms, depth):
    angles, qc = iter(ParameterVector("w", depth * len(terms))), QuantumCircuit(n_qubits)
    for _ in range(depth):
        for gate, *qubits in terms:
            getattr(qc, gate)(next(angles), *qubits)
    return qc


def ising(n_qubits, closed=False):
    bonds = [("rzz", q, (q + 1) % n_qubits) for q in range(n_qubits - 1 + closed)]
    return [("rx", q) for q in range(n_qubits)] + bonds


def test_lie_dimensions():
    assert d.lie_closure(reuploading_circuit(4, 1)).dimension == 12
    assert d.lie_closure(reuploading_circuit(4, 5)).dimension == 255
    assert d.lie_closure(layered(5, ising(5), 1)).dimension == 45  # so(10)
    with pytest.raises(ValueError, match="limit"):
        d.lie_closure(reuploading_circuit(9, 4))
    with_t = layered(1, [("rx", 0)], 1)
    with_t.t(0)
    with pytest.raises(ValueError, match="only Clifford"):
        d.lie_closure(with_t)


def test_haar_variance_and_purities():
    algebra = d.lie_closure(reuploading_circuit(3, 5))
    assert algebra.predicted_variance("XIZ") == pytest.approx(1 / 9)
    assert algebra.purity("XIZ") == pytest.approx(8)
    assert algebra.purity(random_statevector(8, seed=0)) == pytest.approx(1 - 1 / 8)


@pytest.mark.parametrize(
    ("n_qubits", "terms", "observable"),
    [(2, ising(2), "IX"), (3, ising(3), "IZZ"), (3, ising(3, closed=True), "IXI")],
    ids=["two-ideals", "simple", "two-copies"],
)
def test_predicted_variance_equals_the_measured(n_qubits, terms, observable):
    start = QuantumCircuit(n_qubits)
    start.ry(1.0, range(n_qubits))
    start.cry(0.8, 0, 1)
    qc = layered(n_qubits, terms, 12)
    qc.s(0)
    qc.sdg(0)
    predicted = d.lie_closure(qc).predicted_variance(observable, Statevector(start))
    circuit = ModelCircuit(start.compose(qc), inputs=qc.parameters, weights=[])
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (20_000, qc.num_parameters))
    values = QuantumModel(circuit, PauliSet([observable]), backend="native").expectations(
        angles, []
    )
    assert values.var() == pytest.approx(predicted, rel=0.04)


def test_locality_modules():
    assert d.module_dimensions(4).tolist() == [1, 12, 54, 108, 81]
    assert_allclose(d.purity_by_locality(Statevector.from_label("000")), np.array([1, 3, 3, 1]) / 8)
    assert_allclose(d.purity_by_locality(SparsePauliOp(["IX", "YZ"], [1, 2])), [0, 4, 16])
    # Under random one-qubit gates, a k-local string on a product state has variance 3^-k.
    assert d.variance_by_locality(Statevector.from_label("0+0"), "XIZ") == pytest.approx(1 / 9)


def test_projector_as_paulis():
    assert_allclose(d.projector_as_paulis(1, 2, 3).to_matrix(), np.diag([0, 1, 0, 0, 0, 1, 0, 0]))


def test_haar_fidelity_law():
    vectors = np.random.default_rng(0).standard_normal((40_000, 16)).view(complex)
    fidelities = np.abs(vectors[:, 0]) ** 2 / (np.abs(vectors) ** 2).sum(axis=1)
    density, edges = np.histogram(fidelities, 25, (0, 1), density=True)
    assert_allclose(density, d.haar_fidelity_density(edges[:-1] + 0.02, 3), atol=0.2)


def test_generated_data_sets():
    X, y = datasets.blobs8(imbalance=0.1)
    assert (X.shape, np.bincount(y).tolist()) == ((10_000, 8), [7144, 714, 714, 714, 714])
    assert np.array_equal(datasets.blobs2(seed=3)[0], datasets.blobs2(seed=3)[0])
    X, y = datasets.tetrominoes()
    assert ((X >= 0.7).sum(axis=1) == 4).all() and ((X <= 0.1).sum(axis=1) == 12).all()
    # All placements of I, O, T, S and L on a 4x4 board.
    X, y = datasets.tetrominoes(3000)
    assert [len(np.unique(X[y == k] > 0.5, axis=0)) for k in range(5)] == [8, 9, 24, 12, 24]
    X, y = datasets.solar_cells()
    assert (X.shape, np.bincount(y).tolist()) == ((368, 74, 74), [123, 123, 122])
