"""An audit finds what is there, and says no more."""

import errno
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from stand_in import TOKEN
from state_support import ghz_w_product
from support import cli, quick

from qmc_qiskit import IBMRuntime, ModelCircuit, QuantumClassifier, storage
from qmc_qiskit.audit import audit, classical
from qmc_qiskit.audit.classical import classical_contenders
from qmc_qiskit.audit.quantum import Variants
from qmc_qiskit.classifier import own_angles
from qmc_qiskit.config.data import Data
from qmc_qiskit.studies import executing
from qmc_qiskit.validation.scorers import Scorer

SMALL = {"folds": 2, "repeats": 1, "device": "fake_manila", "jobs": 1}
PARITY = QuantumClassifier(
    observables="projector", n_layers=1, angle_range=(0, np.pi), learning_rate=0.1, epochs=25
)


@pytest.fixture
def untuned(monkeypatch):
    """Tuning takes most of a small audit's time."""
    monkeypatch.setattr(classical, "TUNING_ROWS", 2)


def parity(n_rows=96):
    bits = np.resize([*itertools.product([0, 1], repeat=3)], (n_rows, 3))
    return bits + np.random.default_rng(0).normal(0, 0.03, bits.shape), bits.sum(axis=1) % 2


def separable(n_rows=60):
    y = np.arange(n_rows) % 2
    return np.random.default_rng(0).normal(size=(n_rows, 3)) + 6 * y[:, None], y


def by_name(report):
    return report.table.set_index("contender")


def test_entanglement_matters_for_one_layer_on_a_parity(untuned):
    report = audit(PARITY, *parity(), **SMALL | {"folds": 4, "repeats": 2})
    table = by_name(report)
    assert (
        table.loc["model", "score"] > 0.95 and table.loc["no entanglement", "difference_low"] > 0.1
    )
    assert table.loc["logistic regression", "difference_low"] > 0
    assert np.allclose(table["difference"], table.loc["model", "score"] - table["score"])
    assert any(line.startswith("Entanglement matters") for line in report.verdict)
    assert any(line.startswith("It does more than carry") for line in report.verdict)
    assert "no observable sees 2 of the 3 columns" in str(report).replace("\n", " ")


def test_a_separable_table_shows_no_gain_from_the_circuit():
    X, y = separable()
    report = audit(clf := quick(epochs=30, learning_rate=0.1), X, y, **SMALL | {"folds": 3})
    table = by_name(report).drop(["model", "majority class"])
    assert (table["difference_low"] < 0).all() and (table["difference_high"] > 0).all()
    assert any(line.startswith("No gain from the circuit") for line in report.verdict)
    assert set(table["kind"]) == {"ablation", "observables", "surrogate", "kernel", "classical"}
    assert not report.left_out and not hasattr(clf, "classes_")
    n_parameters = by_name(report).loc[["model", "MLP", "logistic regression"], "parameters"]
    assert n_parameters.tolist() == [18, 16, 4]
    assert report.learning_curve["rows"].unique().tolist() == [6, 10, 20, 40]
    (noise,) = report.noise.to_dict("records")
    moved = clone(clf).fit(X, y).set_params(backend="fake_manila", shots=1024)
    assert (noise["qpu_seconds"], len(report.seeds)) == (moved.estimate(X).device_seconds, 5)


def test_the_model_s_score_is_that_of_its_own_fits_on_unseen_rows(untuned):
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3
    report = audit(clf := quick(), X, y, **SMALL)
    right = cross_val_score(clf, X, y, cv=Data(X, y).indices(2, 0))
    assert by_name(report).loc["model", "score"] == pytest.approx(np.mean(right))
    assert (
        report.seeds["score"][0] == report.noise["exact_score"][0] == pytest.approx(np.mean(right))
    )


def test_an_audit_resumes_from_its_folder_and_never_from_other_work(untuned, monkeypatch, tmp_path):
    computed, compute = [], executing._rows

    def counted(*arguments):
        if computed.append(1) or len(computed) == 10:
            raise KeyboardInterrupt
        return compute(*arguments)

    def run(clf, **options):
        before = len(computed)
        return audit(clf, *separable(12), out=tmp_path, **SMALL | options), len(computed) - before

    monkeypatch.setattr(executing, "_rows", counted)
    with pytest.raises(KeyboardInterrupt):
        run(quick())
    (first, n_first), (again, n_again) = run(quick()), run(quick())
    assert (n_first, n_again) == (26 - 9, 0) and first.table.equals(again.table)
    assert run(quick(), scoring="balanced_accuracy")[1] == 26
    assert (run(quick(shots=10))[1], run(quick(n_layers=1))[1]) == (1, 26)


def test_an_ibm_device_is_only_rehearsed_and_no_worker_gets_the_key(ibm, untuned, monkeypatch):
    sent, compute = [], executing._rows
    monkeypatch.setattr(executing, "_rows", lambda *a: sent.append(pickle.dumps(a)) or compute(*a))
    clf = quick(backend=IBMRuntime("ibm_calm"), shots=16)
    report = audit(clf, *separable(12), **SMALL | {"device": None})
    assert report.noise[["device", "shots"]].values.tolist() == [["simulated ibm_calm", 16]]
    assert not ibm.jobs and sent
    assert not any(TOKEN.encode() in cell or b"qiskit_ibm_runtime" in cell for cell in sent)


