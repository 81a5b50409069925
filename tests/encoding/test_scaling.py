import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from support import TESTS, quick

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.datasets import blobs8, tetrominoes
from qmc_qiskit.encoding import IncompleteRowWarning, OutOfRangeWarning, Scaling
from qmc_qiskit.migrations.keys import is_plain

pytestmark = pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
both_scalings = pytest.mark.parametrize("standardise", [False, True])

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
SKEWED = np.random.default_rng(0).lognormal(0, 1.5, (600, 2))
CLEAN = {
    "iris": IRIS,
    "wine": datasets.load_wine().data,
    "digits": datasets.load_digits().data,
    "blobs with rare classes": blobs8(2000, imbalance=0.01)[0],
    "tetrominoes": tetrominoes()[0],
    "pixels of dark images": datasets.load_digits().data.reshape(-1, 1) ** 3,
    "a rare flag": np.repeat([[0.0], [1.0]], [499, 1], axis=0),
    "rare values": np.repeat([[0.0], [1.0], [500.0]], [495, 4, 1], axis=0),
    "a constant": np.ones((30, 1)),
    "one row": np.ones((1, 2)),
}


def fitted(X, feature_range=None, standardise=False):
    return Scaling.fit(X, (0, 1), feature_range, standardise=standardise)


@both_scalings
@pytest.mark.parametrize("name", CLEAN)
def test_clean_columns_keep_plain_min_max(name, standardise):
    X = CLEAN[name]
    scaling = fitted(X, None, standardise)
    assert is_plain(scaling)
    assert np.array_equal(scaling(X), fitted(X, "minmax", standardise)(X))


@both_scalings
def test_minmax_and_explicit_ranges_are_never_robust(standardise):
    reference = StandardScaler() if standardise else MinMaxScaler()
    scaling = fitted(SKEWED, "minmax", standardise)
    assert is_plain(scaling)
    assert np.allclose(scaling(SKEWED), reference.fit_transform(SKEWED), atol=1e-12)
    unit = np.minimum(SKEWED, 8) / 8
    wanted = (unit - 0.5) * 12**0.5 if standardise else unit
    assert np.allclose(fitted(SKEWED, (0, 8), standardise)(SKEWED), wanted, atol=1e-12)


@pytest.mark.parametrize("encoding", ["angle", "linear"])
def test_one_wild_row_costs_iris_nothing(encoding):
    X, X_test, y, y_test = train_test_split(IRIS, SPECIES, test_size=0.4, random_state=0)
    clf = QuantumClassifier(
        backend="native", encoding=encoding, entanglement="ring", random_state=0
    )
    clean = clf.fit(X, y).score(X_test, y_test)
    with pytest.warns(OutOfRangeWarning, match="1 of 91 rows"):
        clf.fit(np.vstack([X, [999] * 4]), [*y, 2])
    assert clf.score(X_test, y_test) >= clean - 0.02


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_features_are_learned(sign):
    product = SKEWED.prod(axis=1)
    X, y = sign * SKEWED, np.digitize(product, np.quantile(product, [1 / 3, 2 / 3]))
    clf = QuantumClassifier(backend="native", random_state=0).fit(X[:400], y[:400])
    assert clf.score(X[400:], y[400:]) >= 0.93


@pytest.mark.parametrize("wild", [[999], [-999, 999], [300, 999, 1e9], [-999] * 30])
@pytest.mark.parametrize("column", [IRIS[:, 3], np.arange(150) % 5.0])
def test_outliers_leave_the_range_to_the_other_rows_and_stay_apart(column, wild):
    X = np.concatenate([column, wild])[:, None]
    scaling = fitted(X)
    usual, outliers = np.split(scaling(X), [len(column)])
    assert not is_plain(scaling)
    assert np.ptp(usual) > 0.7
    assert np.abs(outliers - usual.T).min() > 0.1


@pytest.mark.parametrize("X", [SKEWED, -SKEWED, SKEWED.round(), np.maximum(SKEWED - 1, 0)])
def test_a_skewed_column_keeps_its_order_and_fills_the_range(X):
    X = np.sort(X, axis=0)
    scaled, standard = fitted(X)(X), fitted(X, standardise=True)(X)
    assert (np.diff(scaled, axis=0) >= 0).all()
    assert np.allclose(scaled[[0, -1]].T, [0, 1])
    assert (np.ptp(scaled[100:500], axis=0) > 0.3).all()
    assert np.allclose([standard.mean(axis=0), standard.std(axis=0)], [[0], [1]])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_is_far_only_on_its_own_scale(sign):
    scaling = fitted(sign * SKEWED)
    with warnings.catch_warnings(action="error"):
        scaling(sign * SKEWED)
    for value in (1e6, -1e3):
        with pytest.warns(OutOfRangeWarning, match="feature 1,"):
            assert np.isfinite(fitted(sign * SKEWED)(sign * np.array([[1, value]]))).all()


