"""Choosing a table's features and labels, for training and for a trained model."""

from collections.abc import Sequence

import pandas as pd

from qmc_qiskit.checks import Array
from qmc_qiskit.datasets.labels import merge_unicode_forms, refuse_lookalikes
from qmc_qiskit.datasets.tables.counters import counts_rows, index_columns
from qmc_qiskit.datasets.tables.numbers import read_numbers
from qmc_qiskit.datasets.tables.table import Table


def training_rows(
    table: Table,
    target: str | None,
    *,
    ignore: Sequence[str] = (),
    keep_counter: Sequence[str] = (),
    distinct_labels: bool = False,
) -> tuple[pd.DataFrame, Array]:
    """Read the labels, and every other column but an unnamed index as a feature.

    Args:
        table: The table.
        target: The column of labels.
        ignore: Columns that are no features.
        keep_counter: Columns that are features although they look like row counters.
        distinct_labels: Whether labels that look alike are different classes.

    Returns:
        The features as numbers, and the labels as text.

    Raises:
        ValueError: The header is missing, the labels are no classes, or a feature is not numeric
            or counts the rows.
    """
    if target is None:
        raise ValueError(
            f"Name the column of labels in {table.path} with --target. {table.describe_header()}"
        )
    [target] = table.find([target])
    _refuse_missing_header(table, target)
    kept = table.find(keep_counter)
    left_out = {target, *table.find(ignore)} | (index_columns(table) - set(kept))
    features = [name for name in table.names if name not in left_out]
    if not features:
        raise ValueError(f"{table.path} has no feature columns beside {target!r}.")

    faults = []
    try:
        y = _labels(table, target, distinct_labels)
    except ValueError as error:
        faults.append(str(error))
    try:
        X = read_numbers(table, features, advice="--ignore NAME leaves a column out of training.")
        faults += [
            f"{table.path}: column {name!r} numbers the rows, so a model could learn their order "
            f"and score too well. Leave it out with --ignore {name!r} or, if it is a measurement, "
            f"use --keep-counter {name!r}. A config's [data] takes lists, ignore and keep_counter."
            for name in features
            if name not in kept and counts_rows(name, X[name].to_numpy())
        ]
    except ValueError as error:
        faults.append(str(error))
    if faults:
        raise ValueError("\n".join(faults))
    return X, y


def prediction_rows(table: Table, names: Sequence[str] | None, n_features: int) -> pd.DataFrame:
    """Read a model's features, by name or, where either side has no names, by position.

    Args:
        table: The table.
        names: The model's feature names, if it has any.
        n_features: How many features it takes.

    Returns:
        The features in the model's order, under its names if it has any.

    Raises:
        ValueError: The columns do not fit the model, or are not numeric.
    """
    if names is not None and (table.header is not False or set(names) <= set(table.names)):
        return read_numbers(table, names)
    if table.header_resembles_data():
        raise ValueError(f"{table.path} begins with a row of numbers. {table.describe_header()}")
    indices = index_columns(table) if len(table.names) > n_features else set()
    columns = [name for name in table.names if name not in indices]
    if len(columns) != n_features:
        why = "The model was trained without column names" if names is None else "It has no header"
        raise ValueError(
            f"{table.path} has {len(columns)} columns. {why}, so the file must hold exactly the "
            f"model's {n_features} features, in order. {table.header_hint}".strip()
        )
    return read_numbers(table, columns).set_axis(names or columns, axis="columns")


def _refuse_missing_header(table: Table, target: str) -> None:
    """Numbers can be names, such as wavelengths, but not beside a label."""
    is_label = target.lstrip("+-").isdigit() or (table.cells[[target]] == target).any(axis=None)
    if is_label and table.header_resembles_data():
        number = table.names.index(target) + 1 if table.names.count(target) == 1 else "N"
        raise ValueError(
            f"{table.path} has no header: its first row, {table.names}, looks like data. Read it "
            f"with --no-header --target column{number} (in a config, header = false). If "
            "that row does hold the names, say so with --header."
        )


def _labels(table: Table, target: str, distinct_labels: bool) -> Array:
    cells, where = table.columns([target])[target], f"{table.path}: column {target!r}"
    if (cells == "").any():
        raise ValueError(f"{table.quote(cells[cells == ''])} is empty. Every row needs a label.")
    y = merge_unicode_forms(cells.to_numpy(dtype=str))
    n_classes = len(set(y))
    if n_classes < 2:
        raise ValueError(f"{where} holds one class only, {str(y[0])!r}.")
    if len(y) > 20 and n_classes > len(y) / 2:
        raise ValueError(
            f"{where} has {n_classes} different values in {len(y)} rows. The target must hold "
            "classes, not measurements or identifiers."
        )
    if not distinct_labels:
        refuse_lookalikes(y, where, cells.index)
    return y