def variants_of(clf, data):
    return Variants(clf, data, Scorer("accuracy", data.y))


def made_from(clf, data):
    variants = variants_of(clf, data)
    own, left_out = variants.contenders()
    assert not left_out
    return {one.name: one for one in [variants.model, *own]}


def test_entanglement_that_only_carries_qubits_to_the_observables_is_told_apart(untuned):
    X = np.random.default_rng(0).uniform(-1, 1, (160, 3))
    clf = quick(observables="projector", epochs=15, learning_rate=0.1, n_layers=3)
    verdict = audit(clf, X, X[:, 2] > 0, **SMALL | {"folds": 3, "repeats": 2}).verdict
    assert verdict[1].startswith("Entanglement matters") and verdict[2].startswith("But it may")


def test_every_fold_trains_the_model_that_all_rows_give():
    data, clf = Data(*separable(200)), quick(n_layers="auto", epochs=1)
    made, fold = made_from(clf, data), data.take(np.arange(100))
    whole = sum(data.fit(clone(clf)).n_parameters_.values())
    assert whole != sum(fold.fit(clone(clf)).n_parameters_.values())
    assert {made[name].fit(fold, 0).n_parameters for name in ("model", "no entanglement")} == {
        whole
    }


def test_a_loaded_classifier_is_audited_in_the_shape_that_it_has(untuned, tmp_path):
    X, y = separable(200)
    quick(n_layers="auto", epochs=1).fit(X, y).save(tmp_path / "m.qmc")
    clf = QuantumClassifier.load(tmp_path / "m.qmc")
    report = audit(clf, X[:12], y[:12], **SMALL)
    assert by_name(report).loc["model", "parameters"] == sum(clf.n_parameters_.values())


@pytest.mark.parametrize("encoding", ["angle", "linear"])
def test_variants_start_from_the_given_weights_of_the_parts_that_they_keep(encoding):
    data = Data(*separable(12))
    first = quick(encoding=encoding, n_qubits=3).fit(data.X, data.y)
    circuit, encoder, _ = first.fitted_model_.parameters
    start = {"circuit": circuit, "encoder": encoder} if len(encoder) else circuit
    made = made_from(clone(first).set_params(initial_weights=start), data)
    frozen, trained = (made[name].fit.args[0] for name in ("frozen circuit", "trained observables"))
    assert list(frozen.initial_weights) == ["encoder"] * bool(len(encoder))
    assert np.array_equal(trained.initial_weights["circuit"], circuit)
    assert "initial_weights" in made["model"].note


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 19}], ids=str)
def test_all_contenders_have_class_weights_or_none_has(untuned, class_weight):
    def drawn(y):
        X = np.random.default_rng(len(y)).normal(size=(len(y), 1)) + y[:, None]
        return Data(X, np.array(["a", "b"])[y])

    train, test = drawn((np.arange(900) < 45) * 1), drawn(np.arange(400) % 2)
    scorer = Scorer("balanced_accuracy", train.y)
    for one in classical_contenders(quick(class_weight=class_weight), 4, scorer):
        rare = np.mean(one.fit(train, 0).predict(test).labels[test.y == "b"] == "b")
        assert (rare > 0.3) == (bool(class_weight) and one.name != "majority class"), one.name


def test_any_splitter_and_scorer_give_scikit_learn_s_score(untuned):
    (X, y), cv = separable(40), TimeSeriesSplit(2)
    report = audit(clf := quick(), X, y, cv=cv, scoring="neg_log_loss", main="MLP", **SMALL)
    wanted = cross_val_score(clf, X, y, cv=cv, scoring="neg_log_loss").mean()
    assert by_name(report).loc["model", "score"] == pytest.approx(wanted)
    assert "needs probabilities" in report.left_out["SVC"]
    assert report.verdict[1].startswith("The main comparison") and "MLP" in report.verdict[1]


def test_a_pipeline_is_fitted_in_each_fold_and_serves_every_contender(untuned):
    X, y = np.random.default_rng(0).normal(size=(40, 500)), np.arange(40) % 2
    pipeline = make_pipeline(SelectKBest(k=2), quick(epochs=20, learning_rate=0.1))
    table = by_name(audit(pipeline, X, y, **SMALL))
    wanted = cross_val_score(pipeline, X, y, cv=Data(X, y).indices(2, 0)).mean()
    assert table.loc["model", "score"] == pytest.approx(wanted) and table["score"].max() < 0.7
    assert table.loc["logistic regression", "parameters"] == 3


