"""From the rows that each run got right to the tables of an audit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from qmc_qiskit.audit.contender import MODEL, ON_DEVICE, Contender, Run
from qmc_qiskit.checks import Array
from qmc_qiskit.studies.tasks import TableRow
from qmc_qiskit.training.intervals import paired_difference, share_score

SCORINGS = ("accuracy", "balanced_accuracy")


class Scores:
    """The finished runs of an audit.

    Args:
        y: The labels.
        scoring: One of `SCORINGS`.
        runs: The repeated cross-validations that every contender has had.
        rows: By a contender's name and a run, what `Run.rows` gave.
    """

    def __init__(
        self,
        y: Array,
        scoring: str,
        runs: Sequence[Run],
        rows: Mapping[tuple[str, Run], list[TableRow]],
    ):
        self._y, self._runs, self._rows = y, runs, rows
        _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
        weight = np.ones(len(y)) if scoring == "accuracy" else 1 / counts[classes]
        self._shares = weight / weight.sum()

    def table(self, contenders: Sequence[Contender]) -> pd.DataFrame:
        """A row for each contender. The intervals of all differences hold together."""
        ours, records = self._right(MODEL), []
        for contender in contenders:
            theirs = self._right(contender.name)
            folds = [row for run in self._runs for row in self._rows[contender.name, run]]
            ends = (0.0, 0.0, 0.0)
            if contender.name != MODEL:
                ends = self._difference(ours - theirs, len(contenders) - 1)
            records.append(
                {
                    "contender": contender.name,
                    "kind": contender.kind,
                    "score": self._mean(theirs.mean(axis=0)),
                    "parameters": round(np.median([row["parameters"] for row in folds])),
                    "seconds": float(np.median([row["seconds"] for row in folds])),
                    **dict(
                        zip(("difference", "difference_low", "difference_high"), ends, strict=True)
                    ),
                    "note": contender.note,
                }
            )
        return pd.DataFrame(records)

    def learning_curve(self, names: Sequence[str]) -> pd.DataFrame:
        """On the first repeat's folds, the score by the number of training rows."""
        records, first = [], self._runs[0]
        for (name, run), rows in self._rows.items():
            if name in names and run._replace(share=1.0) == first:
                score = share_score(self._score(name, run), 1 / np.sum(self._shares**2))
                n_rows = round(np.mean([row["rows"] for row in rows]))
                records.append((name, n_rows, *score))
        table = pd.DataFrame(
            records, columns=["contender", "rows", "score", "score_low", "score_high"]
        )
        return table.sort_values("rows", kind="stable", ignore_index=True)

    def over_seeds(self) -> pd.DataFrame:
        """On the first repeat's folds, the model's score from each seed."""
        first = self._runs[0]
        runs = [
            run
            for name, run in self._rows
            if name == MODEL and run._replace(seed=first.seed) == first
        ]
        return pd.DataFrame(
            [(run.seed, self._score(MODEL, run)) for run in runs], columns=["seed", "score"]
        )

    def on_device(self) -> pd.DataFrame:
        """On the first repeat's folds, the model's score under noise. It is empty without a run."""
        columns = ["device", "shots", "score", "exact_score", "rows", "qpu_seconds"]
        if (rows := self._rows.get((ON_DEVICE, first := self._runs[0]))) is None:
            return pd.DataFrame(columns=columns)
        scores = self._score(ON_DEVICE, first), self._score(MODEL, first)
        record = rows[0]["backend"], rows[0]["shots"], *scores, len(self._y), rows[0]["qpu_seconds"]
        return pd.DataFrame([record], columns=columns)

    def _mean(self, by_row: Array) -> float:
        """It is rounded, so that equal scores are equal."""
        return round(float(by_row @ self._shares), 12)

    def _right(self, name: str) -> Array:
        """Shape (repeats, N)."""
        return np.array([run.right(self._rows[name, run], self._y) for run in self._runs])

    def _score(self, name: str, run: Run) -> float:
        return self._mean(run.right(self._rows[name, run], self._y))

    def _difference(self, gains: Array, n_comparisons: int) -> tuple[float, float, float]:
        """From each repeat's and row's gain, the mean with its interval."""
        n_folds, shares = self._runs[0].folds, self._shares
        by_fold = []
        for run, own in zip(self._runs, gains, strict=True):
            numbers = run.fold_of_rows(self._y)
            by_fold += list(np.bincount(numbers, own * shares) / np.bincount(numbers, shares))
        by_row = gains.mean(axis=0)
        mean = self._mean(by_row)
        # Folds can agree by chance, but no estimate is surer than its rows, nor than one more miss.
        least = float(np.sum((shares * (by_row - mean)) ** 2) + shares.max() ** 2)
        found = paired_difference(np.array(by_fold), 1 / n_folds, n_comparisons, least)
        return (
            mean,
            max(mean + found.low - found.value, -1),
            min(mean + found.high - found.value, 1),
        )
