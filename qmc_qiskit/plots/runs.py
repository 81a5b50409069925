"""What a run showed."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from qmc_qiskit.plots import style
from qmc_qiskit.plots.style import literal

if TYPE_CHECKING:
    from qmc_qiskit.shots import Comparison

# More classes than this would cover the chart with their legend.
MAX_NAMED_CLASSES = 12


def comparison(found: "Comparison", ax: Axes | None = None) -> Axes:
    """A run's values against the exact ones, over those of its rehearsal.

    Without noise they would lie on the diagonal. The legend gives each class's surviving signal.

    Args:
        found: The answer of `shots.compare`.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    ax, run = style.axes(ax, 5.5, 4.2), found.measurement
    names = [str(label) for label in run.classes]
    area = style.marker_size() ** 2
    ends = [found.exact.min(), found.exact.max()]
    (diagonal,) = ax.plot(ends, ends, "--", color=style.ink(), linewidth=rcParams["axes.linewidth"])
    legend: list[tuple[Artist, str]] = [(diagonal, "Without noise")]
    for k, (name, own) in enumerate(zip(names, style.dot_styles(names), strict=True)):
        dots = ax.scatter(found.exact[:, k], run.values[:, k], area, alpha=0.6, linewidths=0, **own)
        if len(names) <= MAX_NAMED_CLASSES:
            share = "" if np.isnan(found.slope[k]) else f": {found.slope[k]:.0%} left"
            legend.append((dots, literal(name + share)))
    title = f"{run.backend}: {found.agreement:.0%} of the labels are the exact ones"
    if found.device is not None:
        dots = ax.scatter(found.exact, found.rehearsed, 1.5, color=style.ink(), linewidths=0)
        legend.append((dots, f"Rehearsed at scale {found.noise_scale:.2f}"))
    if run.total_shots.any():
        verdict = "beyond" if found.beyond_shot_noise else "within"
        title += f"\nResiduals are {found.residual:.2f} times shot noise, {verdict} chance"
    ax.set(xlabel="Exact value", ylabel="Measured value")
    ax.set_title(literal(title), wrap=True, fontsize="medium")
    ax.legend(*zip(*legend, strict=True), fontsize="small", markerscale=1.5, loc="upper left")
    return ax
