"""`qmc-qiskit predict`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from qmc_qiskit.cli import options
from qmc_qiskit.cli.options import given
from qmc_qiskit.cli.reporting import say

if TYPE_CHECKING:
    from qmc_qiskit.classifier import QuantumClassifier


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
    dry_run: options.DryRun = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
) -> None:
    """Label each row. Writes CSV to standard output."""
    from qmc_qiskit.classifier import QuantumClassifier
    from qmc_qiskit.datasets.tables import write_csv
    from qmc_qiskit.storage import check_writable

    clf: QuantumClassifier
    if data.is_dir():
        from qmc_qiskit.datasets.images import image_files, read_images
        from qmc_qiskit.interop import ImageClassifier

        clf = images = ImageClassifier.load(model)
        files = image_files(data)
        X = read_images(files, images.image_size_)
    else:
        clf, files = QuantumClassifier.load(model), []
        X = _features(
            clf, data, given(sep=sep, decimal=decimal, encoding=encoding, skip_rows=skip_rows)
        )
    clf.set_params(random_state=seed, **given(backend=backend, shots=shots, mitigation=mitigation))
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
    if files:
        frame.insert(0, "file", [path.relative_to(data).as_posix() for path in files])
    write_csv(frame, sys.stdout.buffer, float_format="%.6g")
    say(result)


def _features(clf: "QuantumClassifier", path: Path, dialect: dict[str, Any]) -> Any:
    from qmc_qiskit.datasets.tables import Table

    table = Table.read(path, **dialect)
    if hasattr(clf, "feature_names_in_"):
        return table.numbers(list(clf.feature_names_in_))
    columns = list(table.cells.columns)
    if len(columns) != clf.n_features_in_:
        raise ValueError(
            f"The model was trained without column names, so {path} must hold exactly its "
            f"{clf.n_features_in_} features, in order. It has {len(columns)} columns."
        )
    numbered = columns == [str(index) for index in range(len(columns))]
    if not numbered and all(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in columns):
        raise ValueError(f"{path} begins with a row of numbers. Add a header line above it.")
    return table.numbers(columns).to_numpy()
