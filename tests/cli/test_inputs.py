import io
from pathlib import Path

import pandas as pd
import pytest
from support import cli, quick

X = pd.DataFrame({"a": [0.5, 0.7, 3.5, 4], "b": [1, 1.2, -2.5, -2]})
Y = ["007", "007", "\u00e9", "\u00e9"]
LOW, HIGH = "0.5,1", "4,-2"


@pytest.fixture(autouse=True)
def model(isolated):
    quick(epochs=60).fit(X, Y).save("m.qmc", target="kind")


def predict(lines, *options):
    Path("d.csv").write_text("\n".join(lines), "utf-8")
    return cli("predict", "m.qmc", "d.csv", *options)


def cells(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_38_of_40_labelled_rows():
    rows = [f"{LOW},007"] * 20 + [f"{HIGH},e\u0301"] * 18 + [f"{HIGH},007", f"{LOW},7", f"{LOW},"]
    result = predict(["a,b,kind", *rows])
    assert "Scored 40 of 41 rows" in result.stderr
    assert "accuracy 0.950 [0.83, 0.99]" in result.stderr
    assert "count as wrong: '7', in 1 of the rows" in result.stderr
    assert len(cells(result)) == 41


def test_train_stores_the_label_column():
    X.assign(sort=Y).to_csv("d.csv", index=False)
    cli("train", "d.csv", "--target", "sort", "--out", "m.qmc", "--backend", "native")
    assert "Scored 4 of 4" in cli("predict", "m.qmc", "d.csv").stderr
    assert "core" not in predict(["a,b", LOW]).stderr


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["a,b,kind", f"{LOW},"], (), "label column is empty"),
        (["a,b,kind", f"{LOW},other"], (), "holds 'other'"),
        (["a,b,kind,kind", f"{LOW},007,007"], (), "2 columns named 'kind'"),
        (["a,b", LOW], ("--target", "typo"), "no column 'typo'"),
    ],
)
def test_a_bad_label_column_costs_only_the_score(lines, options, message):
    result = predict(lines, *options)
    assert (result.exit_code, cells(result)["prediction"].tolist()) == (0, ["007"])
    assert message in result.stderr


def test_labels_and_kept_columns_are_no_features_by_position():
    quick(epochs=60).fit(X.to_numpy(), Y).save("m.qmc", target="column1")
    result = predict(["id,y,p,q", f"01,007,{LOW}"], "--target", "y", "--keep", "id")
    assert "accuracy 1.000" in result.stderr
    assert "accuracy 1.000" in predict([f"007,{LOW}"], "--no-header").stderr
    assert "core" not in predict([LOW], "--no-header").stderr


def test_kept_columns_stay_text_also_when_collected_later():
    lines = ["prediction,id,a,b,kind", f"=1+1,0012,{LOW},007", ",,,,", f"NA,1e3,{HIGH},007"]
    options = ("--keep", "prediction", "--keep", "id", "--keep", "id", "--backend", "native")
    now = predict(lines, *options)
    assert list(cells(now).iloc[:, :3].to_dict("list").items()) == [
        ("input_prediction", ["'=1+1", "", "NA"]),
        ("id", ["0012", "", "1e3"]),
        ("prediction", ["007", "", "\u00e9"]),
    ]
    later = cli("jobs", "--collect", predict(lines, *options, "--no-wait").stdout.strip())
    assert later.stdout == now.stdout
    assert "accuracy 0.500" in later.stderr
    assert "no column 'typo'" in predict(lines, "--keep", "typo").stderr
