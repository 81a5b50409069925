import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from support import cli, quick

from qmc_qiskit.audit import audit
from qmc_qiskit.config.loading import load_data
from qmc_qiskit.config.schema import DataConfig
from qmc_qiskit.studies import executing, figures, run_study
from qmc_qiskit.studies.grid import FigureConfig

pytestmark = pytest.mark.usefixtures("unrendered")

STUDY = """
seeds = 2
[data]
name = "iris"
[model]
backend = "native"
n_layers = 3
epochs = 5
[grid]
observables = ["pauli", "projector"]
"""


def study(text=STUDY, out="out", **options):
    Path("s.toml").write_text(text)
    return run_study("s.toml", out, **{"jobs": 1} | options)


def test_a_cell_equals_the_same_fit_by_hand():
    result = study()
    train, test = load_data(DataConfig(name="iris")).splits(0.25, 1)[0]
    clf = quick(observables="projector", n_layers=3, random_state=1).fit(train.X, train.y)
    assert result.table["test_f1"].iloc[-1] == f1_score(
        test.y, clf.predict(test.X), average="macro"
    )
    tables = ["table.csv", "summary.csv", "summary.md", "summary.tex"]
    assert [path.name for path in result.files] == [*tables, "test_f1.png"]


def test_only_unchanged_cells_are_reused():
    first = study()
    assert study().table.equals(first.table)
    assert study(STUDY.replace("seeds = 2", "seeds = 3")).n_reused == 4
    assert study(STUDY.replace("epochs = 5", "epochs = 5\ntemperature = 0.1")).n_reused == 4
    assert study(STUDY.replace("epochs = 5", "epochs = 6")).n_reused == 0


def test_a_users_table_is_identified_by_its_content(iris):
    table = pd.DataFrame(iris[0], columns=list("abcd")).assign(kind=iris[1])
    text = STUDY.replace('name = "iris"', 'path = "d.csv"\ntarget = "kind"')
    table.to_csv("d.csv", index=False)
    assert (study(text).n_reused, study(text).n_reused) == (0, 4)
    table.loc[70, "b"] += 0.1
    table.to_csv("d.csv", index=False)
    assert study(text).n_reused == 0


