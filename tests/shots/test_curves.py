from dataclasses import replace

import numpy as np
import pytest
from ibm_support import ROWS, fitted
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from stand_in import COMPLETED, QUEUED
from support import quick

from qmc_qiskit import (
    Device,
    IBMRuntime,
    Measurement,
    ModelCircuit,
    PauliSet,
)
from qmc_qiskit.shots import shot_curves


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


def test_intervals_count_the_rows_where_shots_change_nothing():
    clf = quick(epochs=60, learning_rate=0.2).fit([[0.0], [1.0]], [0, 1])
    X, y = [[0.0], [1.0]] * 20, [1, 0] + [0, 1] * 19
    row = shot_curves(clf, X, y, total_shots=[10**6]).iloc[0]
    ends = {
        name: row[[f"{name}_low", f"{name}_high"]].tolist() for name in ("accuracy", "agreement")
    }
    assert ends["accuracy"] == pytest.approx([0.835, 0.986], abs=1e-3)
    assert ends["agreement"] == pytest.approx([0.912, 1], abs=1e-3)
    assert 0.8 < row["macro_f1_low"] < 0.86 < row["macro_f1"] < row["macro_f1_high"] < 1


def test_a_paid_curve_costs_what_a_prediction_does(ibm):
    clf = fitted(shots=64)
    assert shot_curves(clf, ROWS, repeats=2)["shots"].tolist() == [6, 12, 24, 48, 64]
    assert [job.executions for job in ibm.jobs] == [clf.estimate(ROWS).executions]


def test_a_curve_that_was_begun_goes_on_from_its_job(ibm):
    ibm.endings, clf = {0: QUEUED}, fitted(IBMRuntime("ibm_calm", timeout=0), shots=64)
    with pytest.raises(TimeoutError):
        shot_curves(clf, ROWS, total_shots=[3072])
    ibm.jobs[0].state = COMPLETED
    curves = shot_curves(clf, ROWS, total_shots=[6, 3072], repeats=2)
    assert (curves["shots"].max(), len(ibm.jobs)) == (3072, 1)


@pytest.mark.parametrize(
    ("observables", "mitigation"), [("projector", None), ("noncommuting", "readout")]
)
def test_a_paid_run_gives_the_curve_of_its_device(iris, trained, tmp_path, observables, mitigation):
    X, y = iris
    clf = trained(observables, backend="fake_manila", shots=1024, mitigation=mitigation)
    clf.measure(X, counts=True).save(tmp_path / "run.qmc")
    run = Measurement.load(tmp_path / "run.qmc")
    drawn = shot_curves(run, y, total_shots=[6, 48, 10**6], repeats=50)
    assert drawn["shots"].iloc[-1] == 1024
    assert drawn["agreement"].iloc[-1] == pytest.approx(1, abs=0.01)
    assert drawn["accuracy"].iloc[-1] == pytest.approx(np.mean(run.labels == y), abs=0.01)
    simulated = shot_curves(clf, X, y, total_shots=[6, 48], repeats=50)
    assert drawn["accuracy"][:2].tolist() == pytest.approx(
        simulated["accuracy"].tolist(), abs=0.025
    )
    unmarked = shot_curves(replace(run, origin=None), y, total_shots=[6], repeats=50)
    assert unmarked["accuracy"][0] == drawn["accuracy"][0]
    with pytest.raises(ValueError, match="counts=True"):
        shot_curves(clf.measure(X[:2]), y[:2])
    with pytest.raises(ValueError, match="150"):
        shot_curves(run, y[:2])


def test_a_run_of_members_and_copies_ends_at_its_own_labels(iris):
    X, y = iris[0][::5], iris[1][::5]
    clf = quick(n_members=2, n_qubits=2, observables="trained").fit(X, y)
    clf.set_params(backend=Device("fake_guadalupe", copies=2), shots=64)
    drawn = shot_curves(clf.measure(X, counts=True), total_shots=[7, 10**6], repeats=5)
    assert drawn["shots"].iloc[0] % 2 == 0
    assert (drawn["shots"].iloc[-1], drawn["agreement"].iloc[-1]) == (64, 1)
