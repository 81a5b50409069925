"""What an audit showed."""

from typing import Any

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from qmc_qiskit.plots import intervals, style
from qmc_qiskit.plots.style import literal

_CLASSICAL = ("classical", "surrogate")


def differences(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each contender's difference from the model, with its interval.

    A filled mark says that the interval leaves out zero. The axis is cut to the contenders near
    the model, and one far beyond it gets an arrow and its figure.

    Args:
        table: The `table` of an audit's report.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    rows = table[table["kind"] != "model"].to_dict("records")
    ax = style.axes(ax, 6, 1.4 + 0.26 * len(rows))
    ends = pd.DataFrame(rows, columns=["difference_low", "difference_high"])
    reach = ends.abs().max(axis=1).loc[lambda reach: reach > 0]
    limit = 1.1 * min(reach.max(), 4 * reach.median()) if len(reach) else 0.01
    looks = dict(zip((False, True), style.dot_styles([None] * 2), strict=True))
    for place, row in enumerate(rows):
        middle, low, high = row["difference"], row["difference_low"], row["difference_high"]
        look = looks[row["kind"] in _CLASSICAL]
        ax.hlines(place, low, high, look["color"])
        look = look | {
            "markerfacecolor": look["color"] if low > 0 or high < 0 else ax.get_facecolor()
        }
        if abs(middle) >= limit:
            sign, side = (1, "right") if middle > 0 else (-1, "left")
            text, middle = f"{middle:+.2f}", 0.96 * limit * sign
            look["marker"] = ">" if sign > 0 else "<"
            box = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1}
            ax.text(0.9 * middle, place, text, ha=side, va="center", size="small", bbox=box)
        ax.plot(middle, place, **look)
    ax.axvline(0, color=style.ink(), linewidth=rcParams["axes.linewidth"], zorder=1)
    ax.set_yticks(range(len(rows)), [literal(row["contender"]) for row in rows])
    lowest = min(-0.2 * limit, 1.1 * ends["difference_low"].min())
    ax.set(xlim=(max(lowest, -limit), limit), ylim=(len(rows) - 0.5, -0.5))
    ax.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
    ax.set_xlabel("The model's score less the contender's", loc="right")
    keys = [Line2D([], [], **look) for look in looks.values()]
    above: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    ax.legend(keys, ["With a circuit", "Classical"], ncols=2, frameon=False, **above)
    return ax


def learning_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The scores by the number of training rows, with their 95% intervals.

    Args:
        curve: The `learning_curve` of an audit's report.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    ax, names = style.axes(ax), list(curve["contender"].unique())
    means = curve.rename(columns={"score": "mean", "score_low": "low", "score_high": "high"})
    for name, shift, own in zip(
        names, intervals.aside(len(names)), style.styles(names), strict=True
    ):
        rows = means[means["contender"] == name].set_index("rows")
        intervals.with_bars(ax, rows, shift, own | {"label": literal(name)})
    intervals.log_x(ax, curve["rows"])
    ax.set(xlabel="Training rows", ylabel="Score")
    style.grid(ax)
    named = intervals.named_lines([ax])
    ax.legend(named.values(), named, loc="lower right", **style.legend_frame())
    return ax
