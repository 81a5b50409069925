"""Classical models on the same rows, to show what a circuit adds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from qmc_qiskit.checks import Array
from qmc_qiskit.config import local_paulis
from qmc_qiskit.config.data import Data, Split

BASELINES: dict[str, Callable[[], Any]] = {
    "SVC": SVC,
    "linear": functools.partial(LogisticRegression, max_iter=1000),
}
# An SVC's time grows with the square of the rows.
MAX_SVC_ROWS = 10_000
# Few states are measured several times, to make about so many rows of noisy values.
NOISY_ROWS = 1000


def baseline_labels(name: str, splits: Sequence[Split]) -> Array:
    """What a baseline predicts for the test rows of each split in turn."""
    return np.concatenate([_predicted(name, train, test) for train, test in splits])


def fit_forest(train: Data, seed: int) -> Callable[[Data], Array]:
    """A random forest on the features or pixels, as a function from rows to labels."""
    from sklearn.ensemble import RandomForestClassifier

    return _fitted(RandomForestClassifier(random_state=seed), train)


def fit_local_paulis(
    train: Data, total_shots: int | None = None, seed: int = 0
) -> Callable[[Data], Array]:
    """An SVC on states' one- and two-qubit Pauli values, as a function from rows to labels.

    With `total_shots` for each state, it also trains on values with that noise. They are not
    standardised, since that would raise pure noise to the size of the signal.
    """
    if not train.are_states:
        raise ValueError("The task 'local_paulis' needs states, as rows of complex numbers.")
    rng = np.random.default_rng(seed)

    def values(X: Array) -> Array:
        if total_shots is None:
            return local_paulis.exact_values(X)
        return local_paulis.measured_values(X, total_shots, rng)

    rows = rng.permutation(len(train.y))[:MAX_SVC_ROWS]
    if total_shots is not None:
        rows = np.tile(rows, -(-NOISY_ROWS // len(rows)))
    model = SVC(C=10).fit(values(train.amplitudes[rows]), train.y[rows])
    return lambda data: np.asarray(model.predict(values(data.amplitudes)))


def _predicted(name: str, train: Data, test: Data) -> Array:
    return _fitted(BASELINES[name](), train, MAX_SVC_ROWS if name == "SVC" else None)(test)


def fit_features(train: Data) -> Callable[[Data], Array]:
    """A function from rows to standardised numbers, with gaps filled and categories spread out."""
    X = _frame(train)
    numeric = X.select_dtypes(float).columns.tolist()
    columns = make_column_transformer(
        (
            make_pipeline(
                SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
            ),
            numeric,
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    columns.fit(X)
    return lambda data: np.asarray(columns.transform(_frame(data)))


def _fitted(estimator: Any, train: Data, max_rows: int | None = None) -> Callable[[Data], Array]:
    train = train.take(np.random.default_rng(0).permutation(len(train.y))[:max_rows])
    features = fit_features(train)
    estimator.fit(features(train), train.y)
    return lambda data: np.asarray(estimator.predict(features(data)))


def _frame(data: Data) -> pd.DataFrame:
    """Numbers, truth values and pixels as floats, and categories as text, in numbered columns.

    States become their exact one- and two-qubit Pauli values, which ignore a global phase.
    """
    if data.are_states:
        return pd.DataFrame(local_paulis.exact_values(data.amplitudes))
    if not isinstance(data.X, pd.DataFrame):
        return pd.DataFrame(np.reshape(data.X, (len(data.y), -1)), dtype=float)
    return pd.DataFrame(
        {
            position: column.to_numpy(float, na_value=np.nan)
            if pd.api.types.is_numeric_dtype(column)
            else column.astype(object).fillna("").to_numpy(str)
            for position, (_, column) in enumerate(data.X.items())
        }
    )
