import numpy as np
import pandas as pd
import pytest

from qmc_qiskit import plots
from qmc_qiskit.studies import figures, run_study
from qmc_qiskit.studies.grid import FigureConfig
from qmc_qiskit.studies.store import read_cells
from qmc_qiskit.training.adam import Adam

pytestmark = pytest.mark.usefixtures("unrendered")

MODEL = {"backend": "native", "epochs": 3, "n_layers": 1}


def study(model=None, **keys):
    config = {"data": {"name": "iris"}, "model": MODEL | (model or {})} | keys
    return run_study(config, "out", jobs=1)


def test_each_epoch_of_a_history_scores_as_a_fit_of_that_length():
    model = {"shots": 16, "learning_rate": 0.1}
    result = study(model, task="history")
    fits = study(model, measure=["exact"], grid={"epochs": [1, 2, 3]}).table
    for name in ("test_accuracy", "test_f1", "test_loss"):
        np.testing.assert_allclose(result.table[name], fits[f"exact_{name}"])
    assert result.table["total_shots"].tolist() == fits["total_shots"].tolist()
    assert result.summary["test_loss"].tolist() == [result.table["test_loss"].iloc[-1]]
    assert result.files[-1].name == "history.png"
    with pytest.raises(ValueError, match="does not use early_stopping"):
        study({"early_stopping": True}, task="history")


def test_fits_with_different_costs_count_with_what_they_had_reached():
    rows = [("a", 0, 1, 10, 0.2), ("a", 0, 2, 30, 0.6), ("a", 1, 1, 20, 0.4), ("a", 1, 2, 50, 1.0)]
    rows += [("exact", 0, 1, 0, 0.1), ("exact", 0, 2, 0, 0.9)]
    table = pd.DataFrame(rows, columns=["method", "seed", "epoch", "total_shots", "test_accuracy"])
    ax = plots.bands(table, "total_shots", "test_accuracy", lines="method")
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, np.select([x < 20, x < 30, x < 50], [0.2, 0.3, 0.5], 0.8))
    assert (x[0], x[-1], set(ax.lines[1].get_ydata())) == (10, 50, {0.9})
    assert ax.get_xlabel() == "Total training shots"


def test_an_axis_of_shots_changes_nothing_else():
    alone, table = study().table, study(grid={"shots": [None, 8]}).table
    assert table["gradient"].tolist() == ["spsa", "spsa"]
    named = study({"gradient": "spsa"}, grid={"shots": [None, 8]}).table
    assert table["test_loss"].tolist() == named["test_loss"].tolist()
    assert table["test_loss"][0] != alone["test_loss"][0]


def test_adaptive_shots_are_set_against_parameter_shift():
    table = study({"epochs": 1}, grid={"shots": [None, 2, "adaptive"]}).table
    assert table["gradient"].tolist() == ["shift"] * 3


def test_the_exact_run_on_a_device_takes_the_optimizer_of_the_others():
    model = {"backend": {"name": "fake_manila", "exact": True}, "epochs": "auto"}
    table = study(model, task="history", grid={"shots": [None, 8]}).table
    assert set(table["optimizer"]) == {"gauss_newton"}
    assert table.groupby("shots")["epoch"].max().nunique() == 1


def test_a_study_of_an_earlier_release_keeps_its_runs_and_names_their_methods(tmp_path):
    study({"gradient": "auto"}, grid={"shots": [None, 8]})
    for record in read_cells(tmp_path / "out" / "cells"):
        record.write([{k: v for k, v in record.rows[0].items() if k != "gradient"}])
    with pytest.warns(UserWarning, match="In another folder"):
        result = study(grid={"shots": [None, 8]})
    assert (result.n_reused, result.table["gradient"].tolist()) == (2, ["exact", "spsa"])


def test_a_common_method_never_raises_a_bill(ibm):
    with pytest.raises(ValueError, match="may cost more"):
        study({"backend": "ibm_manila", "epochs": "auto"}, grid={"shots": [8, [8, 16]]})


def test_a_pivot_has_a_column_for_each_value():
    result = study(grid={"n_layers": [1, 2], "shots": [4, 8]})
    table, name = result.pivot("shots", "test_loss"), "Training and prediction shots"
    assert list(table) == ["Layers", f"{name}: 4", f"{name}: 8"]
    assert table.iloc[1, 1] == f"{result.table['test_loss'][2]:.3f}"


def test_panels_keep_their_places_in_a_grid_with_a_gap():
    table = pd.DataFrame({"a": list("ppppqqq"), "b": list("wxyzwyz"), "x": 1, "y": 1.0})
    spec = FigureConfig(name="f", x="x", y=["y"], panels=["a", "b"])
    places = [
        ax.get_subplotspec().get_geometry()[:3] for ax in figures._figure(table, spec, "").axes
    ]
    assert places == [(2, 4, index) for index in (0, 1, 2, 3, 4, 6, 7)]


@pytest.mark.parametrize("task", ["train", "history"])
def test_an_axis_of_total_shots_leaves_the_shots_that_were_spent(task):
    keys = {"grid": {"total_shots": [1000, 2000]}, "compare": "total_shots", "task": task}
    result = study({"shots": "adaptive"}, **keys)
    spent = result.table.groupby("model.total_shots")["total_shots"].max()
    assert spent.index.tolist() == [1000, 2000] and (spent < spent.index).any()
    assert not result.failures


def test_an_axis_cannot_hide_a_column_that_varies_within_a_run():
    with pytest.raises(ValueError, match="column epoch, so rename that axis"):
        study(task="history", grid={"epoch": {"short": {"epochs": 2}}})


def test_the_table_names_the_gradient_that_an_optimizer_object_really_takes():
    table = study({"optimizer": Adam(), "epochs": 1}, grid={"shots": [None, 8]}).table
    assert table["gradient"].tolist() == ["spsa", "spsa"]
    assert table["total_shots"].tolist() == [0, 111 * 3 * 8]


def test_a_panel_of_exact_fits_shows_their_epochs():
    table = pd.DataFrame({"shots": [0, 0, 8, 8], "epoch": [1, 2] * 2, "seed": 0, "y": 0.5})
    table["total_shots"] = table["shots"] * table["epoch"]
    spec = FigureConfig(name="f", x="total_shots", y=["y"], panels=["shots"], log_x=True)
    exact, _ = figures._figure(table, spec, "").axes
    assert (exact.get_xscale(), list(exact.lines[0].get_xdata())) == ("linear", [1, 2])
