from pathlib import Path

import numpy as np
import pytest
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


def image_tree(*folders):
    for folder in folders:
        Path("root", folder).mkdir(parents=True)
        Image.new("L", (8, 8)).save(f"root/{folder}/0.png")


@pytest.mark.parametrize("parts", [("train", "val"), ("seg_train", "seg_test"), ("Training",)])
def test_training_and_test_folders_are_no_classes(parts):
    image_tree(*(f"{part}/{name}" for part in parts for name in ("dark", "light")))
    with pytest.raises(ValueError, match=f"Train on root.{parts[0]},"):
        datasets.read_image_folder("root")


def test_a_train_is_a_class_beside_a_car():
    image_tree("train/day", "train/night", "car/day", "car/night")
    assert datasets.read_image_folder("root", 8)[1].tolist() == ["car", "car", "train", "train"]
