from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_machine_learning import optimizers
from scipy.optimize import minimize
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from support import quick, run_script

from qmc_qiskit import Aer, CrossEntropy, QuantumClassifier
from qmc_qiskit.training.metrics import macro_f1


def test_adam_equals_pytorch(iris):
    import torch

    start, (X, y) = np.linspace(0, 5, 24), iris
    clf = quick(initial_weights=start, batch_size=None, epochs=8, learning_rate=0.05).fit(X, y)
    weights = torch.tensor(start, requires_grad=True)
    adam, losses = torch.optim.Adam([weights], lr=0.05), []
    for _ in range(8):
        point = weights.detach().numpy()
        loss, gradient = clf.model_.loss_and_gradient(clf.encode(X), y, point, CrossEntropy())
        weights.grad = torch.tensor(gradient)
        adam.step()
        losses.append(loss)
    assert_allclose(clf.weights_, weights.detach(), atol=1e-7)
    assert_allclose(clf.history_["loss"], losses, atol=1e-7)


def test_macro_f1_equals_scikit_learn():
    y, predicted = np.random.default_rng(0).integers([[3], [4]], size=(2, 40))
    assert macro_f1(y, predicted, 6) == pytest.approx(f1_score(y, predicted, average="macro"))


@pytest.mark.parametrize("settings", [{}, {"encoding": "linear"}, {"shots": 16}], ids=str)
def test_five_and_five_epochs_are_ten(iris, settings):
    whole = quick(epochs=10, **settings).fit(*iris)
    quick(warm_start=True, **settings).fit(*iris).save("half.qmc")
    for half in (quick(warm_start=True, **settings).fit(*iris), QuantumClassifier.load("half.qmc")):
        half.set_params(backend="native", **settings).fit(*iris)
        assert_array_equal(half.weights_, whole.weights_)
        assert half.history_.equals(whole.history_)


def test_warm_start_refuses_other_classes(iris):
    X, y = iris
    with pytest.raises(ValueError, match="cannot change"):
        quick(warm_start=True).fit(X, y).fit(X[:100], y[:100])


def test_partial_fit_from_one_class(iris):
    X, y = iris
    with pytest.raises(ValueError, match="needs feature_range"):
        quick().partial_fit(X[:50], y[:50], classes=[0, 1, 2])
    clf = quick(feature_range=(X.min(axis=0), X.max(axis=0)), n_layers=4)
    for rows in np.tile(np.arange(150).reshape(-1, 25), (60, 1)):
        clf.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert clf.score(X, y) > 0.9


def test_weights_act_like_repeated_rows(iris):
    X, y = iris
    twice = np.concatenate([np.arange(150), np.arange(50, 100)])
    repeated = quick(batch_size=None).fit(X[twice], y[twice]).expectations(X)
    by_class = quick(batch_size=None, class_weight={1: 2}).fit(X, y)
    by_row = quick(batch_size=None).fit(X, y, sample_weight=1 + (y == 1))
    assert_allclose(by_class.expectations(X), repeated, atol=1e-8)
    assert_allclose(by_row.expectations(X), repeated, atol=1e-8)


def test_early_stopping_keeps_the_best_epoch(iris):
    seen = []
    clf = quick(early_stopping=True, epochs=500, learning_rate=0.1, callback=seen.append).fit(*iris)
    assert len(seen) < 500
    assert_array_equal(clf.weights_, seen[-11].weights)
    assert clf.history_["validation_loss"].iloc[-11] <= clf.history_["validation_loss"].min() + 1e-4


