"""Charts of data, training and results."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy import stats
from sklearn import metrics

from qmc_qiskit.classifier import rows
from qmc_qiskit.encoding.columns import UNSEEN
from qmc_qiskit.model.predicting import exact_winners
from qmc_qiskit.plots import grouping

if TYPE_CHECKING:
    from qmc_qiskit.classifier import QuantumClassifier
    from qmc_qiskit.diagnostics import Collapse

# Okabe and Ito's colours, which stay distinct for colour-blind readers. Markers back them up.
COLOURS = ("#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73", "#CC79A7", "#000000", "#999999")
MARKERS = "osD^vPX*"
MODEL_TYPES = ("PauliCE", "PauliF", "ProjCE", "ProjF", "PauliNonCommuting", "PauliNonCommutingF")
_SAME_AS = {"pauli": "PauliCE", "projector": "ProjCE", "noncommuting": "PauliNonCommuting"}
_CONTRASTING = (0, 2, 4, 5, 3, 1, 6, 7)
_LABELS = {
    "n_layers": "Layers",
    "n_qubits": "Qubits",
    "train_f1": "Training macro F1",
    "test_f1": "Test macro F1",
    "macro_f1": "Macro F1",
    "total_shots": "Total shots",
    "train_loss": "Training loss",
    "exact_test_accuracy": "Test accuracy, scored exactly",
    "imbalance": "Minority / majority class size",
    "loss_variance": "Variance of the loss",
    "agreement": "Agreement with the exact label",
    "value_error": "RMS error of the values",
    "qpu_seconds": "QPU seconds",
}


def literal(text: object) -> str:
    """A user's label as text: Matplotlib would read a pair of dollar signs as a formula.

    Args:
        text: Any label.

    Returns:
        The text with its dollar signs escaped.
    """
    return str(text).replace("$", r"\$")


def axis_label(column: str) -> str:
    """Name an axis.

    Args:
        column: The name of a table's column.

    Returns:
        The text for its axis.
    """
    return literal(_LABELS.get(column, column.replace("_", " ").capitalize()))


def bands(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    lines: str | None = None,
    ax: Axes | None = None,
    legend: bool = True,
    settings: Sequence[str] | None = None,
) -> Axes:
    """The mean of `y` against `x`, with a 95% band.

    Rows that differ in a setting are never averaged: each value of it gets lines of its own.

    The band is Student's interval of the mean over repeated rows, within their range. If the
    table has the columns `<y>_low` and `<y>_high`, the band spans all those rows' intervals.

    Args:
        table: The data.
        x: The column along the horizontal axis.
        y: The column to average.
        lines: A column whose values each get a line.
        ax: Where to draw. By default a new figure is made.
        legend: Whether to show a legend.
        settings: The columns that are settings. By default they are all but `seed`, `fold`,
            `repeat` and those of measured numbers.

    Returns:
        The axes that were drawn on.
    """
    ax, table = _axes(ax), table.reset_index(drop=True)
    settings = grouping.setting_columns(table, x, y) if settings is None else settings
    table, lines = grouping.with_lines(table, lines, grouping.varying(table, [x, lines], settings))
    if not pd.api.types.is_numeric_dtype(table[x]):
        table = grouping.with_none_named(table, [x])
    # A categorical column keeps its lines' styles in a panel that lacks some of them.
    names = table[lines].dtype.categories if lines and table[lines].dtype == "category" else None
    groups = [(None, table)]
    if lines:
        groups = [
            (n, table[table[lines] == n])
            for n in (table[lines].unique() if names is None else names)
        ]
    styles = _styles([name for name, _ in groups])
    numeric = pd.api.types.is_numeric_dtype(table[x])
    places = {name: place for place, name in enumerate(table[x].unique())}
    for index, (name, part) in enumerate(groups):
        if part.empty:
            continue
        at = part.groupby(x, sort=numeric)
        mean = at[y].mean()
        if f"{y}_low" in table:
            low, high = (
                np.fmin(at[f"{y}_low"].min(), at[y].min()),
                np.fmax(at[f"{y}_high"].max(), at[y].max()),
            )
        else:
            half = (stats.t.ppf(0.975, at[y].count() - 1) * at[y].sem()).fillna(0)
            low, high = np.maximum(mean - half, at[y].min()), np.minimum(mean + half, at[y].max())
        style = styles[index]
        if numeric:
            ax.plot(mean.index, mean, label=literal(name), markersize=4, **style)
            ax.fill_between(mean.index, low, high, color=style["color"], alpha=0.18, linewidth=0)
        else:
            where = mean.index.map(places) + 0.5 * (index - (len(groups) - 1) / 2) / len(groups)
            spread = np.abs([mean - low, high - mean])
            ax.errorbar(where, mean, spread, linestyle="", capsize=3, label=literal(name), **style)
            ax.set_xticks(range(len(places)), map(literal, places))
            ax.set_xlim(-0.5, len(places) - 0.5)
    if pd.api.types.is_integer_dtype(table[x]):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=axis_label(x), ylabel=axis_label(y))
    ax.grid(alpha=0.25)
    if lines and legend:
        ax.legend(title=axis_label(lines), frameon=False)
    return ax


def training_curves(clf: "QuantumClassifier", metric: str = "loss", ax: Axes | None = None) -> Axes:
    """`"loss"` or `"macro_f1"` by epoch, on the training rows and any validation rows.

    Args:
        clf: A fitted classifier.
        metric: The column of `history_` to draw.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    ax, history = _axes(ax), clf.history_
    ax.plot(history["epoch"], history[metric], color=COLOURS[0], label="training")
    if (held_out := f"validation_{metric}") in history:
        ax.plot(history["epoch"], history[held_out], "--", color=COLOURS[2], label="validation")
        ax.legend(frameon=False)
    ax.set(xlabel="Epoch", ylabel=axis_label(metric))
    ax.grid(alpha=0.25)
    return ax


