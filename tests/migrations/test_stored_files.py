"""The models, checkpoints and studies of releases 0.2.0 and 0.3.0 open whole."""

from pathlib import Path

import pandas as pd
import pytest
import release_0_2
import release_0_3
from numpy.testing import assert_allclose
from release_0_2 import assert_same_result
from support import batch_losses

from qmc_qiskit.interop import ImageClassifier

pytestmark = pytest.mark.usefixtures("unrendered")

RELEASES = [release_0_2, release_0_3]


def for_each(kind):
    """Run a test on each name that a release lists under `kind`."""
    cases = [(release, name) for release in RELEASES for name in getattr(release, kind)]
    ids = [f"{release.STORED.name}-{name}" for release, name in cases]
    return pytest.mark.parametrize(("release", "name"), cases, indirect=["release"], ids=ids)


def tolerance(clf, exact=1e-12):
    """Networks run in single precision, which processors round differently."""
    return 1e-5 if isinstance(clf, ImageClassifier) else exact


@pytest.mark.parametrize("backend", ["native", "aer"])
@for_each("MODELS")
def test_a_model_predicts_as_it_did(release, name, backend):
    clf, wanted = release.load(name).set_params(backend=backend), release.recorded("models")[name]
    assert_same_result(clf.measure(release.rows_for(name)), wanted, tolerance(clf))


@for_each("MODELS")
def test_a_model_stays_whole_when_it_is_saved_again(release, name):
    release.load(name).save(f"models/{name}.qmc")
    clf, wanted = release.load(name).set_params(backend="native"), release.recorded("models")[name]
    assert_same_result(clf.measure(release.rows_for(name)), wanted, tolerance(clf))
    assert clf.history_["loss"].tolist() == wanted["losses"]


@for_each("MODELS")
def test_a_warm_start_resumes_as_it_would_have(release, name):
    clf = release.trained_further(release.load(name), name)
    wanted = release.recorded("models")[name]
    assert clf.history_["loss"].tolist()[:-2] == wanted["losses"]
    assert_allclose(clf.weights_, wanted["further_weights"], rtol=0, atol=tolerance(clf, 1e-8))


@for_each("CHECKPOINTS")
def test_a_fit_resumes_from_its_checkpoint(release, name):
    seen, wanted = [], release.recorded("checkpoints")[name]
    clf = release.checkpointed(name, lambda progress: seen.append(progress.epoch))
    assert seen == wanted["further_epochs"]
    assert_allclose(clf.weights_, wanted["weights"], rtol=0, atol=tolerance(clf, 1e-8))
    assert_allclose(batch_losses(clf), wanted["losses"], rtol=0, atol=tolerance(clf, 1e-8))


def without_methods(table):
    return table.drop(columns=["gradient", "optimizer"], errors="ignore")


@for_each("STUDIES")
def test_a_finished_study_computes_nothing_again(release, name):
    table = Path(f"studies/{name}/table.csv")
    stored = pd.read_csv(table)
    table.unlink()
    for _ in range(2):
        result = release.study(name)
        assert (result.n_reused, result.failures) == (4, [])
        pd.testing.assert_frame_equal(without_methods(pd.read_csv(table)), stored)


@pytest.mark.parametrize("release", RELEASES, indirect=True, ids=lambda one: one.STORED.name)
def test_a_half_done_study_computes_only_the_other_half(release):
    for n_reused in (2, 4):
        result = release.study("half")
        assert (result.n_reused, result.failures) == (n_reused, [])
        table, wanted = map(pd.read_csv, ["studies/half/table.csv", "studies/half_when_done.csv"])
        pd.testing.assert_frame_equal(without_methods(table), wanted)