@pytest.mark.parametrize(
    "optimizer",
    [
        "adam",
        optimizers.ADAM(maxiter=8, lr=0.05),
        optimizers.COBYLA(maxiter=40),
        optimizers.L_BFGS_B(maxiter=5),
        optimizers.SLSQP(maxiter=5),
        optimizers.GradientDescent(maxiter=5, learning_rate=0.02),
        optimizers.SPSA(maxiter=30, learning_rate=0.02, perturbation=0.05),
        partial(minimize, method="COBYLA", options={"maxiter": 40}),
        partial(minimize, method="L-BFGS-B", options={"maxiter": 5}),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
def test_every_optimizer_trains_and_calls_back(iris, optimizer):
    seen = []
    clf = quick(optimizer=optimizer, callback=seen.append).fit(*iris)
    assert [progress.epoch for progress in seen] == clf.history_["epoch"].tolist()
    assert seen[-1].loss < seen[0].loss
    assert_array_equal(seen[-1].weights, clf.weights_)
    assert len(quick(optimizer=optimizer, callback=lambda p: p.epoch == 2).fit(*iris).history_) == 2


@pytest.mark.parametrize("setting", [{"checkpoint": "c.qmc"}, {"backend": "ibm_fez"}])
def test_other_optimizers_refuse_what_needs_resuming(iris, setting):
    with pytest.raises(ValueError, match="refuses checkpoints"):
        quick(optimizer=optimizers.COBYLA(), **setting).fit(*iris)


def test_own_loss(iris):
    def squared(values, y):
        error = values - (2 * np.eye(3)[y] - 1)
        return (error**2).sum(axis=1), 2 * error

    clf = quick(loss=squared, epochs=80, n_layers=4).fit(*iris)
    assert clf.score(*iris) > 0.85
    clf.save("own.qmc")
    loaded = QuantumClassifier.load("own.qmc").set_params(backend="native")
    assert_array_equal(loaded.predict(iris[0]), clf.predict(iris[0]))
    with pytest.raises(ValueError, match="squared, not stored"):
        loaded.fit(*iris)


def interrupt_at_three(progress):
    if progress.epoch == 3:
        raise KeyboardInterrupt


def test_ctrl_c_stops_a_search(iris):
    search = GridSearchCV(quick(callback=interrupt_at_three), {"n_layers": [2, 3]}, cv=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*iris)


def test_ctrl_c_keeps_the_weights(iris):
    clf = quick(callback=interrupt_at_three)
    with pytest.raises(KeyboardInterrupt):
        clf.fit(*iris)
    assert clf.interrupted_
    assert_array_equal(clf.weights_, quick(epochs=3).fit(*iris).weights_)


def test_a_killed_fit_resumes_to_the_same_result(iris):
    settings = {"epochs": 12, "shots": [8, 32], "encoding": "linear", "early_stopping": True}
    killed = run_script(f"""
        import os, signal, time
        from sklearn.datasets import load_iris
        from support import quick

        def callback(progress):
            time.sleep(0.1)
            if progress.epoch == 8:
                os.kill(os.getpid(), signal.SIGKILL)

        quick(checkpoint="c.qmc", callback=callback, **{settings}).fit(*load_iris(return_X_y=True))
    """)
    assert killed.returncode == -9
    seen = []
    resumed = quick(checkpoint="c.qmc", callback=seen.append, **settings).fit(*iris)
    whole = quick(**settings).fit(*iris)
    assert 1 < seen[0].epoch <= 9
    assert_array_equal(resumed.weights_, whole.weights_)
    assert resumed.history_.equals(whole.history_)


def test_a_checkpoint_serves_only_its_own_fit(iris):
    X, y = iris
    quick(checkpoint="c.qmc").fit(X, y)
    longer = quick(checkpoint="c.qmc", epochs=7).fit(X, y)
    assert_array_equal(longer.weights_, quick(epochs=7).fit(X, y).weights_)
    with pytest.raises(ValueError, match="differs in: learning_rate"):
        quick(checkpoint="c.qmc", learning_rate=0.5).fit(X, y)
    with pytest.raises(ValueError, match="differs in: data"):
        quick(checkpoint="c.qmc").fit(X, y[::-1])


def test_progress_goes_to_standard_error(iris, capsys):
    quick(verbose=True).fit(*iris)
    out, err = capsys.readouterr()
    assert out == ""
    assert "5/5" in err


def test_a_checkpoint_tells_noise_models_and_losses_apart(iris):
    def weighted(values, y, costs):
        return values @ costs, np.tile(costs, (len(y), 1))

    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.3, 2), "cx")
    clf = quick(
        checkpoint="c.qmc", backend="aer", epochs=1, loss=partial(weighted, costs=np.ones(3))
    )
    clf.fit(*iris).set_params(
        backend=Aer(noise_model=noise), loss=partial(weighted, costs=np.zeros(3))
    )
    with pytest.raises(ValueError, match="differs in: loss, backend"):
        clf.fit(*iris)


def test_warm_starts_go_on_through_one_checkpoint(iris):
    clf = quick(checkpoint="c.qmc", warm_start=True).fit(*iris).fit(*iris)
    assert_array_equal(clf.weights_, quick(epochs=10).fit(*iris).weights_)


def test_ctrl_c_before_the_first_step_keeps_the_old_model(iris, trained):
    def interrupted(values, y):
        raise KeyboardInterrupt

    clf = trained(loss=interrupted)
    with pytest.raises(KeyboardInterrupt):
        clf.fit(*iris)
    assert_array_equal(clf.weights_, trained().weights_)


def test_class_weights_count_across_partial_fits(iris):
    def after(class_weight):
        clf = quick(angle_range=None, class_weight=class_weight)
        for rows in np.arange(150).reshape(3, 50):
            clf.partial_fit(iris[0][rows], iris[1][rows], classes=[0, 1, 2])
        return clf.weights_

    assert np.abs(after({0: 100}) - after(None)).max() > 0.01


def test_other_optimizers_refuse_early_stopping(iris):
    with pytest.raises(ValueError, match="early_stopping would end it"):
        quick(optimizer=optimizers.COBYLA(), early_stopping=True).fit(*iris)


@pytest.mark.parametrize("optimizer", ["sgd", optimizers.COBYLA, print, 3], ids=str)
def test_an_unusable_optimizer_is_told_the_usable_ones(iris, optimizer):
    with pytest.raises(ValueError, match=r"such as COBYLA\(\), or a function of \(fun, x0, jac"):
        quick(optimizer=optimizer).fit(*iris)


def test_a_callback_of_weights_and_loss_is_refused_before_training(iris):
    clf = quick(callback=lambda weights, loss: None)
    with pytest.raises(ValueError, match=r"lambda p: yours\(p.weights, p.loss\)"):
        clf.fit(*iris)
    assert not hasattr(clf, "classes_")


def test_balanced_classes_weigh_the_same(iris):
    X, y = iris[0][40:125], iris[1][40:125]  # 10, 50 and 25 rows
    repeats = np.repeat(np.arange(len(y)), np.array([5, 1, 2])[y])
    balanced = quick(batch_size=None, class_weight="balanced").fit(X, y)
    repeated = quick(batch_size=None).fit(X[repeats], y[repeats])
    assert_allclose(balanced.expectations(X), repeated.expectations(X), atol=1e-8)


def test_small_initial_weights(iris):
    clf = quick(initial_weights="small", n_layers=40, epochs=1, learning_rate=1e-12).fit(*iris)
    assert_allclose([clf.weights_.mean(), clf.weights_.std()], [0, 0.1], atol=0.015)