def test_a_fixed_test_set_is_scored_by_fits_on_all_training_rows(untuned):
    X, y = separable(40)
    report = audit(quick(), X[:24], y[:24], test=(X[24:], y[24:]), **SMALL | {"repeats": 2})
    wanted = [quick(random_state=s).fit(X[:24], y[:24]).score(X[24:], y[24:]) for s in range(2)]
    assert by_name(report).loc["model", "score"] == pytest.approx(np.mean(wanted))
    assert "16 rows" in report.method and report.table["difference_low"].notna().all()


def test_a_second_audit_moves_the_whole_first_report_aside(untuned, tmp_path):
    first = audit(quick(), *separable(12), **SMALL)
    for _ in range(2):
        files = {path.name: path.read_bytes() for path in first.save("o", figures=())}
    replace(first, table=first.table[:3], noise=first.noise[:0]).save("o", figures=())
    [kept] = (tmp_path / "o" / "earlier").iterdir()
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == files
    assert not (tmp_path / "o" / "noise.csv").exists()


def test_a_full_disk_is_named_as_such(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage, "write_archive", full)
    with pytest.raises(OSError, match="No space left"):
        audit(quick(), *separable(12), **SMALL)


def test_numbers_written_as_text_are_numbers_to_every_contender(untuned):
    X, y = separable(16)
    frame = pd.DataFrame(X.astype(str)).mask(np.eye(16, 3, dtype=bool), "?")
    report = audit(quick(epochs=1), frame, pd.Categorical(y > 0), **SMALL)
    assert by_name(report).loc["logistic regression", "score"] > 0.9 and not report.left_out


def test_circuits_as_rows_have_no_encoder(untuned):
    report = audit(quick(), *ghz_w_product(12, seed=0), **SMALL)
    assert list(report.left_out) == ["encoder and linear layer"]
    assert by_name(report).loc[["SVC", "fidelity kernel"], "score"].min() > 0.7
    assert "Left out: encoder and linear layer. The rows are loaded" in str(report)


def own_circuit():
    x, w, qc = ParameterVector("x", 3), ParameterVector("w", 3), QuantumCircuit(3)
    for q in range(3):
        qc.ry(x[q] + w[q], q)
    qc.cx([2, 1], [1, 0])
    return ModelCircuit(qc, inputs=x, weights=w)


def test_the_user_s_circuit_loses_its_entangling_gates():
    data = Data(*parity(48))
    clf = clone(PARITY).set_params(circuit=own_circuit(), backend="native", n_layers="auto")
    variants = variants_of(clf, data)
    made = {one.name: one for one in [variants.model, *variants.contenders()[0]]}
    scores = {
        name: np.mean(made[name].fit(data, 0).predict(data).labels == data.y) for name in made
    }
    assert scores["model"] == scores["fidelity kernel"] == 1 and scores["no entanglement"] < 0.7
    assert "trained observables" in made["frozen circuit"].note


def test_what_does_not_apply_is_left_out_with_its_reason():
    clf = quick(entanglement="none", loss="fidelity", frozen=["circuit"], encoding="linear")
    _, left_out = variants_of(clf, Data(*separable(12))).contenders()
    assert list(left_out) == ["no entanglement", "frozen circuit", "trained observables"]
    assert "no entangling gate" in left_out["no entanglement"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 7}, "0 has 6"),
        ({"repeats": 0}, "repeats"),
        ({"scoring": "f2"}, "scoring"),
        ({"main": "svm"}, "SVC"),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(options, cause):
    with pytest.raises(ValueError, match=cause):
        audit(quick(), *separable(12), **options)


def test_the_command_audits_a_table_with_categories_and_missing_values(untuned, tmp_path):
    X, y = separable(16)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(d=["u", "v", "v", "u"] * 4, y=y)
    frame.mask(np.eye(16, 5, dtype=bool) & (np.arange(5) < 4)).to_csv(
        tmp_path / "d.csv", index=False
    )
    small = [
        "--folds",
        "2",
        "--repeats",
        "1",
        "--epochs",
        "2",
        "--device",
        "fake_manila",
        "--jobs",
        "1",
    ]
    result = cli("audit", tmp_path / "d.csv", "--target", "y", "--out", tmp_path / "o", *small)
    assert result.exit_code == 0 and "no entanglement" in result.stdout
    assert pd.read_csv(tmp_path / "o" / "audit.csv")["score"].iloc[-1] > 0.8
    written = {path.name for path in (tmp_path / "o").iterdir()}
    assert {"audit.txt", "audit.tex", "audit.md", "audit.pdf", "learning_curve.csv"} <= written


def test_no_ablation_or_tiny_fit_is_blamed_on_the_scaling_of_a_circuit(untuned, monkeypatch):
    own, tried = own_circuit(), []
    monkeypatch.setattr(own_angles, "POOR_FIT", 1)
    monkeypatch.setattr(own_angles, "scaling_hurts", lambda fit, _: tried.append(fit))
    audit(quick(circuit=own, observables=["IIZ"], epochs=10), *parity(80), **SMALL)
    assert {len(fit.examples.X) for fit in tried} == {40}  # Not the learning curve's few rows.
    assert all(fit.settings["circuit"] is own for fit in tried)
    assert all(fit.settings["observables"] == ["IIZ"] for fit in tried)
