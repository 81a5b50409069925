"""Draws the paper's figures 2 to 5, the data sets, into docs/results/."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from qmc_qiskit import datasets, plots


def gallery(figure, images, y, names, title):
    axes = figure.subplots(3, len(names))
    for label, name in enumerate(names):
        axes[0, label].set_title(name)
        for ax, image in zip(axes[:, label], images[y == label], strict=False):
            ax.imshow(image, cmap="gray", vmin=0, vmax=1)
            ax.set_axis_off()
    figure.suptitle(title)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--solar-cells", help="where to draw figure 3; its licence keeps it out of here"
)
if path := parser.parse_args().solar_cells:
    figure = Figure((5, 5), layout="constrained")
    gallery(figure, *datasets.solar_cells(), ["Sound", "Unsure", "Defective"], "Figure 3: ELPV")
    plots.save(figure, path)

figure = Figure((12.5, 3.6), layout="constrained")
left, middle, right = figure.subfigures(1, 3, width_ratios=[1, 1.3, 1])
plots.scatter(*datasets.blobs2(), left.subplots()).set(xlabel="Feature 0", ylabel="Feature 1")
left.suptitle("Figure 2: Blobs2")
X, y = datasets.tetrominoes()
gallery(middle, X.reshape(-1, 4, 4), y, "IOTSL", "Figure 4: Tetrominoes")
X, y = (part[:1500] for part in datasets.blobs8(spread=2))
ax = plots.scatter(TSNE(random_state=0).fit_transform(X), y, right.subplots())
ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2")
for part in (left, right):
    part.axes[0].get_legend().set_title("Class")
right.suptitle("Figure 5: Blobs8 (spread 2)")
plots.save(figure, Path(__file__).parents[2] / "docs" / "results" / "data_sets.png")
