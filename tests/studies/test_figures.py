"""A figure averages over seeds and folds, and over nothing else."""

import itertools

import pandas as pd
import pytest
from support import ROOT

from qmc_qiskit.studies import figures
from qmc_qiskit.studies.grid import FigureConfig, read_study

CURVES = pd.DataFrame(
    {"noise_scale": scale, "noise": noise, "total_shots": shots, "seed": seed, "fold": fold}
    | {"agreement": (noise == "ideal") - scale + seed + fold}
    for scale, noise, shots, seed, fold in itertools.product(
        (1, 4), ("ideal", "device noise"), (6, 12), (0, 1), (1, 2)
    )
)


def drawn(**spec):
    apart = figures._apart(CURVES, FigureConfig(name="f", y=["agreement"], **spec), ["noise_scale"])
    axes = figures._figure(CURVES, apart, "").axes
    return {ax.get_title(): {n.get_label(): n.get_ydata()[0] for n in ax.lines} for ax in axes}


@pytest.mark.parametrize("lines", ["noise_scale", None])
def test_ideal_and_noisy_rows_get_panels_of_their_own(lines):
    assert drawn(x="total_shots", lines=lines) == {
        "ideal": {"1": 2, "4": -1},
        "device noise": {"1": 1, "4": -2},
    }


def test_shot_counts_are_kept_apart_too():
    panel = {"ideal": 2, "device noise": 1}
    assert drawn(x="noise_scale") == {"total_shots 6": panel, "total_shots 12": panel}


def test_too_many_panels_are_refused_by_name():
    table = pd.DataFrame({"x": 1, "y": 0, "line": 0, "penalty": range(50)})
    with pytest.raises(ValueError, match="does not name penalty"):
        figures._apart(table, FigureConfig(name="f", x="x", y=["y"], lines="line"), ["penalty"])


def test_the_configs_figures_name_all_that_varies_in_their_results():
    checked = 0
    for path in (ROOT / "configs").glob("*/*.toml"):
        study = read_study(path, quick=False)
        for spec in study.figures:
            (table,) = (ROOT / "docs" / "results").glob(f"*{path.stem}.csv")
            assert figures._apart(pd.read_csv(table), spec, list(study.grid)) == spec
            checked += 1
    assert checked > 10
