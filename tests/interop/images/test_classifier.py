import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from qiskit_machine_learning.optimizers import SPSA
from sklearn.base import clone
from support import cli
from torch import nn

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.interop import ImageClassifier
from qmc_qiskit.storage import FileFormatError

# Three classes that differ in brightness alone. Batches of 8 leave a last one of a single image.
y = np.arange(25) % 3
X = np.random.default_rng(0).random((25, 26, 26)) + y[:, None, None]


def quick(**settings):
    defaults = {"backend": "native", "n_layers": 2, "epochs": 3, "batch_size": 8, "random_state": 0}
    return ImageClassifier(**defaults | settings)


def module(seed=0, n_angles=4, backbone=0, **normalisation):
    """One with frozen weights, running statistics and dropout."""
    torch.manual_seed(backbone)
    frozen = nn.Conv2d(1, 2, 6, 5).requires_grad_(False)
    torch.manual_seed(seed)
    return nn.Sequential(
        frozen,
        nn.Flatten(),
        nn.BatchNorm1d(50, **normalisation),
        nn.Dropout(0.2),
        nn.Linear(50, n_angles),
    )


NETWORKS = pytest.mark.parametrize("network", [lambda seed=0: "cnn", module], ids=["cnn", "own"])


@pytest.mark.parametrize("size", [8, 26])
def test_a_last_batch_of_one_image_does_not_spoil_the_running_statistics(size):
    images = X[:, :size, :size]
    assert quick(epochs=40).fit(images, y).score(images, y) > 0.9


def test_the_cnn_tells_new_images_apart_by_their_brightness():
    labels = np.arange(200) % 3
    images = np.random.default_rng(1).random((200, 26, 26)) + labels[:, None, None]
    clf = quick(epochs=30, batch_size=32).fit(images[:100], labels[:100])
    assert clf.score(images[100:], labels[100:]) > 0.9


@NETWORKS
def test_an_image_is_predicted_alike_in_any_batch(network):
    clf = quick(network=network()).fit(X, y)
    alone = [clf.expectations(X[row : row + 1])[0] for row in range(4)]
    assert_allclose(clf.expectations(X)[:4], alone, atol=1e-5)


@NETWORKS
def test_a_checkpoint_and_a_file_go_on_exactly(network):
    whole = quick(network=network(), epochs=4).fit(X, y).expectations(X)
    quick(network=network(), epochs=2, checkpoint="c.qmc").fit(X, y).save("m.qmc")
    resumed = quick(network=network(seed=1), epochs=4, checkpoint="c.qmc").fit(X, y)
    assert_array_equal(resumed.expectations(X), whole)
    given = {} if network() == "cnn" else {"network": network(seed=2)}
    loaded = ImageClassifier.load("m.qmc", **given).set_params(backend="native", warm_start=True)
    assert_array_equal(loaded.fit(X, y).expectations(X), whole)


@NETWORKS
def test_clones_and_pickles_are_alike(network):
    clf = quick(network=network(), augment=["flip_up_down"]).fit(X, y)
    for twin in (clone(clf).fit(X, y), pickle.loads(pickle.dumps(clf))):
        assert_array_equal(twin.expectations(X), clf.expectations(X))
    assert not np.allclose(clone(clf).set_params(augment=[]).fit(X, y).weights_, clf.weights_)


def test_it_has_the_parameters_of_a_quantum_classifier_and_three_more():
    more = {"network": "cnn", "network_learning_rate": 0.003, "augment": ("shift",)}
    assert ImageClassifier().get_params() == QuantumClassifier().get_params() | more
    assert repr(ImageClassifier(epochs=2)) == "ImageClassifier(epochs=2)"


@pytest.mark.parametrize(("rate", "step"), [(0.002, 0.002), (None, 0.05)])
def test_the_first_step_of_adam_is_each_part_s_own_rate(rate, step):
    given, start = module(), np.linspace(1, 2, 24)
    settings = {"network_learning_rate": rate, "learning_rate": 0.05}
    settings["initial_weights"] = {"circuit": start}
    clf = quick(network=given, epochs=1, batch_size=None, **settings).fit(X, y)
    assert np.abs(clf.weights_ - start).max() == pytest.approx(0.05, rel=1e-3)
    moved = (clf.network_[4].weight - given[4].weight).abs().max().item()
    assert moved == pytest.approx(step, rel=1e-3)


def test_a_fit_changes_neither_the_module_nor_frozen_weights_nor_pytorch_s_generator():
    given = module()
    before, generator = copy.deepcopy(given.state_dict()), torch.get_rng_state()
    clf = quick(network=given).fit(X, y)
    quick(epochs=1).fit(X, y)
    assert torch.equal(torch.get_rng_state(), generator)
    assert all(torch.equal(part, before[name]) for name, part in given.state_dict().items())
    trained = clf.network_
    assert torch.equal(trained[0].weight, given[0].weight)
    assert trained[2].num_batches_tracked == 12
    pixels = torch.tensor((X[:, None] - X.mean()) / X.std(), dtype=torch.float32)
    assert_allclose(trained(pixels).detach(), clf.encode(X), atol=1e-4)
    assert given.training  # The prediction ran in evaluation mode, but on a copy.


