import shutil
from pathlib import Path

import pandas as pd
import pytest

from qmc_qiskit import QuantumClassifier, storage
from qmc_qiskit.classifier import automatic
from qmc_qiskit.studies import executing, run_study, store

pytestmark = pytest.mark.usefixtures("unrendered")

RELEASED = Path(__file__).parents[1] / "data" / "format_1_study"


@pytest.fixture
def changed_default(monkeypatch):
    """A release whose default entanglement is the chain."""
    defaults = QuantumClassifier.__init__.__kwdefaults__
    monkeypatch.setitem(defaults, "entanglement", "chain")


def study(name, out, seeds=1, model=""):
    text = (RELEASED / f"{name}.toml").read_text().replace("seeds = 1", f"seeds = {seeds}")
    Path("s.toml").write_text(text.replace("[model]", f"[model]\n{model}"))
    return run_study("s.toml", out, jobs=1)


@pytest.mark.usefixtures("changed_default")
def test_a_released_study_resumes_under_its_defaults(caplog):
    shutil.copytree(RELEASED / "plateau", "old")
    wider = study("plateau", "old", seeds=2)
    assert wider.n_reused == 1
    assert "keeps the defaults that it started with" in caplog.text
    by_hand = study("plateau", "ring", 2, 'entanglement = "ring"\ntemperature = 0.1')
    # The released cell keeps the interval that it was stored with.
    same = ["seed", "n_qubits", "n_layers", "locality", "loss_variance"]
    pd.testing.assert_frame_equal(wider.table[same], by_hand.table[same])
    # A setting that the config spells out is no default.
    assert study("plateau", "old", model='entanglement = "chain"').n_reused == 0


@pytest.mark.usefixtures("changed_default")
def test_new_cells_with_the_released_settings_do_not_hold_back_the_defaults(caplog):
    study("plateau", "out", model='entanglement = "ring"\ntemperature = 0.1')
    assert study("plateau", "out").n_reused == 0
    assert [one.name for one in caplog.records] == ["qmc_qiskit.studies.results"]


def test_released_curves_are_reused_all_or_not_at_all(caplog):
    shutil.copytree(RELEASED / "curves", "old")
    assert study("curves", "old").n_reused == 1
    wider = study("curves", "old", seeds=2)
    assert wider.n_reused == 0
    assert "computed again" in caplog.text
    assert wider.table["agreement_low"].notna().all()
    assert study("curves", "old", seeds=2).n_reused == 2


IRIS = """
[data]
name = "iris"
[model]
backend = "native"
epochs = 2
"""


def run(text, out="out"):
    Path("s.toml").write_text(text)
    return run_study("s.toml", out, jobs=1)


def files(folder):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder, "cells").iterdir()}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (IRIS + "temperature = 1", IRIS + "temperature = 1.0"),
        (IRIS, IRIS.replace('"native"', '{ name = "native", threads = 2 }')),
        (IRIS, IRIS + "batch_size = 32"),
        (IRIS + "n_layers = 5", IRIS),
        (IRIS, IRIS.replace("[model]", "test_size = 0.25\n[model]")),
    ],
)
def test_the_same_work_in_other_words_is_reused(one, other):
    assert (run(one).n_reused, run(other).n_reused) == (0, 1)


def test_equal_cells_of_one_grid_are_computed_once():
    table = run(IRIS + "[grid.kind]\nspelled = { n_layers = 5 }\nplain = {}").table
    assert (len(table), len(files("out"))) == (2, 1)


def test_a_study_resumes_under_the_defaults_that_it_began_with(monkeypatch):
    begun = IRIS + "[grid.kind]\nshallow = { n_layers = 2 }\nplain = {}\n"
    whole = "seeds = 2" + begun + "slow = { learning_rate = 0.001 }"
    wanted = run(whole, "wanted").table
    run(begun)
    monkeypatch.setitem(QuantumClassifier.__init__.__kwdefaults__, "entanglement", "chain")
    monkeypatch.setattr(automatic, "LAYERS", 3)
    resumed = run(whole)
    assert resumed.n_reused == 2
    pd.testing.assert_frame_equal(resumed.table, wanted)
    assert run(whole).n_reused == 6
    assert (run(whole, "new").table["test_loss"] != wanted["test_loss"]).all()


def test_a_study_that_is_killed_while_it_is_renewed_does_not_mix_numerics(monkeypatch):
    run("seeds = 2" + IRIS)
    monkeypatch.setattr(store, "NUMERICS", 100)
    assert run("seeds = 2" + IRIS).n_reused == 2
    rows = executing._rows
    with monkeypatch.context() as patch:
        patch.setattr(
            executing, "_rows", lambda task, data: rows(task, data) if task.args[0].seed else 1 / 0
        )
        assert len(run("seeds = 3" + IRIS).failures) == 1
    assert run("seeds = 3" + IRIS).n_reused == 2


def test_old_cells_are_rewritten_once():
    shutil.copytree(RELEASED / "train", "old")
    before = files("old")
    first = study("train", "old")
    after = files("old")
    assert first.n_reused == len(before) == len(after)
    assert before.keys().isdisjoint(after)
    assert study("train", "old").table.equals(first.table)
    assert files("old") == after


def test_a_paid_study_stops_at_old_cells_that_do_not_fit_its_file(iris, monkeypatch):
    monkeypatch.setattr(executing, "_rows", lambda cell, data: [{"test_f1": 1.0}])
    pd.DataFrame(iris[0], columns=list("abcd")).assign(y=iris[1]).to_csv("d.csv", index=False)
    text = IRIS.replace('name = "iris"', 'path = "d.csv"\ntarget = "y"')
    Path("out/cells").mkdir(parents=True)
    storage.write_archive(old := Path("out/cells/0123.qmc"), "cell", 2, {"rows": []}, {})
    assert run(text).n_reused == 0
    with pytest.raises(ValueError, match=r"may have been paid for.*0123\.qmc"):
        run(text.replace("native", "ibm_fez"))
    old.unlink()
    assert len(run(text.replace("native", "ibm_fez")).table) == 1


@pytest.mark.parametrize(
    ("file", "seeds", "n_kept"),
    [
        ("gaps.csv", 1, 1),
        ("rare_categories.csv", 2, 2),
        ("float32.parquet", 1, 1),
        ("na_category.csv", 1, 0),  # NA among categories was a gap, and is a category now.
    ],
)
def test_old_cells_are_kept_if_their_file_means_what_it_did(file, seeds, n_kept):
    shutil.copytree(RELEASED.with_name("format_2_tables"), "out")
    text = IRIS.replace('name = "iris"', f'path = "out/{file}"\ntarget = "y"')
    before = files("out")
    assert run(f"seeds = {seeds}" + text.replace("epochs = 2", "epochs = 1")).n_reused == n_kept
    assert len(before.keys() - files("out").keys()) == n_kept
