import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from qiskit_machine_learning.algorithms import NeuralNetworkClassifier
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.optimizers import L_BFGS_B
from support import cli, finite_differences, random_point

from qmc_qiskit import PauliSet, ProjectorSet, QuantumModel, datasets, reuploading_circuit
from qmc_qiskit.interop import ImageClassifier, QuantumLayer, as_qnn
from qmc_qiskit.interop.images import ConvolutionalEncoder

CIRCUIT, SCORED = reuploading_circuit(2, 2), PauliSet(["IX", "ZZ", "YI"])


def connector(model, weights):
    return TorchConnector(as_qnn(model), weights)


@pytest.mark.parametrize("wrap", [QuantumLayer, connector])
@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [({}, 1e-5), ({"backend": "native"}, 1e-5), ({"backend": "native", "shots": 10**6}, 0.02)],
)
def test_batched_gradients_match_finite_differences(wrap, settings, tolerance):
    X, weights = random_point(CIRCUIT, 11)
    cotangent = np.random.default_rng(1).standard_normal((11, 3))
    module = wrap(QuantumModel(CIRCUIT, SCORED, seed=0, **settings), weights)
    inputs = torch.tensor(X, requires_grad=True)
    (module(inputs) * torch.tensor(cotangent)).sum().backward()
    exact = QuantumModel(CIRCUIT, SCORED, backend="native").expectations
    by_input = finite_differences(lambda x: (exact(x, weights) * cotangent).sum(), X)
    by_weight = finite_differences(lambda w: (exact(X, w) * cotangent).sum(), weights)
    assert_allclose(inputs.grad, by_input, atol=tolerance)
    assert_allclose(next(module.parameters()).grad, by_weight, atol=tolerance)


def test_the_layer_keeps_shapes_and_state():
    first, second = (QuantumLayer(QuantumModel(CIRCUIT, SCORED, backend="native")) for _ in "ab")
    second.load_state_dict(first.state_dict())
    inputs = torch.rand(4, 5, 2)
    with torch.no_grad():
        values = second(inputs)
    assert (values.shape, values.dtype) == ((4, 5, 3), torch.float32)
    assert torch.equal(values, first(inputs))


def test_inside_neural_network_classifier():
    X, y = datasets.blobs2(45)
    network = as_qnn(QuantumModel(reuploading_circuit(2, 3), ProjectorSet(3), backend="native"))
    clf = NeuralNetworkClassifier(
        network, one_hot=True, optimizer=L_BFGS_B(maxiter=25), initial_point=np.linspace(0, 3, 18)
    )
    assert clf.fit(X / 6, y).score(X / 6, y) > 0.9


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


def test_linked_classes_and_transparent_images():
    Path("images").mkdir()
    Path("elsewhere").mkdir()
    Path("images/linked").symlink_to("../elsewhere")
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[:4, :, 3] = 255
    Image.fromarray(pixels).save("elsewhere/half.png")
    images, labels = datasets.read_image_folder("images", 8)
    assert (labels.tolist(), images[0, :, 0].tolist()) == (["linked"], [0] * 4 + [1] * 4)
