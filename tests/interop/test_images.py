import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import cli, finite_differences

from qmc_qiskit.interop import ImageClassifier
from qmc_qiskit.interop.images import ConvolutionalEncoder


def test_cnn_gradient():
    rng, encoder = np.random.default_rng(0), ConvolutionalEncoder(256, 3, 3)
    X, weights, cotangent = rng.random((4, 256)), encoder.initial_weights(rng), rng.random((4, 3))
    direction = rng.standard_normal(len(weights))
    numeric = finite_differences(
        lambda t: (encoder(X, weights + t * direction)[0] * cotangent).sum(), np.zeros(1), 1e-3
    )
    assert encoder(X, weights)[1](cotangent) @ direction == pytest.approx(numeric[0], rel=0.02)


def test_an_image_folder_from_the_command_line():
    rng = np.random.default_rng(0)
    for label in ("across", "down"):
        Path("images", label).mkdir(parents=True)
        for index in range(16):
            pixels = rng.integers(60, size=(40, 40), dtype=np.uint8)
            pixels[rng.integers(5, 35)] = 255
            image = Image.fromarray(pixels.T if label == "down" else pixels)
            image.convert("RGB" if index % 2 else "L").save(f"images/{label}/{index}.png")
    Path("images/down/.hidden.png").touch()
    report = cli("train", "images", "--out", "m.qmc", "--backend", "native", "--epochs", 60).stdout
    assert "cnn encoding" in report
    table = pd.read_csv(io.StringIO(cli("predict", "m.qmc", "images", "--shots", 256).stdout))
    assert (table["file"].str.split("/").str[0] == table["prediction"]).mean() > 0.9
    assert ImageClassifier.load("m.qmc").image_size_ == 74
    Path("images/down/broken.png").touch()
    assert "broken.png cannot be read" in cli("predict", "m.qmc", "images").stderr
