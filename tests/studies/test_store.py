import shutil
from pathlib import Path

import pandas as pd
import pytest

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.classifier import settings
from qmc_qiskit.studies import run_study

RELEASED = Path(__file__).parents[1] / "data" / "format_1_study"


@pytest.fixture
def changed_default(monkeypatch):
    """A release whose default entanglement is the chain."""
    defaults = QuantumClassifier.__init__.__kwdefaults__
    monkeypatch.setitem(defaults, "entanglement", "chain")
    settings._defaults.cache_clear()
    yield
    settings._defaults.cache_clear()


def study(name, out, seeds=1, model=""):
    text = (RELEASED / f"{name}.toml").read_text().replace("seeds = 1", f"seeds = {seeds}")
    Path("s.toml").write_text(text.replace("[model]", f"[model]\n{model}"))
    return run_study("s.toml", out, jobs=1)


@pytest.mark.usefixtures("changed_default")
def test_a_released_study_goes_on_under_its_defaults(caplog):
    shutil.copytree(RELEASED / "plateau", "old")
    wider = study("plateau", "old", seeds=2)
    assert wider.n_reused == 1
    assert "under that version's defaults" in caplog.text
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
    assert not caplog.text


def test_released_curves_are_reused_all_or_not_at_all(caplog):
    shutil.copytree(RELEASED / "curves", "old")
    assert study("curves", "old").n_reused == 1
    wider = study("curves", "old", seeds=2)
    assert wider.n_reused == 0
    assert "computed again" in caplog.text
    assert wider.table["agreement_low"].notna().all()
    assert study("curves", "old", seeds=2).n_reused == 2
