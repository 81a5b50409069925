import numpy as np
import pandas as pd
import pytest

from qmc_qiskit.config.baselines import BASELINES, baseline_labels, fit_local_paulis
from qmc_qiskit.config.data import Data, Split


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(
    "column",
    [
        pd.Series([0.0, 5.0, np.nan]),
        pd.Series(["x", "y", None]),
        pd.Series(["x", "y", None], dtype="category"),
        pd.Series([False, True, None], dtype="boolean"),
    ],
)
def test_baselines_learn_from_each_kind_of_column_despite_gaps(name, column):
    X = pd.DataFrame({"a": column.iloc[[0, 1] * 10 + [2]], "b": 1})
    train = Data(X, np.array(["p", "q"] * 10 + ["p"]))
    labels = baseline_labels(name, [Split(train, Data(X[-3:], train.y[-3:]))])
    assert labels[:2].tolist() == ["p", "q"]


def test_only_the_svc_separates_a_ring_from_its_centre():
    X = np.random.default_rng(0).normal(size=(300, 2))
    split = Data(X, np.hypot(*X.T) > 1.2).split(0.3, 0)
    svc, linear = (np.mean(baseline_labels(name, [split]) == split.test.y) for name in BASELINES)
    assert linear < 0.7 < 0.9 < svc


def test_local_paulis_tell_states_once_a_shot_reaches_their_basis():
    # |+i> and |-i> differ only in Y, which the second shot reads.
    data = Data(np.tile([[1, 1j], [1, -1j]], (200, 1)), np.tile(["plus", "minus"], 200))
    one, two, exact = (np.mean(fit_local_paulis(data, n)(data) == data.y) for n in (1, 2, None))
    assert one < 0.6
    assert two == exact == 1