def decision_regions(
    clf: "QuantumClassifier",
    X: ArrayLike,
    y: ArrayLike,
    features: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
    resolution: int = 120,
) -> Axes:
    """The predicted class over two features, with the others at their median.

    The regions are computed exactly on `"native"`, whatever the classifier's backend. Other
    categories and flags are at their most frequent value in training. A row with a gap or an
    unseen category in one of the two features is not drawn.

    Args:
        clf: A fitted classifier.
        X: Features, shape (N, m).
        y: Labels, shape (N,).
        features: The indices of the two features.
        ax: Where to draw. By default a new figure is made.
        resolution: The grid's points along each axis.

    Returns:
        The axes that were drawn on.
    """
    model, chosen = clf.fitted_model_, list(features)
    columns, codes = model.columns, rows.codes(clf, model, X)
    is_number = np.array(columns.kinds) == "number"
    codes = np.where(~is_number & (codes == UNSEEN), np.nan, codes)
    drawn = ~np.isnan(codes[:, chosen]).any(axis=1)
    if not drawn.any():
        raise ValueError(f"No row has a value in both of the features {chosen}.")
    ax, shown = _axes(ax), codes[drawn][:, chosen]
    margin = np.where(is_number[chosen], 0.03 * np.ptp(shown, axis=0), 0.49)
    ends = shown.min(axis=0) - margin, shown.max(axis=0) + margin
    grid = np.meshgrid(*np.linspace(*ends, resolution).T)
    typical = np.where(is_number, pd.DataFrame(codes).median(), np.nan)  # The model fills the rest.
    points = np.tile(typical, (resolution**2, 1))
    points[:, chosen] = np.reshape(grid, (2, -1)).T
    points[:, ~is_number] = points[:, ~is_number].round()
    regions = exact_winners(model, model.encode(columns.features(points)))
    styles = _styles([None] * len(clf.classes_))
    colours = ListedColormap([style["color"] for style in styles])
    limits: dict[str, Any] = {"vmin": -0.5, "vmax": len(styles) - 0.5}
    ax.pcolormesh(*grid, regions.reshape(grid[0].shape), cmap=colours, alpha=0.2, **limits)
    scatter(shown, np.asarray(y)[drawn], ax, classes=clf.classes_)
    for axis, column in zip((ax.xaxis, ax.yaxis), chosen, strict=True):
        if not is_number[column]:
            ticks = columns.categories[column] or ("false", "true")
            axis.set_ticks(range(len(ticks)), [literal(tick) for tick in ticks])
    titles = pd.DataFrame(X).columns[chosen]
    names = [n if isinstance(n, str) else f"Feature {n}" for n in titles]
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    return ax


