import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from qmc_qiskit import plots
from qmc_qiskit.plots import style

TABLE = pd.DataFrame({"x": [1, 2, 1, 2], "y": 0.5, "m": ["_a", "_a", "$b$", "$b$"]})


def test_a_plot_follows_the_users_settings():
    cycle = matplotlib.cycler(color=["red", "green"], linestyle=["--", ":"])
    settings = {"figure.figsize": (3, 2), "savefig.dpi": 50, "axes.prop_cycle": cycle}
    with matplotlib.rc_context(settings | {"lines.linewidth": 4, "lines.markersize": 9}):
        ax = plots.bands(TABLE, "x", "y", lines="m")
        assert Image.open(plots.save(ax, "f")).size == (150, 100)
    looks = [(n.get_color(), n.get_ls(), n.get_lw(), n.get_ms()) for n in ax.lines]
    assert looks == [("red", "--", 4, 9), ("green", ":", 4, 9)]


def test_nothing_is_black_on_a_dark_background():
    with matplotlib.rc_context({"text.color": "white"}):
        colours = [own["color"] for own in style.styles(list("abcdefgh"))]
        assert not any(style.is_dark(own["color"]) for own in style.styles([1, 2, 3])[1:])
    assert set(plots.COLOURS) ^ set(colours) == {"#000000", "white"}


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({}, r"a_b 5% \$"),
        ({"text.parse_math": False}, "a_b 5% $"),
        ({"text.usetex": True}, r"a\_b 5\% \$"),
    ],
)
def test_text_is_escaped_for_what_sets_it(settings, text):
    with matplotlib.rc_context(settings):
        assert plots.literal("a_b 5% $") == text


def test_a_name_with_a_leading_underscore_is_in_the_legend():
    points = plots.scatter(np.eye(2), ["_a", "b"], Figure().subplots())
    lines = plots.bands(TABLE, "x", "y", lines="m", ax=Figure().subplots())
    assert points.get_legend().texts[0].get_text() == lines.get_legend().texts[0].get_text() == "_a"
