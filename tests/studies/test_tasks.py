from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import cli

from qmc_qiskit.config.data import Data
from qmc_qiskit.studies import run_study

pytestmark = pytest.mark.usefixtures("unrendered")

CONFIG = "[model]\nbackend = 'native'\nepochs = 3\n[data]\nname = 'iris'\n"


def study(text):
    Path("s.toml").write_text(text)
    return run_study("s.toml", "out", jobs=1)


def test_folds_give_the_scores_of_train_under_keys_of_their_own():
    measure = "measure = ['baseline', 'linear', 'exact', 'collapse']\n"
    for folds in ("", "folds = 2", "folds = 3"):
        result = study(measure + CONFIG + folds)
        assert result.n_reused == 0
    Path("t.toml").write_text(CONFIG + "folds = 3")
    report, row = cli("train", "t.toml", "--out", "m.qmc").stdout, result.table.iloc[0]
    columns = {"circuit": "test_f1", "SVC baseline": "baseline_f1", "linear baseline": "linear_f1"}
    for name, column in columns.items():
        assert f"{name:<17}macro F1 {row[column]:.3f}" in report


def test_each_fold_has_its_curve():
    curves = "task = 'curves'\n[curves]\ntotal_shots = [6]\nrepeats = 2\n"
    assert study(curves + CONFIG + "folds = 3").table["fold"].tolist() == [1, 2, 3]


def test_folds_are_refused_where_they_are_billed_or_idle(ibm):
    with pytest.raises(ValueError, match="refuse IBM"):
        study(CONFIG.replace("native", "ibm_manila") + "folds = 2")
    with pytest.raises(ValueError, match="does not use folds"):
        study("task = 'plateau'\n[data]\nname = 'iris'\nfolds = 2")


def test_a_table_with_gaps_and_categories_is_keyed_by_its_cells(iris):
    table = pd.DataFrame(iris[0], columns=list("abcd")).assign(e=["x", "y"] * 75, kind=iris[1])
    table.loc[0, "a"] = np.nan
    text = "measure = ['baseline']\n" + CONFIG.replace(
        "name = 'iris'", "path = 'd.csv'\ntarget = 'kind'\nfolds = 2"
    )
    for cell, n_reused in (("x", 0), ("x", 1), ("y", 0)):
        table.loc[2, "e"] = cell
        table.to_csv("d.csv", index=False)
        result = study(text)
        assert (result.failures, result.n_reused) == ([], n_reused)


def test_classical_models_run_once_per_seed_on_the_splits_of_the_circuit():
    result = study(
        "seeds = 2\n[data]\nname = 'solar_cells'\nn_rows = 24\n"
        "[model]\nbackend = 'native'\nepochs = 25\n[grid]\nn_layers = [1, 2]\n"
        "[grid.model]\nforest = { task = 'forest' }\nhead = { task = 'linear_head' }"
    )
    assert (result.failures, len(result.table)) == ([], 8)
    assert len(list(Path("out/cells").iterdir())) == 4
    assert result.table["train_f1"].min() > 0.8 > result.table["test_f1"].max()


def test_the_forest_is_scikit_learn_s(iris):
    row = study("task = 'forest'\n" + CONFIG + "test_size = 0.8").table.iloc[0]
    train, test = Data(*iris).splits(0.8, 0)[0]
    order = np.random.default_rng(0).permutation(len(train.y))
    forest = RandomForestClassifier(random_state=0).fit(train.X[order], train.y[order])
    assert row["test_accuracy"] == pytest.approx(forest.score(test.X, test.y), abs=0.01)


def test_a_forest_beside_the_circuit_leaves_the_further_columns_to_it():
    text = "measure = ['baseline']\n" + CONFIG
    table = study(text + "[grid.model]\ncircuit = {}\nforest = { task = 'forest' }").table
    assert table["baseline_f1"].notna().tolist() == [True, False]
    assert table["test_f1"].notna().all()
    with pytest.raises(ValueError, match="'forest' does not use measure"):
        study("task = 'forest'\n" + text)


def test_what_needs_images_says_so():
    assert "needs images" in study("task = 'linear_head'\n" + CONFIG).failures[0][1]
    with pytest.raises(ValueError, match=r"model\.augment applies only to images"):
        study(CONFIG.replace("epochs = 3", "augment = ['shift']"))


def test_qpu_seconds_buy_the_most_shots_that_each_mitigation_can_have():
    head = "task = 'curves'\ndevice = 'fake_manila'\n[curves]\nqpu_seconds = [0.1, 8]\n"
    table = study(head + CONFIG + "[grid]\nmitigation = ['readout', 'zne']").table
    assert table["qpu_seconds"].tolist() == [8, 8]
    readout, zne = table["total_shots"]
    assert zne == pytest.approx(readout, rel=0.1)
    assert table["value_error"].between(0.01, 0.5).all()
    with pytest.raises(ValueError, match="needs a fake `device`"):
        study(head.replace("fake_", "ibm_") + CONFIG)


def test_a_baseline_without_probabilities_costs_only_its_own_score(iris):
    config = {"model": {"backend": "native", "epochs": 1}, "measure": ["baseline", "linear"]}
    [row] = run_study(config, data=iris, scoring="neg_log_loss", jobs=1).table.to_dict("records")
    assert np.isnan(row["baseline_score"]) and row["baseline_f1"] > 0.8 and row["linear_score"] < 0


def test_a_study_without_test_rows_is_refused_before_it_trains(iris):
    with pytest.raises(ValueError, match="test_size must be above 0"):
        run_study({"data": {"test_size": 0.0}}, data=iris, jobs=1)
