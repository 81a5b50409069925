"""What an audit sets beside a model, and how one of those is run on folds."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.config.data import Data
from qmc_qiskit.studies.tasks import TableRow
from qmc_qiskit.training.splitting import fold_numbers, held_out_counts, held_out_mask

Kind = Literal["model", "ablation", "observables", "surrogate", "kernel", "classical"]
MODEL, NO_ENTANGLEMENT, FROZEN = "model", "no entanglement", "frozen circuit"
READ_EVERYWHERE = "no entanglement, trained observables"
MAJORITY, TUNED_SVC, ON_DEVICE = "majority class", "SVC", "model under noise"


class Fitted(NamedTuple):
    """A function from rows to labels, how many numbers it has learned, and any other figures."""

    predict: Callable[[Data], Array]
    n_parameters: int
    figures: TableRow = {}  # noqa: RUF012


class Contender(NamedTuple):
    """A way to learn from some rows with a seed. The `note` says what its name does not."""

    name: str
    kind: Kind
    fit: Callable[[Data, int], Fitted]
    note: str = ""

    @property
    def is_tuned(self) -> bool:
        """Whether what it learns depends on the scoring."""
        return self.kind in ("surrogate", "kernel", "classical")


class Run(NamedTuple):
    """One cross-validation.

    Attributes:
        folds: Their number.
        split_seed: It deals the rows out to them.
        seed: That of the fits.
        share: How much of each fold's training rows is used.
    """

    folds: int
    split_seed: int
    seed: int
    share: float = 1.0

    def fold_of_rows(self, y: Array) -> Array:
        return fold_numbers(y, self.folds, np.random.default_rng(self.split_seed))

    def rows(self, contender: Contender, data: Data) -> list[TableRow]:
        """For each fold, which of its rows were labelled right, and what that took."""
        numbers, rows = self.fold_of_rows(data.y), []
        for fold in range(self.folds):
            test, start = data.take(numbers == fold), time.perf_counter()
            train = data.take(self._thinned(np.flatnonzero(numbers != fold), data.y))
            fitted = contender.fit(train, self.seed)
            rows.append(
                {
                    "right": "".join(np.where(fitted.predict(test) == test.y, "1", "0")),
                    "seconds": time.perf_counter() - start,
                    "parameters": int(fitted.n_parameters),
                    "rows": len(train.y),
                    **fitted.figures,
                }
            )
        return rows

    def right(self, rows: list[TableRow], y: Array) -> Array:
        """Shape (N,). From the `rows` of a run, 1 where a row of the data was labelled right."""
        right = np.empty(len(y))
        order = np.argsort(self.fold_of_rows(y), kind="stable")
        right[order] = list(map(int, "".join(row["right"] for row in rows)))
        return right

    def _thinned(self, rows: Array, y: Array) -> Array:
        """Every class keeps a row, and a smaller share's rows are among those of a larger one."""
        counts = held_out_counts(y[rows], 1 - self.share, np.floor)
        rng = np.random.default_rng(self.split_seed)
        return rows[~held_out_mask(y[rows], counts, lambda own, n: rng.permutation(own)[:n])]
