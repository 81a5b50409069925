"""Members outside a plain fit: images, PyTorch, diagnostics, drawings, commands and studies."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from qmc_qiskit import QuantumClassifier, diagnostics, plots
from qmc_qiskit.cli import app
from qmc_qiskit.losses import CrossEntropy
from qmc_qiskit.studies import run_study

X = np.random.default_rng(0).uniform(size=(12, 3))
y = np.arange(12) % 3
SMALL = {"n_qubits": 2, "n_layers": 1, "backend": "native", "epochs": 1, "random_state": 0}


def fitted(**settings):
    return QuantumClassifier(**SMALL | {"n_members": 2} | settings).fit(X, y)


def test_one_network_feeds_all_members_and_can_be_frozen(tmp_path):
    pytest.importorskip("torch")
    from qmc_qiskit.interop import ImageClassifier

    images = np.random.default_rng(0).uniform(size=(12, 8, 8))
    clf = ImageClassifier(n_members=3, warm_start=True, **SMALL).fit(images, y)
    assert clf.encode(images).shape == (12, 6)
    assert clf.n_parameters_["encoder"] == sum(p.numel() for p in clf.network_.parameters())
    clf.save(tmp_path / "model.qmc")
    loaded = ImageClassifier.load(tmp_path / "model.qmc").set_params(backend="native")
    np.testing.assert_allclose(loaded.expectations(images), clf.expectations(images), atol=1e-6)
    before, weights = clf.fitted_model_.parameters.encoder, clf.weights_
    clf.set_params(frozen=["encoder"]).fit(images, y)
    assert np.array_equal(clf.fitted_model_.parameters.encoder, before)
    assert not np.array_equal(clf.weights_, weights)


def test_a_layer_of_members_passes_the_gradient_check():
    torch = pytest.importorskip("torch")
    from qmc_qiskit.interop import QuantumLayer

    clf = fitted(observables="trained")
    layer, inputs = QuantumLayer(clf.model_, clf.weights_), torch.tensor(clf.encode(X[:2]))
    np.testing.assert_allclose(layer(inputs).detach(), clf.expectations(X[:2]), atol=1e-12)
    assert torch.autograd.gradcheck(layer, inputs.requires_grad_())


def test_jacobians_agree_with_parameter_shift():
    clf = fitted()
    given = clf.encode(X[:2]), clf.weights_
    shifted = clf.model_.on("native", gradient="shift").jacobians(*given)
    for found, expected in zip(clf.model_.jacobians(*given), shifted, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_diagnostics_take_all_members_together():
    tracker = diagnostics.CollapseTracker(X, y)
    clf = fitted(callback=tracker)
    circuit = clf.model_.circuit
    assert (
        tracker.to_frame()["intra"].iloc[0] == diagnostics.neural_collapse(clf.states(X), y).intra
    )
    whole, member = map(diagnostics.lie_closure, (circuit, circuit.member))
    assert whole.dimension == 2 * member.dimension
    spread = diagnostics.loss_variance(clf.model_, clf.encode(X), y, CrossEntropy(1.0), n_draws=4)
    assert spread["loss_variance"] > 0 and spread["gradient_variance"] > 0


@pytest.mark.parametrize("backend", ["native", "fake_guadalupe"])
@pytest.mark.parametrize("transpiled", [False, True])
def test_a_drawing_shows_one_member(backend, transpiled):
    def wires(n_members):
        clf = fitted(n_members=n_members).set_params(backend=backend, shots=8)
        ax = plots.circuit(clf, transpiled=transpiled, ax=Figure().subplots())
        return ax.get_title(), sum("q" in text.get_text()[:4] for text in ax.texts)

    assert wires(3) == ("One of 3 members", 2)


def test_train_takes_members_and_counts_the_parameters(tmp_path):
    options = ["--members", "3", "--epochs", "1", "--backend", "native"]
    result = CliRunner().invoke(app, ["train", "iris", *options, "--out", str(tmp_path / "m.qmc")])
    counts = QuantumClassifier.load(tmp_path / "m.qmc").n_parameters_
    assert "3 members of 4 qubits" in result.stdout
    assert (
        f"{counts['circuit']} in the circuit, {counts['encoder']} in the encoder" in result.stdout
    )


def test_a_study_varies_members_and_ablations(tmp_path):
    (config := tmp_path / "study.toml").write_text(
        'data = { name = "iris" }\n'
        'model = { backend = "native", epochs = 1, n_layers = 1, encoding = "linear" }\n'
        "[grid]\n"
        "n_members = [1, 2]\n"
        'frozen = [[], ["circuit"]]\n'
        'entanglement = ["funnel", "none"]\n',
        "utf-8",
    )
    result = run_study(config, tmp_path / "out", jobs=1)
    assert not result.failures
    assert result.table["train_loss"].nunique() == 8
