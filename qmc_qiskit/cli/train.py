"""`qmc-qiskit train`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from qmc_qiskit.cli import options
from qmc_qiskit.cli.options import given
from qmc_qiskit.cli.reporting import say

if TYPE_CHECKING:
    from qmc_qiskit.classifier import QuantumClassifier
    from qmc_qiskit.config.data import Data
    from qmc_qiskit.config.schema import TrainConfig


def train(
    source: Annotated[
        Path, Argument(help="A TOML config, a table, an image folder, or iris, wine or digits.")
    ],
    out: Annotated[Path | None, Option(help="The model file to write.")] = None,
    target: Annotated[str | None, Option(help="The column of labels.")] = None,
    ignore: Annotated[list[str] | None, Option(help="A column that is no feature.")] = None,
    keep_counter: Annotated[
        list[str] | None, Option(help="A column that looks like a row counter, but is a feature.")
    ] = None,
    distinct_labels: Annotated[
        bool | None,
        Option("--distinct-labels", help="Labels that look alike, such as a and A, differ."),
    ] = None,
    observables: Annotated[
        str | None, Option(help="pauli, projector, noncommuting or trained.")
    ] = None,
    epochs: Annotated[int | None, Option(help="Passes over the rows.")] = None,
    test_size: Annotated[float | None, Option(help="The share held out; 0.25.")] = None,
    seed: Annotated[int | None, Option(help="For the split, weights and shots; 0.")] = None,
    checkpoint: Annotated[str | None, Option(help="A file to resume a killed fit from.")] = None,
    plots: Annotated[Path | None, Option(help="A folder for the plots.")] = None,
    backend: options.Backend = None,
    shots: options.Shots = None,
    mitigation: options.Mitigation = None,
    copies: options.Copies = None,
    layout: options.Layout = None,
    repeat: options.Repeat = None,
    dry_run: options.DryRun = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    thousands: options.Thousands = None,
    sheet: options.SheetName = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    header: options.Header = None,
) -> None:
    """Train a classifier, save it, and report how it does on held-out rows."""
    from qmc_qiskit.config.data import load_data
    from qmc_qiskit.config.schema import classifier_parameters

    table = given(sep=sep, decimal=decimal, encoding=encoding, skip_rows=skip_rows, header=header)
    table |= given(thousands=thousands, sheet=sheet)
    columns = given(target=target, ignore=ignore, keep_counter=keep_counter)
    where = given(backend=backend, shots=shots, mitigation=mitigation, checkpoint=checkpoint)
    config = _config(
        source,
        table | columns | given(distinct_labels=distinct_labels, test_size=test_size),
        where | given(observables=observables, epochs=epochs, random_state=seed),
    )
    data = load_data(config.data)
    clf = data.classifier(
        {"random_state": 0, "verbose": True} | classifier_parameters(config.model)
    )
    placed = options.with_placing(clf.backend, copies, layout)
    clf.set_params(backend=options.with_repeat(placed, repeat))
    data.check_for(clf)
    rows, held_out = data.split(config.data.test_size, clf.random_state)
    if dry_run:
        print(clf.estimate(*rows, then_predict=len(held_out.y)))
        return
    out = _checked_output(out)
    if plots is not None:
        plots.mkdir(parents=True, exist_ok=True)
    try:
        clf.fit(*rows)
    except KeyboardInterrupt:
        if getattr(clf, "interrupted_", False):
            clf.save(spare := out.with_suffix(".interrupted.qmc"))
            say(f"Saved the weights reached as {spare}.")
        raise typer.Exit(130) from None
    clf.save(out)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The report holds the user's names and labels, which the terminal may not have.
        sys.stdout.reconfigure(errors="backslashreplace")
    _describe(clf, out, len(rows.y))
    predicted = _report(clf, rows, held_out) if len(held_out.y) else None
    if plots is not None:
        _write_plots(plots, clf, rows, held_out, predicted)


def _config(source: Path, data: dict[str, Any], model: dict[str, Any]) -> "TrainConfig":
    """Options on the command line override the file."""
    from qmc_qiskit.config.data import NAMED_DATA
    from qmc_qiskit.config.schema import TrainConfig, read_toml, validated

    if source.suffix.lower() == ".toml":
        config = validated(TrainConfig, read_toml(source), source)
        data = config.data.beside(source).model_dump(exclude_none=True) | data
        model = config.model.model_dump(exclude_none=True) | model
    else:
        data["name" if str(source) in NAMED_DATA and not source.exists() else "path"] = str(source)
    return validated(TrainConfig, {"data": data, "model": model}, "Options")


def _checked_output(out: Path | None) -> Path:
    from qmc_qiskit.storage import check_writable, kind_of

    if out is None:
        raise ValueError("Say where to save the model, with --out MODEL.qmc.")
    check_writable(out)
    kind = kind_of(out) or ("model" if out.suffix == ".qmc" else "other")
    if out.exists() and out.stat().st_size and not kind.endswith("model"):
        raise ValueError(f"{out} exists and is no model file, so it is not overwritten.")
    return out


def _describe(clf: "QuantumClassifier", out: Path, n_rows: int) -> None:
    print(
        f"Saved {out}: {n_rows} rows, {clf.n_features_in_} features, {len(clf.classes_)} "
        f"classes, {clf.n_qubits_} qubits, {clf.encoding_} encoding."
    )
    if hasattr(clf, "feature_names_in_"):
        print(f"Features used: {', '.join(clf.feature_names_in_)}")
    print(f"Qubits that reach an observable: {', '.join(map(str, clf.active_qubits_))}")


def _report(clf: "QuantumClassifier", rows: "Data", held_out: "Data") -> Any:
    import pandas as pd
    from sklearn import metrics

    from qmc_qiskit.config.data import baseline_f1

    result = clf.measure(held_out.X)
    f1 = metrics.f1_score(held_out.y, result.labels, average="macro")
    accuracy = metrics.accuracy_score(held_out.y, result.labels)
    counts = metrics.confusion_matrix(held_out.y, result.labels, labels=clf.classes_)
    print(f"Held out: {len(held_out.y)} rows, on {result.backend}")
    print(f"  macro F1 {f1:.3f}, accuracy {accuracy:.3f}")
    print(f"  classical baseline (SVC): macro F1 {baseline_f1(rows, held_out):.3f}")
    print("Confusion matrix (true in rows, predicted in columns):")
    print(pd.DataFrame(counts, clf.classes_, clf.classes_).to_string())
    return result.labels


def _write_plots(
    folder: Path, clf: "QuantumClassifier", rows: "Data", held_out: "Data", predicted: Any
) -> None:
    from matplotlib.figure import Figure

    from qmc_qiskit import plots

    drawings = {"training": lambda ax: plots.training_curves(clf, ax=ax)}
    if predicted is not None:
        drawings["confusion"] = lambda ax: plots.confusion_matrix(held_out.y, predicted, ax)
    if clf.n_features_in_ == 2:
        drawings["regions"] = lambda ax: plots.decision_regions(clf, *rows, ax=ax)
    for name, draw in drawings.items():
        figure = Figure((5.5, 4.2), layout="constrained")
        draw(figure.subplots())
        figure.savefig(folder / f"{name}.png", dpi=130)
    say(f"Wrote {len(drawings)} plots to {folder}.")
