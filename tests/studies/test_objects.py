import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import PassManager
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.optimize import minimize
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold
from stand_in import TOKEN

from qmc_qiskit import ExternalOptimizer, QuantumClassifier
from qmc_qiskit.backends import Device, Native
from qmc_qiskit.circuits import ModelCircuit
from qmc_qiskit.config.data import Data
from qmc_qiskit.losses import CrossEntropy
from qmc_qiskit.studies import executing, run_study, runner
from qmc_qiskit.studies.objects import labels
from qmc_qiskit.training.adam import Adam

X = np.random.default_rng(0).random((24, 2))
Y = (X[:, 0] > 0.5).astype(int)
FAST = {"backend": "native", "epochs": 2}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(runner, "draw", lambda *_: [])


def ansatz(gate="cx", name=None):
    x, w, circuit = ParameterVector("x", 2), ParameterVector("w", 2), QuantumCircuit(2, name=name)
    for qubit in range(2):
        circuit.rx(x[qubit], qubit)
        circuit.ry(w[qubit], qubit)
    getattr(circuit, gate)(0, 1)
    return ModelCircuit(circuit, inputs=x, weights=w)


def run(config=(), data=(X, Y), jobs=1, **model):
    return run_study({"model": FAST | model, **dict(config)}, data=data, jobs=jobs)


@pytest.mark.parametrize(
    "setting",
    [
        {"optimizer": Adam()},
        {"optimizer": ExternalOptimizer(functools.partial(minimize, method="COBYLA"), 40)},
        {"learning_rate": lambda step: 0.1 / (1 + step)},
        {"early_stopping": True, "validation_fraction": KFold(3)},
        {"early_stopping": True, "scoring": make_scorer(f1_score)},
    ],
)
def test_a_study_takes_the_objects_that_steer_a_fit(setting):
    first, again = run(**setting), run(**setting)
    assert (len(first.table), first.failures, again.n_reused) == (1, [], 1)


def own(gate="cx", weight=0.5):
    observables = [SparsePauliOp(["ZI", "XX"], [1, weight]), SparsePauliOp("IZ")]
    return {"circuit": ansatz(gate), "observables": observables, "loss": CrossEntropy(0.3)}


def test_a_cell_of_objects_equals_the_same_fit_by_hand():
    model = own() | {"class_weight": {0: 2, 1: 1}, "batch_size": None, "angle_range": (0, 1)}
    table = run({"data": {"test_size": 0.5}}, **model).table
    train, test = Data(X, Y).splits(0.5, 0)[0]
    clf = QuantumClassifier(**FAST, **model, random_state=0).fit(train.X, train.y)
    assert table["test_f1"].item() == f1_score(test.y, clf.predict(test.X), average="macro")
    loss = -np.log(clf.predict_proba(test.X)[np.arange(len(test.y)), test.y]).mean()
    assert table["test_loss"].item() == pytest.approx(loss)


def test_equal_objects_find_their_cells_and_changed_ones_do_not():
    first = run({"seeds": 2}, **own())
    assert not first.failures
    assert run({"seeds": 2}, (X.tolist(), pd.Series(Y)), **own()).n_reused == 2
    assert run(**own("cz")).n_reused == run(**own(weight=0.6)).n_reused == 0
    assert run(data=(X + (X[3, 1] == X), Y), **own()).n_reused == 0


def test_a_dict_that_says_what_a_file_says_finds_its_cells():
    Path("s.toml").write_text(
        "[model]\nbackend = 'native'\nepochs = 2\nbatch_size = 'none'\nangle_range = [0, 1]\n"
        "observables = ['ZI', 'IZ']\n[grid]\nn_layers = [1, 2]\nlearning_rate = [0.5]"
    )
    written = run_study("s.toml", "results/study", data=(X, Y), jobs=1)
    grid = {"n_layers": range(1, 3), "learning_rate": np.array([0.5])}
    model = {"backend": Native(), "epochs": np.int64(2), "batch_size": None, "angle_range": (0, 1)}
    found = run({"grid": grid}, observables=("ZI", "IZ"), **model)
    assert found.n_reused == 2
    pd.testing.assert_frame_equal(found.table, written.table)


