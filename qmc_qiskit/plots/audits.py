"""What an audit showed."""

import pandas as pd
from matplotlib.axes import Axes

from qmc_qiskit.plots.charts import COLOURS, _axes, _styles, literal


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
    ax, rows = _axes(ax), table[table["kind"] != "model"].to_dict("records")
    reach = pd.Series([max(-row["difference_low"], row["difference_high"]) for row in rows])
    limit = 1.1 * min(reach.max(), 4 * reach.median())
    for place, row in enumerate(rows):
        middle, low, high = row["difference"], row["difference_low"], row["difference_high"]
        colour = COLOURS[2 if row["kind"] in ("classical", "surrogate") else 0]
        ax.hlines(place, low, high, colour)
        face = colour if low > 0 or high < 0 else ax.get_facecolor()
        if abs(middle) < limit:
            ax.plot(middle, place, "o", color=colour, markerfacecolor=face)
        else:
            edge, side = (0.96 * limit, "right") if middle > 0 else (-0.96 * limit, "left")
            ax.plot(edge, place, ">" if middle > 0 else "<", color=colour, markerfacecolor=face)
            ax.text(0.95 * edge, place, f"{middle:+.2f}", ha=side, va="center", fontsize="small")
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.set_yticks(range(len(rows)), [literal(row["contender"]) for row in rows])
    lowest = min(-0.2 * limit, 1.1 * min(row["difference_low"] for row in rows))
    ax.set(xlim=(max(lowest, -limit), limit), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("The model's score less the contender's")
    return ax


def learning_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The scores by the number of training rows, with their 95% intervals.

    Args:
        curve: The `learning_curve` of an audit's report.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    ax, names = _axes(ax), list(curve["contender"].unique())
    for index, (name, style) in enumerate(zip(names, _styles(names), strict=True)):
        own = curve[curve["contender"] == name]
        spread = own["score"] - own["score_low"], own["score_high"] - own["score"]
        # Each line is set a little aside, so that the bars do not cover each other.
        ax.errorbar(own["rows"] * 1.03**index, own["score"], spread, label=literal(name), **style)
    ax.set(xscale="log", xlabel="Training rows", ylabel="Score")
    ax.set_xticks(ticks := curve["rows"].unique(), [f"{tick:,}" for tick in ticks])
    ax.set_xticks([], minor=True)
    ax.legend(frameon=False, loc="lower right")
    return ax