def test_an_interrupted_study_resumes(monkeypatch):
    compute, budget = executing._rows, iter(range(2))

    def dying(*arguments):
        if next(budget, None) is None:
            raise KeyboardInterrupt
        return compute(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(executing, "_rows", dying)
        study()
    resumed = study()
    assert resumed.n_reused == 2
    assert resumed.table.equals(study(out="whole").table)


def test_a_failed_cell_loses_no_other():
    Path("s.toml").write_text(STUDY + "n_qubits = [1, 4]")
    result = cli("study", "s.toml", "--jobs", 1)
    assert (result.exit_code, result.stderr.count("need at least 2 qubits")) == (1, 4)
    assert len(pd.read_csv("results/s/table.csv")) == 4


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (STUDY.replace("seeds = 2", "seeds = 500_000_000"), {}, "1,000,000,000 runs"),
        (STUDY + "n_layer = [1]", {}, "Did you mean 'n_layers'"),
        (STUDY + "epochs = ['x']", {}, "model.epochs cannot be"),
        (STUDY.replace("native", "ibm_fez"), {"scheduler": "127.0.0.1:1"}, "refuses IBM"),
        (STUDY + "device = ['fake_manila']", {}, "'train' does not use device"),
        ("task = 'plateau'" + STUDY, {}, "does not use epochs, observables"),
        (STUDY + "noise_scale = [1, 2]", {}, "needs a fake device"),
        (STUDY + "[curves]\nrepeats = 5", {}, "'train' does not use curves"),
        ("task = 'curves'\ndevice = { exact = true }" + STUDY, {}, "device needs a name"),
        (STUDY + "seed = [1, 2]", {}, "data.seed"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(ValueError, match=message):
        study(text, **options)


def test_curves_have_the_counts_asked_for_and_their_intervals():
    text = "task = 'curves'" + STUDY + "[curves]\ntotal_shots = [4, 40]"
    table = study(text).table
    assert table["total_shots"].tolist() == [4, 40] * 4
    assert (table["agreement_low"] < table["agreement_high"]).all()
    assert study(text.replace("40]", "41]")).n_reused == 0


@pytest.mark.parametrize("owner", ["device", "backend"])
def test_noise_scale_is_an_axis_for_the_cells_fake_device(owner):
    def text(device):
        on_device = f"task = 'curves'\ndevice = {device}{STUDY}"
        exact = STUDY.replace('"native"', device)
        chosen = on_device if owner == "device" else exact.replace("epochs = 5", "epochs = 1")
        return chosen.replace("seeds = 2", "").replace('"pauli", "projector"', '"pauli"')

    swept = study(text("{ name = 'fake_manila', exact = true }") + "noise_scale = [1, 4]").table
    by_hand = study(text("{ name = 'fake_manila', exact = true, noise_scale = 4.0 }"))
    assert by_hand.n_reused == 1
    column = "agreement" if owner == "device" else "test_loss"
    mean = swept.groupby("noise_scale")[column].mean()
    assert mean[1] != mean[4] == by_hand.table[column].mean()


@pytest.mark.parametrize(("n_seeds", "half"), [(2, 0.2), (40, 0.1)])
def test_a_figure_counts_the_seeds_spread_and_each_one_s_own_interval(n_seeds, half):
    y = pd.Series([0.3, 0.7] * (n_seeds // 2))
    table = pd.DataFrame({"x": 1, "y": y, "y_low": y - 0.1, "y_high": y + 0.1})
    (ax,) = figures._figure(table, FigureConfig(name="f", x="x", y=["y"]), "").axes
    assert ax.collections[0].get_paths()[0].vertices[:, 1] == pytest.approx(
        [0.5 - half, 0.5 + half]
    )


def test_a_faulty_figure_is_reported_beside_the_table():
    result = study(STUDY + "[[figures]]\nname = 'f'\nx = 'seed'\ny = ['testf1']")
    assert len(result.table) == 4
    assert "Did you mean 'test_f1'" in result.failures[0][1]


def test_lines_keep_their_style_in_a_panel_that_lacks_one():
    table = pd.DataFrame({"line": list("abb"), "panel": list("ppq"), "x": 1, "y": 0.5})
    spec = FigureConfig(name="f", x="x", y=["y"], lines="line", panels=["panel"])
    both, one = figures._figure(table, spec, "").axes
    assert one.lines[0].get_color() == both.lines[1].get_color() != both.lines[0].get_color()


def test_a_cluster_gives_the_local_study_and_audit_though_a_worker_dies():
    from distributed import LocalCluster

    text = STUDY.replace("seeds = 2", "seeds = 8").replace("epochs = 5", "epochs = 100")
    rows = [[x] for x in range(8)], list("aaaabbbb")
    audited = partial(audit, quick(), *rows, folds=2, repeats=1, device="fake_manila")
    where = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as cluster:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        flags = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        mortal = subprocess.Popen(command + flags, stderr=subprocess.DEVNULL)
        done_at_kill = []

        def kill_one():
            deadline = time.monotonic() + 120
            while not list(Path("out/cells").glob("[0-9a-f]*")) and time.monotonic() < deadline:
                time.sleep(0.005)
            mortal.kill()
            done_at_kill.append(len(list(Path("out/cells").iterdir())))

        try:
            cluster.wait_for_workers(2, timeout=120)
            (killer := threading.Thread(target=kill_one)).start()
            remote = study(text, scheduler=cluster.scheduler_address)
            killer.join()
            report = audited(scheduler=cluster.scheduler_address)
        finally:
            mortal.kill()
            mortal.wait()
    assert 0 < done_at_kill[0] < 16
    assert not remote.failures
    assert remote.table.equals(study(text, out="local").table)
    assert not report.left_out and report.verdict == audited(jobs=1).verdict


def test_curves_under_a_devices_noise_have_its_qpu_seconds():
    text = f"task = 'curves'\ndevice = 'fake_manila'\ncurves = {{ total_shots = [6, 600] }}{STUDY}"
    table = study(text).table.groupby(["noise", "total_shots"])["qpu_seconds"].mean()
    assert table["ideal"].isna().all()
    assert 3 == table["device noise"][6] < table["device noise"][600]
