"""The fits behind `train`: plain or searched, of the saved model and of each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from qmc_qiskit.backends import Device, Estimate, resolve_backend
from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.classifier.search import QuantumClassifierCV
from qmc_qiskit.cli.reporting import say
from qmc_qiskit.config.data import Data, Split
from qmc_qiskit.model import Measurement


@dataclass(frozen=True)
class Fitter:
    """A classifier as the user described it, and whether to search for its other settings."""

    clf: QuantumClassifier
    search: bool

    def check(self, *, folds: bool) -> None:
        """Refuse what would multiply a bill, or could not resume."""
        backend = resolve_backend(self.clf.backend)
        if backend.billed and (self.search or folds):
            option = "--search" if self.search else "--folds"
            raise ValueError(
                f"{option} trains many models, so it does not run on {backend.name}, which is "
                "billed. Use a simulated device, such as --backend fake_fez, and then run the "
                f"saved model with predict --backend {backend.name}, which scores itself."
            )
        if self.search and self.clf.checkpoint is not None:
            raise ValueError("--search trains many models, so it cannot go with a checkpoint.")

    def estimate(self, rows: Data, splits: Sequence[Split], *, folds: bool) -> Estimate | str:
        """The cost of all fits, and of scoring the test rows."""
        if self.search:
            return "A search trains on native and scores on a simulator: 0 QPU seconds."
        if not folds:
            return self.clf.estimate(*rows, then_predict=sum(len(test.y) for _, test in splits))
        total = self.clf.estimate(*rows)
        for number, (train, test) in enumerate(splits, 1):
            total += self._of_fold(number).estimate(*train, then_predict=len(test.y))
        return total

    def fit(self, rows: Data) -> tuple[QuantumClassifier, dict[str, Any]]:
        """Fit a classifier, and return it on the user's backend with what a search chose."""
        clf = self.clf
        if not self.search:
            return clf.fit(*rows), {}
        backend = resolve_backend(clf.backend)
        search = QuantumClassifierCV(
            estimator=clf,
            shots=clf.execution.shots,
            device=clf.backend if isinstance(backend, Device) else None,
            random_state=clf.random_state,
        ).fit(*rows)
        where = {"backend": clf.backend, "shots": clf.shots, "mitigation": clf.mitigation}
        scored = search.best_execution_
        if isinstance(backend, Device) and scored["shots"] is not None:
            where = scored
            options = f"--shots {scored['shots']} --copies {scored['backend'].copies}"
            say(f"The model was chosen for {backend.name} with {options}. Predict with those.")
        return search.best_estimator_.set_params(**where), search.best_params_

    def out_of_fold(self, splits: Sequence[Split]) -> list[Measurement]:
        """Measure each fold's test rows with a model that has not seen them."""
        results = []
        for number, (train, test) in enumerate(splits, 1):
            say(f"Fold {number} of {len(splits)}")
            clf, _ = Fitter(self._of_fold(number), self.search).fit(train)
            results.append(clf.measure(test.X))
        return results

    def _of_fold(self, number: int) -> QuantumClassifier:
        clf = clone(self.clf)
        return clf.set_params(checkpoint=clf.checkpoint and f"{clf.checkpoint}.fold{number}")
