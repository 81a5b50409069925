"""The figures' configs use the learning rates that the stored pilots chose."""

import runpy

import pandas as pd
import pytest
from support import ROOT

from qmc_qiskit.studies.grid import cells, read_study

CONFIGS = ROOT / "configs" / "paper"
CHOOSER = runpy.run_path(str(CONFIGS / "choose_rates.py"))


def pilots(data):
    tables = map(pd.read_csv, sorted((ROOT / "docs" / "results").glob(f"rates_{data}*.csv")))
    return CHOOSER["settings_of"](pd.concat(tables, ignore_index=True))


@pytest.mark.parametrize("figure", ["06", "08", "09", "10", "11"])
def test_each_rate_is_its_pilot_s_best_and_lies_inside_the_grid(figure):
    path = CONFIGS / f"figure_{figure}.toml"
    used = {
        (cell.config.data.name, cell.labels.get("setting", ""), cell.config.model.learning_rate)
        for cell in cells(read_study(path, quick=True), path)
        if cell.config.task == "train"
    }
    assert used
    for data, setting, rate in used:
        pilot = pilots(data)[setting]
        assert rate == CHOOSER["best_rate"](pilot)
        assert pilot["learning_rate"].min() < rate < pilot["learning_rate"].max()
        assert pilot["seed"].nunique() >= 3


def test_f1_chooses_the_rate_and_the_loss_only_breaks_ties():
    pilot = pd.DataFrame(
        {
            "seed": 0,
            "learning_rate": [0.01, 0.1, 1.0],
            "test_f1": [0.9, 0.899, 0.8],
            "test_loss": [0.3, 0.2, 0.1],
        }
    )
    assert CHOOSER["best_rate"](pilot) == 0.1