def test_all_parameters_of_a_classifier_can_be_the_model():
    assert not run(**QuantumClassifier(**FAST).get_params()).failures


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"a": X[:, 0], "kind": pd.Categorical(list("uvw") * 8)}),
        np.exp(1j * X) / np.sqrt(2),
        [ansatz().circuit.assign_parameters([*row, *row]) for row in X],
    ],
    ids=["categories", "states", "circuits"],
)
def test_any_rows_of_a_classifier_can_be_studied(rows):
    results = [run({"data": {"folds": 2}}, (rows, Y), n_layers=1) for _ in range(2)]
    assert [(one.failures, one.n_reused) for one in results] == [([], 0), ([], 1)]


def test_objects_get_readable_and_distinct_labels():
    assert labels([ansatz(name="mine"), ansatz(), ansatz("cz"), None]) == [
        *("mine", "2 qubits, 2 weights (2)", "2 qubits, 2 weights (3)", "none")
    ]
    assert labels([own()["observables"], (0, 1), np.float64(0.5), f1_score]) == [
        *("[ZI + 0.5 XX, IZ]", "[0, 1]", 0.5, "f1_score")
    ]
    assert len(set(labels([np.arange(99), np.arange(98)]))) == 2
    devices = [FakeManilaV2(), Device("fake_manila", exact=True)]
    assert labels(devices) == ["fake_manila", "fake_manila(exact=True)"]


def test_devices_of_one_name_are_told_apart_by_their_errors(monkeypatch):
    monkeypatch.setattr(executing, "_rows", lambda *_: [{"test_f1": 1.0}])

    def reused(device):
        return run({"task": "curves", "device": device, "noise_scale": 2}).n_reused

    assert [reused(GenericBackendV2(2, seed=seed)) for seed in (0, 1, 0)] == [0, 0, 1]
    assert [reused(device) for device in ("fake_manila", FakeManilaV2())] == [0, 1]


def test_a_connected_device_stays_in_this_process_and_out_of_files(ibm):
    def study():
        grid = {"backend": [QiskitRuntimeService().backend("ibm_calm")]}
        return run(
            {"seeds": 2, "grid": grid}, (X[:8], [0, 1] * 4), 2, n_layers=1, epochs=1, shots=8
        )

    first, n_jobs = study(), len(ibm.jobs)
    assert (first.failures, first.table["backend"].tolist()) == ([], ["ibm_calm"] * 2)
    assert (study().n_reused, len(ibm.jobs)) == (2, n_jobs)
    files = [path for path in Path("results").rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


def unrecordable(values, y, rng=np.random.default_rng(0)):  # noqa: B008
    return rng.random(len(y)), values


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model": {"circuit": QuantumCircuit(2)}}, r"model\.circuit .* Give ModelCircuit"),
        ({"grid": {"n_layers": [np.float64(1.5)]}}, r"model\.n_layers cannot be 1\.5"),
        ({"model": {"observables": SparsePauliOp("Z")}}, r"model\.observables .* into a list"),
        ({"model": {"loss": unrecordable}}, r"The loss unrecordable cannot be recorded"),
        ({"model": {"backend": Device("fake_manila", pass_manager=PassManager())}}, "pass_manager"),
        ({"device": 3}, "device cannot be 3"),
        ({"grid": {"n_layers": 3}}, "grid.* cannot be 3"),
        ({"data": {"name": "iris"}}, r"data\.name does not apply"),
        ({"data": (X, Y)}, r"run_study\(config, data="),
        ({"compare": "n_layer", "grid": {"n_layers": [1]}}, "compare.*'n_layers'"),
    ],
)
def test_errors_name_the_key(config, message):
    with pytest.raises(ValueError, match=message):
        run_study(config, data=(X, Y), jobs=1)


def test_another_study_in_the_folder_loses_no_table(caplog):
    run({"title": "My / study"})
    run({"title": "My / study", "seeds": 2})
    assert not caplog.text
    before = Path("results/my-study/table.csv").read_bytes()
    run({"title": "My / study"}, epochs=1)
    (kept,) = Path("results/my-study/earlier").iterdir()
    assert (kept / "table.csv").read_bytes() == before
    assert str(kept) in caplog.text
