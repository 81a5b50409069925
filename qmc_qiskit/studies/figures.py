"""A study's figures, with error bands over its seeds."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from qmc_qiskit import checks, plots, storage
from qmc_qiskit.plots import grouping
from qmc_qiskit.studies.grid import FigureConfig, StudyConfig

MAX_COLUMNS = 3
MAX_TICKS = 6
MAX_PANELS = 48


def draw(table: pd.DataFrame, study: StudyConfig, folder: Path) -> Iterator[Path]:
    """Write the config's figures or, if it has none, test F1 against the last axis."""
    specs, axes = study.figures, list(study.grid)
    if not specs and axes and "test_f1" in table:
        others: Any = {"lines": axes[0], "panels": axes[1:-1]} if len(axes) > 1 else {}
        specs = [FigureConfig(name="test_f1", x=axes[-1], y=["test_f1"], **others)]
    for spec in specs:
        for column in filter(None, [spec.x, *spec.y, spec.lines, *spec.panels]):
            checks.choice(f"A column of the figure {spec.name!r}", column, table.columns)
        apart = _apart(table, spec, axes)
        path = folder / f"{Path(spec.name).name}.png"
        with storage.replacing(path) as partial:
            _figure(table, apart, study.title).savefig(partial, dpi=130)
        yield path


def _apart(table: pd.DataFrame, spec: FigureConfig, axes: list[str]) -> FigureConfig:
    """Give lines or panels to each setting that varies and that a figure does not name."""
    within_cells = ["noise", "total_shots"] if "noise" in table else []
    within_cells += ["qpu_seconds"] if "value_error" in table else []
    settings = [name for name in (*axes, *within_cells, "locality") if name in table]
    # Where x is measured, as the shots of a fit are, a setting may vary along it.
    named = [spec.lines, *spec.panels, None if spec.x in settings else spec.x]
    more = grouping.varying(table, named, [name for name in settings if name != spec.x])
    lines = spec.lines or next(iter(more), None)
    panels = [*spec.panels, *(name for name in more if name != lines)]
    n_panels = len(spec.y) * (len(table[panels].drop_duplicates()) if panels else 1)
    if more and n_panels > MAX_PANELS:
        raise ValueError(
            f"The figure {spec.name!r} does not name {', '.join(more)}, and would need {n_panels} "
            f"panels to keep their values apart. The limit is {MAX_PANELS}, so name them in "
            "`panels` or use a smaller grid."
        )
    return spec.model_copy(update={"lines": lines, "panels": panels})


def _figure(table: pd.DataFrame, spec: FigureConfig, title: str) -> Figure:
    # As categories, lines and panels keep the order of the config.
    groups = list(filter(None, [spec.lines, *spec.panels]))
    numeric = table.select_dtypes(["number", "bool"]).columns
    table = grouping.with_none_named(table, groups)
    table = table.astype({name: pd.CategoricalDtype(table[name].unique()) for name in groups})
    parts = list(table.groupby(spec.panels, observed=True)) if spec.panels else [((), table)]
    panels = list(itertools.product(spec.y, parts))
    n_columns = 2 if len(panels) == 4 else min(len(panels), MAX_COLUMNS)
    n_rows = -(-len(panels) // n_columns)
    figure = Figure((3.9 * n_columns + 1.6, 3.2 * n_rows + 0.3), layout="constrained")
    first: dict[str, Any] = {}
    for index, (y, (name, part)) in enumerate(panels):
        ax = figure.add_subplot(n_rows, n_columns, index + 1, sharey=first.get(y))
        first.setdefault(y, ax)
        plots.bands(part, spec.x, y, lines=spec.lines, ax=ax, legend=False, settings=())
        values = zip(spec.panels, name, strict=True)
        ax.set_title(
            plots.literal(", ".join(f"{c} {v}" if c in numeric else str(v) for c, v in values))
        )
        if spec.log_x:
            ax.set_xscale("log")
            if len(ticks := sorted(part[spec.x].unique())) <= MAX_TICKS:
                # Over less than two decades, Matplotlib's own labels overlap.
                ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
                ax.set_xticks([], minor=True)
        if y in spec.log_y:
            ax.set_yscale("log")
    if spec.lines:
        pairs = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in figure.axes)
        handles = {label: handle for pair in pairs for handle, label in pair}
        place: Any = {"loc": "outside right center", "frameon": False}
        figure.legend(handles.values(), handles, title=plots.axis_label(spec.lines), **place)
    figure.suptitle(plots.literal(title))
    return figure
