"""`qmc-qiskit predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qmc_qiskit.cli import options
from qmc_qiskit.cli.options import given
from qmc_qiskit.cli.reporting import say


def predict(
    model: Annotated[Path, Argument(help="A saved model.")],
    data: Annotated[Path, Argument(help="A table with the model's columns, or an image folder.")],
    confidence: Annotated[
        float | None, Option(help="Stop each row once shot noise is this unlikely to change it.")
    ] = None,
    save: Annotated[Path | None, Option(help="Also save the result with its raw counts.")] = None,
    seed: Annotated[int | None, Option(help="Replay simulated shots.")] = None,
    backend: options.Backend = None,
    shots: options.Shots = None,
    mitigation: options.Mitigation = None,
    repeat: options.Repeat = None,
    dry_run: options.DryRun = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    header: options.Header = None,
) -> None:
    """Label each row. Writes CSV to standard output."""
    from qmc_qiskit.classifier import QuantumClassifier
    from qmc_qiskit.datasets.tables import prediction_rows, read_table, write_aligned, write_csv
    from qmc_qiskit.storage import check_writable

    clf: QuantumClassifier
    if data.is_dir():
        from qmc_qiskit.datasets.images import image_files, read_images
        from qmc_qiskit.interop import ImageClassifier

        clf = images = ImageClassifier.load(model)
        table, files = None, image_files(data)
        X = read_images(files, images.image_size_)
    else:
        clf = QuantumClassifier.load(model)
        dialect = given(sep=sep, decimal=decimal, encoding=encoding, skip_rows=skip_rows)
        table = read_table(data, header=header, **dialect)
        if hasattr(clf, "feature_names_in_"):
            X = prediction_rows(table, list(clf.feature_names_in_), clf.n_features_in_)
        else:
            X = prediction_rows(table, None, clf.n_features_in_).to_numpy()
    clf.set_params(random_state=seed, **given(backend=backend, shots=shots, mitigation=mitigation))
    clf.set_params(backend=options.with_repeat(clf.backend, repeat))
    if dry_run:
        print(clf.estimate(X, confidence=confidence))
        return
    if save is not None:
        check_writable(save)
        if save.exists():
            raise ValueError(f"{save} exists. Results may have been paid for, so it is kept.")
    result = clf.measure(X, confidence=confidence, counts=save is not None)
    if save is not None:
        result.save(save)
    frame = result.to_frame().astype({"prediction": str})
    if table is None:
        frame.insert(0, "file", [path.relative_to(data).as_posix() for path in files])
        write_csv(frame, sys.stdout.buffer, float_format="%.6g")
    else:
        write_aligned(frame, table, sys.stdout.buffer, float_format="%.6g")
    say(result)
