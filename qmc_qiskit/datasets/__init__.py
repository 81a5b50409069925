"""The paper's data sets, and readers for tables and image folders."""

from qmc_qiskit.datasets.images import read_image_folder, read_images, solar_cells
from qmc_qiskit.datasets.synthetic import blobs2, blobs8, tetrominoes

__all__ = ["blobs2", "blobs8", "read_image_folder", "read_images", "solar_cells", "tetrominoes"]
