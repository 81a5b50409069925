from pathlib import Path

import numpy as np
from PIL import Image

from qmc_qiskit import datasets


def test_linked_classes_and_transparent_images():
    Path("images").mkdir()
    Path("elsewhere").mkdir()
    Path("images/linked").symlink_to("../elsewhere")
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[:4, :, 3] = 255
    Image.fromarray(pixels).save("elsewhere/half.png")
    images, labels = datasets.read_image_folder("images", 8)
    assert (labels.tolist(), images[0, :, 0].tolist()) == (["linked"], [0] * 4 + [1] * 4)


def test_skipped_solar_cells_are_the_first_of_the_same_draw():
    (images, labels), (later, their_labels) = (
        datasets.solar_cells(7),
        datasets.solar_cells(3, skip_rows=4),
    )
    assert np.array_equal(later, images[4:])
    assert their_labels.tolist() == labels[4:].tolist() == [1, 2, 0]
