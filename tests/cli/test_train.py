from pathlib import Path

import pandas as pd
import pytest
from support import cli, run_script

from qmc_qiskit import QuantumClassifier

FAST = ("--out", "m.qmc", "--backend", "native", "--epochs", 1, "--test-size", 0)


@pytest.fixture
def flowers(iris):
    return pd.DataFrame(iris[0], columns=list("abcd")).assign(kind=[f"k{k}" for k in iris[1]])


def test_a_counter_stops_training_and_the_report_lists_the_features(flowers):
    flowers.assign(Id=range(1, 151)).to_csv("d.csv")
    train = ("train", "d.csv", "--target", "kind", *FAST)
    refused = cli(*train)
    assert (refused.exit_code, Path("m.qmc").exists()) == (1, False)
    assert "--ignore Id" in refused.stderr
    assert "Features used: a, b, c, d\n" in cli(*train, "--ignore", "Id").stdout
    assert "Features used: a, b, c, d, Id\n" in cli(*train, "--keep-counter", "Id").stdout


def test_a_counter_stops_a_study(flowers):
    flowers.assign(Id=range(1, 151)).to_csv("d.csv", index=False)
    study = "[model]\nbackend = 'native'\nepochs = 1\n[data]\npath = 'd.csv'\ntarget = 'kind'\n"
    Path("s.toml").write_text(study)
    assert "'Id' numbers the rows" in cli("study", "s.toml").stderr
    Path("s.toml").write_text(study + "keep_counter = ['Id']")
    assert cli("study", "s.toml").exit_code == 0


def test_a_noise_model_table_stops_a_study():
    backend = "{ name = 'aer', noise_model = { depolarizing = 0.01 } }"
    Path("s.toml").write_text(f"[data]\nname = 'iris'\n[model]\nbackend = {backend}")
    assert "model.backend.noise_model takes a Python object" in cli("study", "s.toml").stderr


def test_labels_that_look_alike_can_be_declared_different(flowers):
    flowers.replace({"k1": "K0"}).to_csv("d.csv", index=False)
    train = ("train", "d.csv", "--target", "kind", *FAST)
    assert "'K0' (50 of the rows, first on line 52) and 'k0'" in cli(*train).stderr
    assert "3 classes" in cli(*train, "--distinct-labels").stdout


def test_unicode_forms_train_as_one_class(flowers):
    flowers.replace({"k0": "\u00e9", "k1": "e\u0301"}).to_csv("d.csv", index=False)
    cli("train", "d.csv", "--target", "kind", *FAST)
    assert QuantumClassifier.load("m.qmc").classes_.tolist() == ["k2", "\u00e9"]


def test_a_table_without_a_header_trains_on_every_row(flowers):
    flowers.to_csv("d.csv", index=False, header=False)
    assert "has no header" in cli("train", "d.csv", "--target", "k0", *FAST).stderr
    assert "150 rows" in cli("train", "d.csv", "--no-header", "--target", "column5", *FAST).stdout
    assert len(cli("predict", "m.qmc", "d.csv", "--no-header").stdout.splitlines()) == 151


def test_the_report_survives_names_that_the_terminal_lacks(flowers):
    flowers.rename(columns={"a": "\u957f"}).to_csv("d.csv", index=False)
    arguments = ["train", "d.csv", "--target", "kind", *map(str, FAST)]
    done = run_script(f"""
        import sys
        sys.stdout.reconfigure(encoding="ascii", errors="strict")
        from qmc_qiskit.cli import app
        app({arguments})
    """)
    assert "Features used: \\u957f, b" in done.stdout


def test_ctrl_c_before_the_first_step_saves_nothing(monkeypatch):
    def interrupted(*_, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(QuantumClassifier, "fit", interrupted)
    assert cli("train", "iris", *FAST).exit_code == 130
    assert not list(Path().glob("*.qmc"))


def test_a_config_can_ask_for_plain_min_max():
    Path("c.toml").write_text("[data]\nname = 'iris'\n[model]\nfeature_range = 'minmax'")
    assert cli("train", "c.toml", *FAST).exit_code == 0
    assert QuantumClassifier.load("m.qmc").feature_range == "minmax"


def test_the_report_gives_the_qubits_that_matter():
    """No gate joins qubit 2 to the measured ones."""
    Path("c.toml").write_text(
        "[data]\nname = 'iris'\n[model]\nn_qubits = 4\nencoding = 'linear'\n"
        "entanglement = [[0, 1], [1, 3]]\nobservables = ['IIIZ', 'IIZI', 'ZIII']"
    )
    assert "reach an observable: 0, 1, 3\n" in cli("train", "c.toml", *FAST).stdout
