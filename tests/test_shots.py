"""Sequential measurement, shot curves and plans."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer.noise import NoiseModel
from scipy import stats
from sklearn import datasets
from sklearn.model_selection import train_test_split
from support import quick

from qmc_qiskit import (
    Aer,
    BackendError,
    Device,
    ModelCircuit,
    PauliSet,
    ProjectorSet,
    QuantumClassifier,
    QuantumModel,
    plots,
)
from qmc_qiskit.diagnostics import neural_collapse
from qmc_qiskit.model import sequential
from qmc_qiskit.model.quantum_model import evaluator_of
from qmc_qiskit.shots import plan_shots, shot_curves

TRIALS = 3000


def turned(scored):
    """Each qubit is turned by its own input; for three strings on one qubit, about two axes."""
    x, qc = ParameterVector("x", 3), QuantumCircuit(scored.n_qubits)
    if scored.n_qubits == 1:
        qc.ry(x[0], 0)
        qc.rz(x[1] + x[2], 0)
    else:
        for q in range(3):
            qc.ry(x[q], q % scored.n_qubits)
    return QuantumModel(
        ModelCircuit(qc, inputs=x, weights=[]), scored, backend="native", shots=4096
    )


KINDS = {
    "projectors": (ProjectorSet(4), [np.pi / 2, np.pi / 2, 0]),
    "commuting": (PauliSet.commuting(3, 3), [1.2, 1.2, 1.2]),
    "non-commuting": (PauliSet.xyz(1, 1), [np.arccos(3**-0.5), np.pi / 4, 0]),
}


@pytest.mark.parametrize("confidence", [0.8, 0.99])
@pytest.mark.parametrize("offset", [0, 0.01, 0.04], ids=["tie", "very close", "close"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_confidence_holds(kind, offset, confidence):
    scored, tie = KINDS[kind]
    model, row = turned(scored), np.array([tie]) - [offset, offset / 2, 0]
    exact = model.on("native").expectations(row, [])[0]
    assert (np.ptp(exact) < 1e-12) == (offset == 0)
    evaluator = evaluator_of(model)
    rounds, rng = sequential.rounds(evaluator, TRIALS), np.random.default_rng(0)
    X = np.repeat(row, TRIALS, axis=0)
    result, shots, decided = sequential.measure(evaluator, X, np.empty(0), rounds, confidence, rng)
    wrong = decided & ((result.values.argmax(axis=1) != exact.argmax()) | (offset == 0))
    assert wrong.mean() <= 1 - confidence
    assert (shots[~decided] == 4096 * len(evaluator.bases)).all()


def test_the_evidence_is_the_stated_bayes_factor():
    p = np.linspace(0.5, 1, 200_001)
    for a, b in [(11, 0), (12, 1), (30, 9), (300, 240)]:
        factor = np.mean(stats.binom.pmf(a, a + b, p)) / stats.binom.pmf(a, a + b, 0.5)
        wins, losses = np.array([[0, a]]), np.array([[0, b]])
        assert sequential.settled(wins, losses, 1 - 2 / (0.99 * factor))[0]
        assert not sequential.settled(wins, losses, 1 - 2 / (1.01 * factor))[0]


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize("observables", ["pauli", "projector"])
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
def test_sequential_measurement_saves_shots(load, observables):
    X, y = load(return_X_y=True)
    figures = []
    for seed in range(5):
        train, test, labels, _ = train_test_split(X, y, stratify=y, random_state=seed)
        clf = QuantumClassifier(observables=observables, backend="native", random_state=seed)
        test = np.tile(test, (10, 1))
        exact = clf.fit(train, labels).predict(test)
        fixed, result = clf.set_params(shots=4096).predict(test), clf.measure(test, confidence=0.99)
        lost = np.mean(fixed == exact) - np.mean(result.labels == exact)
        figures.append([result.total_shots.mean(), lost, np.median(result.total_shots)])
    assert (np.mean(figures, axis=0) <= [4096 / 8, 0.005, 256]).all()


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
@pytest.mark.parametrize("observables", ["pauli", "projector", "noncommuting"])
def test_sequential_on_other_backends(iris, trained, observables, backend):
    X, clf = iris[0][::50], trained(observables, backend=backend, shots=4096)
    result = clf.measure(X, confidence=0.95, counts=True)
    assert (result.labels.tolist(), result.decided.all()) == ([0, 1, 2], True)
    assert sum(sum(basis[0].values()) for basis in result.counts) == result.total_shots[0]


@pytest.mark.parametrize("n_rows", [1, 10, 40, 150, 3000])
def test_rounds_on_a_device_keep_the_worst_case_near_one_job(iris, trained, n_rows):
    clf, X = trained(backend="fake_manila", shots=4096), np.resize(iris[0], (n_rows, 4))
    worst, fixed = clf.estimate(X, confidence=0.99), clf.estimate(X)
    assert worst.executions == fixed.executions
    assert worst.device_seconds <= 1.25 * fixed.device_seconds


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "needs shots"), ({"shots": 64, "mitigation": "readout"}, "refuses")],
)
def test_sequential_refusals(iris, trained, settings, message):
    with pytest.raises(ValueError, match=message):
        trained(**settings).measure(iris[0], confidence=0.99)


def test_curves_match_real_sampling_at_equal_total_shots(iris, trained):
    X, y = iris[0][::3], iris[1][::3]
    models = {name: trained(name) for name in ("pauli", "noncommuting")}
    curves = shot_curves(models, X, y, total_shots=[6, 24]).set_index(["model", "total_shots"])
    assert curves["shots"].tolist() == [6, 24, 2, 8]
    for name, shots in (("pauli", 6), ("noncommuting", 2)):
        sampled = trained(name, backend="aer", shots=shots).predict(np.tile(X, (12, 1)))
        row = curves.loc[name, 6]
        assert np.mean(sampled == np.tile(y, 12)) == pytest.approx(row["accuracy"], abs=0.06)
        assert row["accuracy_low"] < row["accuracy"] < row["accuracy_high"]


def test_curves_keep_the_correlation_between_paulis():
    """In a Bell-like state Z0 equals Z1 on every shot, so they always tie and never differ."""
    x, w, qc = ParameterVector("x", 1), ParameterVector("w", 1), QuantumCircuit(3)
    qc.ry(x[0] + w[0], 0)
    qc.cx(0, 1)
    circuit = ModelCircuit(qc, inputs=x, weights=w)
    settings = {"initial_weights": [0.0], "learning_rate": 1e-12, "angle_range": None}
    clf = quick(circuit=circuit, observables=PauliSet(["IIZ", "IZI", "IZZ"]), **settings)
    curves = shot_curves(
        clf.fit([[np.pi / 2]] * 3, [0, 1, 2]), [[np.pi / 2]], total_shots=[1], repeats=20_000
    )
    # Half the shots are a three-way tie. Independent draws would give 0.583.
    assert curves["agreement"][0] == pytest.approx(0.5 + 0.5 / 3, abs=0.015)


def test_a_plan_holds_under_real_sampling(iris, trained):
    clf, X = trained(), iris[0][::3]
    ideal, plan = (plan_shots(clf, X, agreement=0.93, backend=b) for b in (None, "fake_manila"))
    assert plan.shots > 3 * ideal.shots
    assert plan.qpu_seconds == pytest.approx(2 + 0.00035 * 50 * plan.shots)
    exact = clf.predict(X)
    limit = trained(backend=Device("fake_manila", exact=True)).predict(X)
    assert plan.flipped_rows.tolist() == np.flatnonzero(limit != exact).tolist()
    sampled = clf.set_params(backend="fake_manila", shots=plan.shots).predict(np.tile(X, (8, 1)))
    assert_allclose([np.mean(sampled == np.tile(exact, 8)), plan.agreement], 0.93, atol=0.035)


def test_a_plan_says_what_it_cannot_do(iris, trained):
    # Qubit 0 always reads 1, so class 0 can never win.
    stuck = NoiseModel()
    stuck.add_readout_error([[0, 1], [0, 1]], [0])
    hopeless = plan_shots(trained(), iris[0], backend=Aer(noise_model=stuck))
    assert hopeless.shots is None
    assert hopeless.flipped_rows.tolist() == list(range(50))
    assert "no count reaches" in repr(hopeless)
    wide = quick(n_qubits=18, n_layers=2, epochs=1).fit(iris[0][::50], iris[1][::50])
    with pytest.raises(BackendError, match="No exact reference"):
        plan_shots(wide, iris[0][:1], backend="fake_cairo")


def test_plots_draw_on_the_given_axes(iris, trained):
    from matplotlib.figure import Figure

    clf, (X, y), figure = trained(), iris, Figure()
    axes = figure.subplots(1, 5)
    labels = np.array(["$a", r"$\oops$", "c"])[y]
    drawn = [
        plots.training_curves(clf, ax=axes[0]),
        plots.decision_regions(clf, X, y, (2, 3), ax=axes[1]),
        plots.confusion_matrix(labels, labels, ax=axes[2]),
        plots.centroid_overlaps(neural_collapse(clf.states(X), y), ax=axes[3]),
        plots.shot_curves(shot_curves(clf, X, total_shots=[4, 8]), ax=axes[4]),
    ]
    figure.savefig("all.png")
    assert drawn == list(axes)
    assert_allclose(axes[0].lines[0].get_ydata(), clf.history_["loss"])
    assert axes[2].images[0].get_array().tolist() == (50 * np.eye(3)).tolist()


def test_decision_regions_show_the_predicted_class():
    from matplotlib.figure import Figure

    X, y = datasets.make_blobs(60, centers=[[0, 0], [6, 0], [3, 9]], random_state=0)
    clf = quick(epochs=60, n_layers=3).fit(X, y)
    (mesh, *_) = plots.decision_regions(clf, X, y, ax=Figure().subplots()).collections
    corners = np.asarray(mesh.get_coordinates())
    centres = ((corners[:-1, :-1] + corners[1:, 1:]) / 2).reshape(-1, 2)
    assert mesh.get_array().ravel().tolist() == clf.predict(centres).tolist()
    assert set(mesh.get_array().ravel()) == {0, 1, 2}
