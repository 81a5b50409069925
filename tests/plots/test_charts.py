import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from support import quick

from qmc_qiskit import Device, plots
from qmc_qiskit.diagnostics import neural_collapse
from qmc_qiskit.shots import shot_curves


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


def test_a_setting_of_none_is_drawn():
    table = pd.DataFrame({"mitigation": [None, "readout"], "scale": 1, "accuracy": [0.7, 0.9]})
    lines = plots.bands(table, "scale", "accuracy", lines="mitigation").lines
    assert {line.get_label(): line.get_ydata()[0] for line in lines} == {
        "None": 0.7,
        "readout": 0.9,
    }
    assert list(plots.bands(table, "mitigation", "accuracy").lines[0].get_ydata()) == [0.7, 0.9]


def drawn(ax):
    return {line.get_label(): line.get_ydata().tolist() for line in ax.lines}


@pytest.mark.parametrize(
    ("column", "values"),
    [("noise_scale", [1, 4]), ("mitigation", [None, "readout"]), ("my knob", [0.5, 0.7])],
)
def test_bands_average_over_seeds_and_nothing_else(column, values):
    rows = [
        {"model": "m", "x": x, column: value, "seed": seed, "y": high + seed, "took": x + seed / 3}
        for x in (1, 2)
        for high, value in enumerate(values)
        for seed in (0, 1)
    ]
    assert drawn(plots.bands(pd.DataFrame(rows), "x", "y", lines="model")) == {
        f"m, {values[0]}": [0.5, 0.5],
        f"m, {values[1]}": [1.5, 1.5],
    }


def test_shot_curves_keep_noise_scales_and_mitigation_apart(iris, trained):
    cases = {"1.0, None": (1.0, None), "4.0, None": (4.0, None), "4.0, readout": (4.0, "readout")}
    tables = {
        label: shot_curves(
            trained(backend=Device("fake_manila", noise_scale=scale), mitigation=mitigation),
            iris[0][::10],
            total_shots=[4, 8],
            repeats=20,
        )
        for label, (scale, mitigation) in cases.items()
    }
    wanted = {label: table["agreement"].tolist() for label, table in tables.items()}
    assert drawn(plots.shot_curves(pd.concat(tables.values()))) == wanted
