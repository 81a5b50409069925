"""The models, checkpoints, measurements and studies of release 0.2.0 open whole."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from release_0_2 import (
    MODELS,
    NEW_BIRDS,
    NOISY,
    assert_same_result,
    checkpointed,
    load,
    recorded,
    rows_for,
    trained_further,
)

from qmc_qiskit import Measurement
from qmc_qiskit.interop import ImageClassifier
from qmc_qiskit.studies import run_study

pytestmark = pytest.mark.usefixtures("release_0_2")


def tolerance(clf, exact=1e-12):
    """Networks run in single precision, which processors round differently."""
    return 1e-5 if isinstance(clf, ImageClassifier) else exact


@pytest.mark.parametrize("backend", ["native", "aer"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did(name, backend):
    clf = load(name).set_params(backend=backend)
    assert_same_result(clf.measure(rows_for(name)), recorded("models")[name], tolerance(clf))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_stays_whole_when_it_is_saved_again(name):
    load(name).save(f"models/{name}.qmc")
    clf, wanted = load(name).set_params(backend="native"), recorded("models")[name]
    assert_same_result(clf.measure(rows_for(name)), wanted, tolerance(clf))
    assert clf.history_["loss"].tolist() == wanted["losses"]


@pytest.mark.parametrize("name", MODELS)
def test_a_warm_start_goes_on_as_it_would_have(name):
    clf, wanted = trained_further(load(name), name), recorded("models")[name]
    assert clf.history_["loss"].tolist()[:-2] == wanted["losses"]
    assert_allclose(clf.weights_, wanted["further_weights"], rtol=0, atol=tolerance(clf, 1e-8))


def test_a_table_model_keeps_its_columns():
    clf = load("table")
    assert clf.feature_names_in_.tolist() == ["mass", "island", "ringed", "adult"]
    assert clf.column_kinds_ == ["number", "category", "flag", "flag"]
    assert clf.target_ == "species"
    result = clf.measure(NEW_BIRDS)
    assert (result.filled[1], result.unseen[6]) == (("mass",), ("island",))


def test_a_calibration_under_noise_still_applies_on_its_device():
    clf = load("calibrated_under_noise").set_params(backend=NOISY)
    wanted = recorded("models")["calibrated_under_noise"]["under_noise"]
    assert clf.offsets_.tolist() == wanted["offsets"]
    assert clf.temperature_ == wanted["temperature"]


@pytest.mark.parametrize("name", ["defaults", "shots", "images"])
def test_a_fit_goes_on_from_its_checkpoint(name):
    seen, wanted = [], recorded("checkpoints")[name]
    clf = checkpointed(name, lambda progress: seen.append(progress.epoch))
    assert seen == wanted["further_epochs"]
    assert_allclose(clf.weights_, wanted["weights"], rtol=0, atol=tolerance(clf, 1e-8))
    assert_allclose(clf.history_["loss"], wanted["losses"], rtol=0, atol=tolerance(clf, 1e-8))


def test_a_measurement_keeps_its_counts_copies_and_record():
    result, wanted = Measurement.load("measurement.qmc"), recorded("measurement")
    assert_same_result(result, wanted)
    assert (result.mitigation, list(result.layout)) == ("readout", wanted["layout"])
    assert [[basis[row] for row in range(4)] for basis in result.counts] == wanted["counts"]
    for copy, stored in zip(result.copies, wanted["copies"], strict=True):
        assert (list(copy.qubits), copy.values.tolist()) == (stored["qubits"], stored["values"])
        assert (copy.success, copy.disagrees) == (stored["success"], stored["disagrees"])
    record = result.provenance
    assert (record.versions, record.calibration) == (wanted["versions"], wanted["calibration"])
    assert_allclose(record.readout_matrices, wanted["readout_matrices"], rtol=0)
    assert [circuit.count_ops() for circuit in record.circuits()] == wanted["operations"]


def test_a_finished_study_computes_nothing_again():
    stored = pd.read_csv("studies/whole/table.csv")
    Path("studies/whole/table.csv").unlink()
    for _ in range(2):
        result = run_study("studies/whole.toml", "studies/whole", jobs=1)
        assert (result.n_reused, result.failures) == (4, [])
        pd.testing.assert_frame_equal(pd.read_csv("studies/whole/table.csv"), stored)


def test_a_half_done_study_computes_only_the_other_half():
    for n_reused in (2, 4):
        result = run_study("studies/half.toml", "studies/half", jobs=1)
        assert (result.n_reused, result.failures) == (n_reused, [])
        table, wanted = map(pd.read_csv, ["studies/half/table.csv", "studies/half_when_done.csv"])
        pd.testing.assert_frame_equal(table, wanted)
