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