def scatter(points: ArrayLike, y: ArrayLike, ax: Axes | None = None, classes: Any = None) -> Axes:
    """Points of shape (N, 2), with one colour and marker per class.

    Args:
        points: Shape (N, 2).
        y: Labels, shape (N,).
        ax: Where to draw. By default a new figure is made.
        classes: The labels to draw, in order. By default all in `y` are drawn.

    Returns:
        The axes that were drawn on.
    """
    ax, points, y = _axes(ax), np.asarray(points), np.asarray(y)
    classes = np.unique(y) if classes is None else classes
    for label, style in zip(classes, _styles([None] * len(classes)), strict=True):
        style |= {"linewidths": 0, "s": 16 if len(y) < 1000 else 5}
        ax.scatter(points[y == label, 0], points[y == label, 1], label=literal(label), **style)
    ax.legend(markerscale=1.5, framealpha=0.8)
    return ax


def confusion_matrix(y: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Counts by true and predicted label.

    Args:
        y: The true labels.
        predicted: The predicted labels.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    labels = np.union1d(np.asarray(y), np.asarray(predicted))
    ax = _heat_map(metrics.confusion_matrix(y, predicted, labels=labels), labels, "d", ax)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


def centroid_overlaps(collapse: "Collapse", ax: Axes | None = None) -> Axes:
    """The fidelities between the class centroids.

    Args:
        collapse: The result of `neural_collapse`.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    ax = _heat_map(collapse.gram, collapse.classes, ".2f", ax)
    ax.set_title(f"Intra {collapse.intra:.2f}, Inter {collapse.inter:.2f}")
    return ax


def shot_curves(curves: pd.DataFrame, metric: str = "agreement", ax: Axes | None = None) -> Axes:
    """A column of `shot_curves` against the total shots per row.

    Each model gets a line, and so does each backend, noise scale, mitigation or other setting.

    Args:
        curves: The table from `shots.shot_curves`.
        metric: The column to draw.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    curves = curves.drop(columns="shots", errors="ignore").reset_index(drop=True)
    apart = grouping.varying(curves, [], grouping.setting_columns(curves, "total_shots", metric))
    curves, lines = grouping.with_lines(
        curves, None, apart or curves.columns.intersection(["model"])
    )
    ax = bands(curves, "total_shots", metric, lines=lines, ax=ax, legend=bool(apart), settings=())
    ax.set_xscale("log")
    ax.set_xlabel("Shots per row, over all bases")
    if metric == "agreement" and "reference" in curves:
        ax.set_ylabel("Agreement with the run's own label")
    return ax


def _heat_map(table: Any, labels: Any, number: str, ax: Axes | None) -> Axes:
    ax, names = _axes(ax), [literal(label) for label in labels]
    ax.imshow(table, cmap="Blues", vmin=0)
    for (row, column), value in np.ndenumerate(table):
        colour = "white" if value > table.max() / 2 else "black"
        ax.text(column, row, format(value, number), ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=45 * (sum(map(len, names)) > 30))
    ax.set_yticks(range(len(names)), names)
    return ax


def _styles(names: list[Any]) -> list[dict[str, Any]]:
    """The paper's model types always get the same colour and marker. Numbers get a ramp."""
    types = [_SAME_AS.get(str(name), name) for name in names]
    taken = {name: MODEL_TYPES.index(name) for name in types if name in MODEL_TYPES}
    if len(names) > len(COLOURS) or all(isinstance(n, int | float | np.number) for n in names):
        ramp = colormaps["viridis"](np.linspace(0, 0.9, len(names)))
        return [{"color": c, "marker": m} for c, m in zip(ramp, itertools.cycle(MARKERS))]
    spare = (index for index in _CONTRASTING if index not in taken.values())
    indices = [taken[name] if name in taken else next(spare) for name in types]
    return [{"color": COLOURS[index], "marker": MARKERS[index]} for index in indices]


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(5, 3.5), layout="constrained")[1]
