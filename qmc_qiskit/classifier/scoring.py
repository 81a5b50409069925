"""How a search scores a fitted candidate: exactly, with shots, or for a budget on a chip."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import _safe_indexing

from qmc_qiskit import checks
from qmc_qiskit.backends import Backend, Device, Estimate, resolve_backend
from qmc_qiskit.classifier.estimator import QuantumClassifier
from qmc_qiskit.classifier.rows import encoded
from qmc_qiskit.classifier.states import are_states
from qmc_qiskit.ibm import IBMRuntime
from qmc_qiskit.ibm.scales import as_expected
from qmc_qiskit.model import Execution, predicting

# With shots, a fold's rows are measured again until there are so many predictions.
SAMPLED_PREDICTIONS = 1000


@dataclass(frozen=True)
class Accuracy:
    """Scores a fitted classifier on another backend, and leaves it where it is.

    Attributes:
        backend: A backend that is not billed.
        shots: The shots per basis, unless `executions` takes their place.
        mitigation: As the classifier takes it.
        executions: How often a chip may run for one row, over all bases.
        states: One row, if the rows are states. Its form decides which circuit a chip runs.
    """

    backend: Backend
    shots: int | None = None
    mitigation: str | None = None
    executions: int | None = None
    states: Any = None

    @classmethod
    def on(
        cls,
        device: Any,
        shots: Any,
        mitigation: str | None,
        usual: QuantumClassifier,
        X: Any = None,
    ) -> Self:
        """The score that gives each candidate the executions that `usual` takes for `shots`."""
        shots = None if shots is None else checks.count("shots", shots)
        if device is None:
            return cls(resolve_backend("native"), shots)
        backend = resolve_backend(device)
        if isinstance(backend, IBMRuntime):
            backend, _ = as_expected(backend.rehearsal(exact=shots is None), backend.journal)
        elif shots is None:
            backend = backend.without_shot_noise()
        if backend.billed:
            raise ValueError(f"A search never runs on a billed backend, such as {backend.name}.")
        if shots is None or not isinstance(backend, Device):
            return cls(backend, shots, mitigation)
        states = _safe_indexing(X, [0]) if are_states(X) else None
        row = _one_row(usual, backend, states)
        if isinstance(device, str):  # A name leaves the number of copies open.
            backend = replace(backend, copies="auto")
        return cls(backend, shots, mitigation, math.ceil(shots / row.copies) * row.circuits, states)

    def copies(self, clf: QuantumClassifier) -> int:
        """How many regions of the chip would run `clf` at once."""
        return 1 if self.executions is None else _one_row(clf, self.backend, self.states).copies

    def execution(self, clf: QuantumClassifier) -> dict[str, Any]:
        """The settings under which `clf` is scored."""
        backend, shots = self.backend, self.shots
        if self.executions is not None:
            assert isinstance(backend, Device)
            row = _one_row(clf, backend, self.states)
            if row.circuits > self.executions:
                raise ValueError(f"{row.circuits} bases do not fit {self.executions} executions.")
            backend = replace(backend, copies=row.copies)
            shots = self.executions // row.circuits * row.copies
        return {"backend": backend, "shots": shots, "mitigation": self.mitigation}

    def check(self, clf: QuantumClassifier, X: Any) -> None:
        """Raise the error that scoring `clf` would, at the cost of one row."""
        self._moved(clf).measure(_safe_indexing(X, [0]))

    def __call__(self, clf: QuantumClassifier, X: Any, y: Any, sample_weight: Any = None) -> float:
        repeats = -(-SAMPLED_PREDICTIONS // len(y)) if self.shots else 1
        rows = np.tile(np.arange(len(y)), repeats)
        right = self._moved(clf).measure(_safe_indexing(X, rows)).labels == np.ravel(y)[rows]
        weights = None if sample_weight is None else sample_weight[rows]
        return float(np.average(right, weights=weights))

    def _moved(self, clf: QuantumClassifier) -> QuantumClassifier:
        # The copies were counted on this backend, so its placed circuits serve again.
        return copy.copy(clf).set_params(**self.execution(clf) | {"backend": self.backend})


def _one_row(clf: QuantumClassifier, backend: Backend, states: Any) -> Estimate:
    """A row at one shot. Its circuits are the model's bases."""
    model = clf.fitted_model_
    if states is not None:
        model = encoded(clf, model, states, in_gates=True).model
    return predicting.estimate(model, Execution(backend, 1, None, "auto"), 1, None)
