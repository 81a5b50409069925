import numpy as np
import pandas as pd
import pytest

from qmc_qiskit.training.splitting import fold_numbers


def test_folds_share_the_rows_and_each_class_evenly():
    y = np.random.default_rng(0).permutation(np.repeat(list("abc"), [23, 9, 2]))
    numbers = fold_numbers(y, 5, np.random.default_rng(0))
    counts = pd.crosstab(y, numbers).to_numpy()
    assert np.ptp(counts, axis=1).tolist() == [1, 1, 1]
    assert sorted(counts.sum(axis=0)) == [6, 7, 7, 7, 7]
    assert (numbers != fold_numbers(y, 5, np.random.default_rng(1))).any()


@pytest.mark.parametrize(("y", "message"), [("aabb", "4 rows"), ("aaabbc", r"one: \['c'\]")])
def test_folds_that_cannot_be_made_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        fold_numbers(np.array(list(y)), 5, np.random.default_rng(0))