def test_a_saved_model_keeps_its_robust_scaling(tmp_path):
    X = np.column_stack([SKEWED[:150, 0], [999, *IRIS[1:, 2]]])
    clf = quick(epochs=1).fit(X, SPECIES)
    clf.save(tmp_path / "model.qmc")
    assert np.array_equal(QuantumClassifier.load(tmp_path / "model.qmc").encode(X), clf.encode(X))
    again = Scaling.from_arrays(fitted(X).to_arrays(), 2)
    assert np.array_equal(again(X), fitted(X)(X))
    assert not is_plain(again)


def test_the_scaling_of_a_format_1_file_reads_as_it_was_written():
    with np.load(TESTS / "data" / "format_1_model.qmc") as file:
        arrays = dict(file)
    low, high, origin, factor, shift = (
        arrays[f"scaling_{name}"] for name in ("low", "high", "origin", "factor", "shift")
    )
    X = np.linspace(low - 1, high + 1)
    scaling = Scaling.from_arrays(arrays, len(low))
    assert is_plain(scaling)
    assert np.array_equal(scaling(X), (np.clip(X, low, high) - origin) * factor + shift)


@pytest.mark.parametrize(
    "damage",
    [
        {"scaling_low": np.zeros(3)},
        {"scaling_low": np.full(4, 100.0)},
        {"scaling_low": np.full(4, -np.inf)},
        {"scaling_factor": np.full(4, np.nan)},
        {"scaling_shift": None},
    ],
)
def test_a_damaged_scaling_is_refused(damage):
    arrays = {k: v for k, v in (fitted(IRIS).to_arrays() | damage).items() if v is not None}
    with pytest.raises(ValueError, match="the scaling"):
        Scaling.from_arrays(arrays, 4)


@pytest.mark.parametrize("feature_range", ["robust", "01", (1, 0), (0, [1, 2])])
def test_a_bad_feature_range_names_the_choices(feature_range):
    with pytest.raises(ValueError, match="None, 'minmax' or"):
        fitted(IRIS, feature_range)


@both_scalings
@pytest.mark.parametrize("seed", range(5))
def test_whole_weights_scale_like_repeated_rows(seed, standardise):
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.lognormal(0, 1.5, (60, 3)) * [1, -1, 1], rng.standard_cauchy((60, 3))])
    weight = rng.integers(1, 4, 60) ** 3
    weighted = Scaling.fit(X, (0, 1), None, standardise=standardise, weight=weight.astype(float))
    repeated = fitted(X.repeat(weight, axis=0), standardise=standardise)
    assert not is_plain(repeated)
    for name, part in repeated.to_arrays().items():
        np.testing.assert_allclose(weighted.to_arrays()[name], part, rtol=1e-10)


def test_equal_fractional_weights_scale_like_none():
    weighted = Scaling.fit(SKEWED, (0, 1), None, standardise=True, weight=np.full(600, 1 / 1024))
    np.testing.assert_allclose(weighted(SKEWED), fitted(SKEWED, standardise=True)(SKEWED))


@pytest.mark.parametrize("encoding", ["angle", "linear"])
def test_a_fit_with_whole_weights_equals_one_on_repeated_rows(encoding):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": SKEWED[:40, 0], "kind": rng.choice(["a", "b", "c"], 40)})
    weight, y = np.where(X["kind"] == "c", 9, rng.integers(0, 3, 40)), rng.integers(0, 2, 40)
    X = X.mask(rng.random(X.shape) < 0.2)
    settings = {"encoding": encoding, "batch_size": None, "epochs": 3, "random_state": 0}
    weighted = QuantumClassifier(**settings).fit(X, y, weight)
    repeated = QuantumClassifier(**settings).fit(X.loc[X.index.repeat(weight)], y.repeat(weight))
    with pytest.warns(IncompleteRowWarning):
        np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


def test_a_large_table_is_standardised_without_working_copies():
    X = np.random.default_rng(0).random((4000, 250))
    tracemalloc.start()
    scaled = Scaling.fit(X, (0, 1), "minmax", standardise=True)(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * X.nbytes
    np.testing.assert_allclose(scaled, StandardScaler().fit_transform(X), atol=1e-12)
