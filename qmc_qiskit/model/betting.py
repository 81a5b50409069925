"""The sequential test for classes whose shots can take any bounded score.

For a class and a rival, let X be the difference of their scores on one shot, divided by the most
that it can be. For 0 <= b < 1 and x >= -1, `exp(b x - psi(b) x^2) <= 1 + b x`, where
`psi(b) = -log(1 - b) - b`. If the class is not really ahead, the product of these factors over the
shots is therefore a supermartingale, and so is its mean over several b. Ville's inequality then
gives the same bound as in `sequential`.

Bases and copies have means of their own. Each takes the same number of shots in a round, and
`1 + b x <= exp(b x)`, so only the sum of those means matters.
"""

import math

import numpy as np
from scipy.special import logsumexp

from qmc_qiskit.backends import Outcomes
from qmc_qiskit.checks import Array
from qmc_qiskit.observables import Basis

# Large bets settle a clear row soon, and small ones a close row at all.
BETS = np.array([0.9, 0.7, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01])


class Wagers:
    """Keeps the scores of all rounds so far, and tests each row's leader against its rivals.

    Args:
        bases: The bases that measure the T terms.
        coefficients: Each class's coefficient of each term, shape (K, T).
        offsets: All that is added to the K classes' values before they are compared.
    """

    def __init__(self, bases: tuple[Basis, ...], coefficients: Array, offsets: Array):
        self._bases, self._share = bases, offsets / len(bases)
        self._coefficients = [coefficients[:, basis.terms] for basis in bases]
        excess = np.array([self._largest_excess(k) for k in range(len(offsets))])
        self._largest = np.maximum(excess, excess.T)
        self._scored: list[tuple[Array, Outcomes, Array]] = []

    def add(self, rows: Array, outcomes: tuple[Outcomes, ...], rng: np.random.Generator) -> None:
        """Keep a round. Its `rows` are in rising order and were all in the round before."""
        for basis, coefficients, part in zip(
            self._bases, self._coefficients, outcomes, strict=True
        ):
            scores = [basis.scores(part.bits[chunk]) @ coefficients.T for chunk in part.chunks()]
            self._scored.append((rows, part, np.concatenate(scores) + self._share))

    def settled(self, rows: Array, confidence: float) -> Array:
        """Whether each row's leader has beaten every rival."""
        rounds = [
            (part.weights[np.searchsorted(measured, rows)].tocoo(), scores)
            for measured, part, scores in self._scored
        ]
        totals = np.sum([counts @ scores for counts, scores in rounds], axis=0)
        leader, squares = totals.argmax(axis=1), np.zeros(totals.shape)
        for counts, scores in rounds:
            ahead = scores[counts.col, leader[counts.row]][:, None] - scores[counts.col]
            np.add.at(squares, counts.row, counts.data[:, None] * ahead**2)
        largest = np.where(self._largest[leader] > 0, self._largest[leader], np.inf)[..., None]
        sums = (totals.max(axis=1, keepdims=True) - totals)[..., None] / largest
        evidence = BETS * sums + (np.log1p(-BETS) + BETS) * squares[..., None] / largest**2
        n_classes = totals.shape[1]
        bound = math.log(len(BETS) * n_classes / (1 - confidence))
        return (logsumexp(evidence, axis=-1) >= bound).sum(axis=1) == n_classes - 1

    def _largest_excess(self, k: int) -> Array:
        """Find the most by which each of the K classes can exceed class k on any one shot."""
        by_basis = []
        for basis, coefficients in zip(self._bases, self._coefficients, strict=True):
            low, high = basis.score_range()
            excess = coefficients - coefficients[k]
            by_basis.append(np.maximum(excess * low, excess * high).sum(axis=1))
        return np.max(by_basis, axis=0) + self._share - self._share[k]