def test_another_optimizer_moves_only_what_is_trained():
    given = module()
    clf = quick(network=given, optimizer=SPSA(2, learning_rate=0.01, perturbation=0.01)).fit(X, y)
    assert not torch.equal(clf.network_[4].weight, given[4].weight)
    assert torch.equal(clf.network_[0].weight, given[0].weight)
    assert torch.equal(clf.network_[2].running_var, given[2].running_var)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": module(n_angles=3)}, r"shape \(3, 4\).*got \(3, 3\)"),
        ({"network": nn.Linear(5, 4)}, r"fails on images of shape \(3, 1, 26, 26\)"),
        ({"network": module(track_running_stats=False)}, "depends on the other images"),
        ({"network": nn.LazyLinear(4)}, "lazy layers"),
        ({"network": nn.Linear}, "torch.nn.Module object"),
        ({"network": "cnn_0.1.0"}, "network must be"),
        ({"network_learning_rate": 0}, "network_learning_rate must be"),
        ({"augment": "shift"}, "must be a list"),
        ({"augment": ["flip"]}, "must be one of"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(X, y)


def test_loading_asks_for_the_network_that_was_saved():
    quick(network=module(), epochs=1).fit(X, y).save("own.qmc")
    quick(epochs=1).fit(X, y).save("cnn.qmc")
    with pytest.raises(FileFormatError, match=r"load\(path, network=module\)"):
        ImageClassifier.load("own.qmc")
    with pytest.raises(FileFormatError, match="layer 5: Tanh"):
        ImageClassifier.load("own.qmc", network=module().append(nn.Tanh()))
    with pytest.raises(FileFormatError, match="built-in network"):
        ImageClassifier.load("cnn.qmc", network=module())


@pytest.mark.parametrize("change", [{"dilation": 2}, {"stride": 4}, {"slope": 0.5}])
def test_loading_refuses_a_network_of_the_same_shapes_that_computes_otherwise(change):
    def network(slope=0.1, stride=5, dilation=1):
        layers = nn.Conv2d(1, 2, 3, stride, dilation=dilation), nn.LeakyReLU(slope)
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(8, 4))

    quick(network=network(), epochs=1).fit(X, y).save("own.qmc")
    ImageClassifier.load("own.qmc", network=network())
    with pytest.raises(FileFormatError, match="not the one that was saved"):
        ImageClassifier.load("own.qmc", network=network(**change))


@pytest.mark.parametrize("change", [{"momentum": 0.5}, {"backbone": 1}])
def test_a_finished_checkpoint_refuses_other_layers_or_frozen_weights(change):
    quick(network=module(), epochs=1, checkpoint="c.qmc").fit(X, y)
    with pytest.raises(ValueError, match=r"network is Sequential .* here and Sequential"):
        quick(network=module(**change), epochs=1, checkpoint="c.qmc").fit(X, y)


def test_a_paid_fit_of_an_unseeded_module_pays_for_nothing_twice(ibm, monkeypatch):
    def fit(seed, **settings):
        paid = {"backend": "ibm_calm", "shots": 16, "n_qubits": 2, "epochs": 1, "batch_size": 2}
        return quick(network=module(seed, 2), **paid | settings).fit(X[:6], y[:6])

    with pytest.raises(ValueError, match="needs checkpoint"):
        fit(0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("qmc_qiskit.training.loop.macro_f1", lambda *_: 1 / 0)
        fit(0, checkpoint="c.qmc")
    assert len(ibm.jobs) == 3
    fit(1, checkpoint="c.qmc")
    assert len(ibm.jobs) == 3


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
    report = cli("train", "images", "--out", "m.qmc", "--backend", "native", "--epochs", 30).stdout
    assert "network encoding" in report
    table = pd.read_csv(io.StringIO(cli("predict", "m.qmc", "images", "--shots", 256).stdout))
    assert (table["file"].str.split("/").str[0] == table["prediction"]).mean() > 0.9
    assert ImageClassifier.load("m.qmc").image_size_ == 74
    Path("images/down/broken.png").touch()
    assert "broken.png cannot be read" in cli("predict", "m.qmc", "images").stderr


def test_a_model_trained_with_a_flip_ignores_that_flip_even_after_loading():
    clf = quick(augment=["flip_left_right"]).fit(X, y)
    clf.save("mirrored.qmc")
    values = clf.expectations(X)
    assert_allclose(ImageClassifier.load("mirrored.qmc").expectations(X[:, :, ::-1]), values, 1e-6)
    assert not np.allclose(clf.expectations(X[:, ::-1]), values, atol=1e-4)
