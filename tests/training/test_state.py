from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qiskit_aer.noise import NoiseModel, depolarizing_error
from support import quick, run_script

from qmc_qiskit import Aer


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
    with pytest.raises(ValueError, match=r"learning_rate is 0\.5 here and 0\.01 there"):
        quick(checkpoint="c.qmc", learning_rate=0.5).fit(X, y)
    with pytest.raises(ValueError, match="began with other data"):
        quick(checkpoint="c.qmc").fit(X, y[::-1])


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
    with pytest.raises(ValueError, match=r"backend is .*noise_model.*; loss is"):
        clf.fit(*iris)


def test_warm_starts_go_on_through_one_checkpoint(iris):
    clf = quick(checkpoint="c.qmc", warm_start=True).fit(*iris).fit(*iris)
    assert_array_equal(clf.weights_, quick(epochs=10).fit(*iris).weights_)
