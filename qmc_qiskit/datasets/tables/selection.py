"""Choosing a table's features and labels, for training and for a trained model."""

import shlex
from collections.abc import Sequence

import pandas as pd

from qmc_qiskit.checks import Array
from qmc_qiskit.column_kinds import GAP, NUMBER
from qmc_qiskit.datasets.labels import merge_unicode_forms, refuse_lookalikes
from qmc_qiskit.datasets.tables.counters import counts_rows, index_columns
from qmc_qiskit.datasets.tables.features import Features, read_features
from qmc_qiskit.datasets.tables.header import numbers_are_names
from qmc_qiskit.datasets.tables.table import Table

_TOTALS = r"(?:(?:grand |sub)?totals?|sum|mean|average):?"
_REMOVE_OR_KEEP = (
    "Remove such rows or, if it is a class, say so with --distinct-labels (in a config, "
    "distinct_labels = true)."
)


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
        distinct_labels: Whether labels and categories that look alike differ, and labels that look
            like gaps or totals are classes.

    Returns:
        The features, as float64, `"boolean"` or `"category"` with their gaps, and the labels as
        text.

    Raises:
        ValueError: The header is missing, the labels are no classes, or a feature has
            faulty cells, is no number, true/false value or category, or counts the rows.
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
    read = read_features(table, features, None)
    counters = [
        name
        for name, values in read.values.select_dtypes(float).items()
        if name not in kept and counts_rows(name, values.dropna().to_numpy())
    ]
    faults += read.explanation()
    for name, categories in read.values.select_dtypes("category").items():
        try:
            read.values[name] = _spelled_once(table, categories, distinct_labels)
        except ValueError as error:
            faults.append(str(error))
    faults += [
        f"{table.path}: column {name!r} numbers the rows, so a model could learn their order and "
        f"score too well. If it is a measurement, use --keep-counter {shlex.quote(name)}."
        for name in counters
    ]
    if read.faults and (hint := table.header_hint or _stray_row_hint(table, read)):
        faults.append(hint)
    elif to_ignore := [name for name in features if name in counters + read.unusable]:
        faults.append(
            f"Leave {'them' if len(to_ignore) > 1 else 'it'} out with "
            f"{' '.join(f'--ignore {shlex.quote(name)}' for name in to_ignore)} (in a config, "
            f"ignore = {to_ignore})."
        )
    elif read.faults:
        faults.append("--ignore NAME leaves a column out of training.")
    if faults:
        raise ValueError("\n".join(faults))
    return read.values, y


def prediction_rows(
    table: Table, names: Sequence[str] | None, n_features: int, kinds: Sequence[str] | None = None
) -> pd.DataFrame:
    """Read a model's features, by name or, where either side has no names, by position.

    Args:
        table: The table.
        names: The model's feature names, if it has any.
        n_features: How many features it takes.
        kinds: The model's `column_kinds_`. By default every feature is a number.

    Returns:
        The features in the model's order, under its names if it has any.

    Raises:
        ValueError: The columns do not fit the model, or some cells do not fit their column.
    """
    kinds = kinds or ["number"] * n_features
    if names is not None and (table.header is not False or set(names) <= set(table.names)):
        return _sound_features(table, names, kinds)
    if table.header_resembles_data():
        raise ValueError(f"{table.path} seems to have no header. {table.describe_header()}")
    indices = index_columns(table) if len(table.names) > n_features else set()
    columns = [name for name in table.names if name not in indices]
    if len(columns) != n_features:
        why = "The model was trained without column names" if names is None else "It has no header"
        raise ValueError(
            f"{table.path} has {len(columns)} columns. {why}, so the file must hold exactly the "
            f"model's {n_features} features, in order. {table.header_hint}".strip()
        )
    return _sound_features(table, columns, kinds).set_axis(names or columns, axis="columns")


def _sound_features(table: Table, names: Sequence[str], kinds: Sequence[str]) -> pd.DataFrame:
    read = read_features(table, names, kinds)
    if read.faults:
        hint = table.header_hint or _stray_row_hint(table, read)
        raise ValueError("\n".join([*read.explanation(), hint]).strip())
    return read.values


def _spelled_once(table: Table, categories: pd.Series, distinct_labels: bool) -> pd.Series:
    """Merge or refuse a category's spellings, since each would be a feature of its own."""
    present = categories.dropna()
    texts = merge_unicode_forms(present.to_numpy(dtype=str))
    if not distinct_labels:
        where = f"{table.path}: column {categories.name!r}"
        refuse_lookalikes(texts, where, table.cells.index[present.index], "category")
    return pd.Series(texts, present.index).reindex(categories.index).astype("category")


def _stray_row_hint(table: Table, read: Features) -> str:
    """Give advice if several columns of numbers have their only text on the same line."""
    cells = table.columns(list(read.faults))
    words = ~cells.apply(lambda column: column.str.fullmatch(f"{NUMBER}|{GAP}", case=False))
    lone = words.loc[:, words.sum() == 1]
    lines = lone.index[lone.any(axis="columns")]
    if len(lines) == 1 and lone.shape[1] > 1 and len(cells) > 1:
        return f"If line {lines[0]} holds units, a note or a second header, remove it."
    return ""


def _refuse_missing_header(table: Table, target: str) -> None:
    """Numbers can be names, such as wavelengths, but not among their like or beside a label."""
    if not table.header_resembles_data():
        return
    is_label = target.lstrip("+-").isdigit() or (table.cells[[target]] == target).any(axis=None)
    if is_label or not numbers_are_names(table.cells):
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
        _refuse_gaps_as_a_class(table, cells)
        _refuse_totals_as_a_class(table, cells)
        refuse_lookalikes(y, where, cells.index)
    return y


def _refuse_totals_as_a_class(table: Table, labels: pd.Series) -> None:
    lone = labels.drop_duplicates(keep=False)
    totals = lone[lone.str.fullmatch(_TOTALS, case=False) & lone.index.isin(labels.index[-3:])]
    if len(totals):
        raise ValueError(f"{table.quote(totals)} looks like a row of totals. {_REMOVE_OR_KEEP}")


def _refuse_gaps_as_a_class(table: Table, labels: pd.Series) -> None:
    """NA can be North America, but not if it is rare or much rarer than the other classes."""
    is_gap = labels.str.fullmatch(GAP, case=False)
    if (labels == "+").any():
        is_gap &= labels != "-"
    usual = labels[~is_gap].value_counts().median()
    if is_gap.any() and (is_gap.mean() < 0.1 or 2 * is_gap.sum() <= usual):
        raise ValueError(
            f"{table.quote(labels[is_gap])} looks like a missing label. {_REMOVE_OR_KEEP}"
        )
