"""Simulated shots, drawn from the joint outcomes of each basis."""

from dataclasses import replace
from typing import Self

import numpy as np

from qmc_qiskit.backends import BackendError, Work, resolve_backend
from qmc_qiskit.checks import Array
from qmc_qiskit.model import Evaluator, Execution, FittedModel, predicting
from qmc_qiskit.model.randomness import next_seed

# Counts drawn at once.
MAX_ENTRIES = 2**22


class NoReferenceError(BackendError):
    """The exact prediction, or the exact outcomes under a device's noise, cannot be computed."""


def exact_winners(model: FittedModel, inputs: Array) -> Array:
    """The noiseless prediction that shots are compared with."""
    try:
        return predicting.exact_winners(model, inputs)
    except MemoryError as error:
        raise NoReferenceError(f"No exact reference can be computed. {error}") from None


class Resampler:
    """Draws whole outcomes, so that observables read from the same shots stay correlated.

    From probabilities it draws with replacement. From measured counts it draws without, so each
    draw is distributed exactly as a smaller run on that device.

    Args:
        model: It is measured once, here.
        execution: Where that happens.
        inputs: The encoded rows.
        rng: For the shots, if there are any.
    """

    def __init__(
        self,
        model: FittedModel,
        execution: Execution,
        inputs: Array,
        rng: np.random.Generator | None = None,
    ):
        evaluator = Evaluator(model.circuit, model.observables, execution)
        request, weights = evaluator.request(outcomes=True), model.parameters.circuit
        identity, work = (inputs, weights, request.shots), [Work(len(inputs), request)]
        with evaluator.call(identity, work, next_seed(rng)) as seed:
            result = evaluator.evaluate(inputs, weights, request, np.random.default_rng(seed))
        self.backend, self.bases, self.values = evaluator.name, evaluator.bases, result.values
        self.simulator, self._rule = result.simulator, model.rule
        self._measured = result.standard_errors is not None
        self._tables = []
        for index, (basis, outcomes) in enumerate(zip(self.bases, result.outcomes, strict=True)):
            inverse = result.inverse_readout[index] if result.inverse_readout else None
            # Outcomes that score alike are one.
            scores, merged = np.unique(
                basis.scores(outcomes.bits, inverse), axis=0, return_inverse=True
            )
            table = np.zeros((len(outcomes), len(scores)), outcomes.weights.dtype)
            entries = outcomes.weights.tocoo()
            np.add.at(table, (entries.row, merged.ravel()[entries.col]), entries.data)
            self._tables.append((table, scores))

    @classmethod
    def exact(cls, model: FittedModel, execution: Execution, inputs: Array) -> Self:
        """From the outcome probabilities under the noise of the execution's backend."""
        try:
            backend = resolve_backend(execution.backend).without_shot_noise()
            return cls(model, replace(execution, backend=backend, shots=None), inputs)
        except (MemoryError, BackendError) as error:
            raise NoReferenceError(f"No exact reference can be computed. {error}") from None

    def winners(self, shots: int, repeats: int, rng: np.random.Generator) -> Array:
        """Shape (repeats, N). The predicted classes at `shots` per basis."""
        step = max(1, MAX_ENTRIES // sum(table.size for table, _ in self._tables))
        blocks = []
        for start in range(0, repeats, step):
            values = np.empty((min(step, repeats - start), *self.values.shape))
            for basis, (table, scores) in zip(self.bases, self._tables, strict=True):
                counts = self._counts(table, shots, len(values), rng)
                values[:, :, basis.terms] = counts @ scores / shots
            blocks.append(self._rule.winners(values, rng))
        return np.concatenate(blocks)

    def _counts(self, table: Array, shots: int, repeats: int, rng: np.random.Generator) -> Array:
        if self._measured:
            draws = [rng.multivariate_hypergeometric(row, shots, repeats) for row in table]
            return np.stack(draws, axis=1)
        return rng.multinomial(shots, table / table.sum(axis=1)[:, None], (repeats, len(table)))
