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
from qmc_qiskit.config.data import Data, Split

BASELINES: dict[str, Callable[[], Any]] = {
    "SVC": SVC,
    "linear": functools.partial(LogisticRegression, max_iter=1000),
}
# An SVC's time grows with the square of the rows.
MAX_SVC_ROWS = 10_000


def baseline_labels(name: str, splits: Sequence[Split]) -> Array:
    """What a baseline predicts for the test rows of each split in turn."""
    return np.concatenate([_predicted(name, train, test) for train, test in splits])


def fit_forest(train: Data, seed: int) -> Callable[[Data], Array]:
    """A random forest on the features or pixels, as a function from rows to labels."""
    from sklearn.ensemble import RandomForestClassifier

    return _fitted(RandomForestClassifier(random_state=seed), train)


def _predicted(name: str, train: Data, test: Data) -> Array:
    return _fitted(BASELINES[name](), train, MAX_SVC_ROWS if name == "SVC" else None)(test)


def _fitted(estimator: Any, train: Data, max_rows: int | None = None) -> Callable[[Data], Array]:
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
    rows = np.random.default_rng(0).permutation(len(X))[:max_rows]
    model = make_pipeline(columns, estimator).fit(X.iloc[rows], train.y[rows])
    return lambda data: np.asarray(model.predict(_frame(data)))


def _frame(data: Data) -> pd.DataFrame:
    """Numbers, truth values and pixels as floats, and categories as text, in numbered columns."""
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
