import numpy as np
import pytest

from qmc_qiskit import (
    datasets,
)


def test_generated_data_sets():
    X, y = datasets.blobs8(imbalance=0.1)
    assert (X.shape, np.bincount(y).tolist()) == ((10_000, 8), [7144, 714, 714, 714, 714])
    assert np.array_equal(datasets.blobs2(seed=3)[0], datasets.blobs2(seed=3)[0])
    X, y = datasets.tetrominoes()
    assert ((X >= 0.7).sum(axis=1) == 4).all() and ((X <= 0.1).sum(axis=1) == 12).all()
    # All placements of I, O, T, S and L on a 4x4 board.
    X, y = datasets.tetrominoes(3000)
    assert [len(np.unique(X[y == k] > 0.5, axis=0)) for k in range(5)] == [8, 9, 24, 12, 24]
    X, y = datasets.solar_cells()
    assert (X.shape, np.bincount(y).tolist()) == ((368, 74, 74), [123, 123, 122])


def test_spread_widens_the_blobs_around_the_same_centres():
    (narrow, y), (wide, _) = datasets.blobs8(), datasets.blobs8(spread=2)
    assert wide[y == 0].std(axis=0) == pytest.approx(np.full(8, 2), abs=0.1)
    assert wide[y == 0].mean(axis=0) == pytest.approx(narrow[y == 0].mean(axis=0), abs=0.1)
