"""Sequential measurement: growing rounds, until a row's winner is settled.

For two classes, count the shots that favour the one (a) and the other (b). If the first is not
really ahead, the Bayes factor for "a is more likely than b" under a uniform prior on (1/2, 1) is a
supermartingale. By Ville's inequality it ever reaches K / (1 - confidence) with a chance of at
most (1 - confidence) / K, however often one looks. A row stops when its leader passes that bound
against every rival, so the chance that any class wins wrongly is at most 1 - confidence.

Since a - b is the difference between the two classes' counts of high scores, only the class with
the most can beat all rivals. So K pairs are tested for each row, and not K^2.

Copies may differ from each other. Every execution takes one shot from each, and a product of
factors with a given sum is largest when they are equal, so the bound holds for their mean.

This needs classes that each score a shot high or low. Sums and offsets take the test in `betting`.
"""

import math

import numpy as np
from scipy.special import betainc, betaln

from qmc_qiskit.backends import Evaluation, Outcomes, Work
from qmc_qiskit.checks import Array
from qmc_qiskit.model.betting import Wagers
from qmc_qiskit.model.decision import DecisionRule
from qmc_qiskit.model.evaluator import Evaluator
from qmc_qiskit.observables import Basis

FIRST_ROUND = 16
# On a device, the worst case may cost this many times one job at the cap.
MAX_OVERHEAD = 1.25
# Pairs of classes whose shots are matched at once.
MAX_PAIRS = 2**18


def rounds(evaluator: Evaluator, n_rows: int) -> list[Work]:
    """Plan rounds that double up to the cap, or fewer where a device's overhead per job is high."""
    request = evaluator.request(outcomes=True)
    if request.shots is None:
        raise ValueError(
            "A sequential measurement needs shots: they are its cap. "
            "Set shots, or leave out confidence."
        )
    if evaluator.execution.mitigation is not None:
        raise ValueError("A sequential measurement tests raw counts, so it refuses mitigation.")
    cap = request.shots
    doublings = max(0, math.ceil(math.log2(cap / FIRST_ROUND)))

    def work(totals: list[int]) -> list[Work]:
        steps = np.diff([0, *totals, cap]).tolist()
        return [Work(n_rows, request._replace(shots=step)) for step in steps if step]

    chosen = work([FIRST_ROUND << i for i in range(doublings)])
    if evaluator.on_device:
        allowed = MAX_OVERHEAD * evaluator.estimate(work([])).device_seconds
        looks = doublings
        while evaluator.estimate(chosen).device_seconds > allowed:
            looks -= 1
            chosen = work(np.geomspace(FIRST_ROUND, cap, looks + 2)[1:-1].astype(int).tolist())
    return chosen


def measure(
    evaluator: Evaluator,
    rule: DecisionRule,
    X: Array,
    weights: Array,
    workload: list[Work],
    confidence: float,
    rng: np.random.Generator,
) -> tuple[Evaluation, Array, Array]:
    """The pooled evaluation, each row's total shots, and whether each row was decided."""
    bases, observables, n_rows = evaluator.bases, evaluator.observables, len(X)
    tally: Tally | Wagers
    if observables.terms is observables and rule.offsets is None:
        tally = Tally(bases, n_rows)
    else:
        tally = Wagers(bases, observables.coefficients, rule.shifted(observables.offsets))
    shots, active = np.zeros(n_rows, dtype=np.int64), np.arange(n_rows)
    parts, rows = [], []
    for work in workload:
        parts.append(evaluator.evaluate(X[active], weights, work.request, rng))
        rows.append(active)
        shots[active] += sum(outcomes.weights.sum(axis=1) for outcomes in parts[-1].outcomes)
        tally.add(active, parts[-1].outcomes, rng)
        active = active[~tally.settled(active, confidence)]
        if not len(active):
            break
    by_basis = zip(*(part.outcomes for part in parts), strict=True)
    pooled = [Outcomes.total(outcomes, rows, n_rows) for outcomes in by_basis]
    result = Evaluation.of_outcomes(bases, pooled, sampled=True).scored(observables, bases)
    result.job_ids = tuple(job for part in parts for job in part.job_ids)
    by_copy = [part.copy_values for part in parts if part.copy_values is not None]
    if by_copy:
        result.copy_values = np.zeros(by_copy[0].shape)
        for measured, part, values in zip(rows, parts, by_copy, strict=True):
            taken = sum(outcomes.weights.sum(axis=1) for outcomes in part.outcomes)
            result.copy_values[measured] += (taken / shots[measured])[:, None, None] * values
    result.simulator = parts[0].simulator
    return result, shots, ~np.isin(np.arange(n_rows), active)


class Tally:
    """Counts, over all rounds so far, the shots on which classes scored high.

    Within a basis, the outcomes show which classes scored high together. Shots of different bases
    are independent, so they are paired at random, once, and only those counts need keeping.
    """

    def __init__(self, bases: tuple[Basis, ...], n_rows: int):
        self._bases = bases
        basis_of = np.empty(sum(len(basis.terms) for basis in bases), dtype=int)
        for index, basis in enumerate(bases):
            basis_of[list(basis.terms)] = index
        self._pairs = np.nonzero(basis_of[:, None] < basis_of)
        self._high = np.zeros((n_rows, len(basis_of)), dtype=np.int64)
        self._both_across_bases = np.zeros((n_rows, len(self._pairs[0])), dtype=np.int32)
        self._rounds: list[tuple[Array, tuple[Outcomes, ...]]] = []

    def add(self, rows: Array, outcomes: tuple[Outcomes, ...], rng: np.random.Generator) -> None:
        """Count a round. Its `rows` are in rising order and were all in the round before."""
        self._rounds.append((rows, outcomes))
        high = np.empty((len(rows), self._high.shape[1]), dtype=np.int64)
        for basis, part in zip(self._bases, outcomes, strict=True):
            high[:, basis.terms] = part.weights @ _scored_high(basis, part)
        self._high[rows] += high
        (a, b), shots = self._pairs, int(outcomes[0].weights[[0]].sum())
        size = max(1, MAX_PAIRS // max(len(a), 1))
        for start in range(0, len(rows), size):
            block = high[start : start + size]
            both = rng.hypergeometric(block[:, a], shots - block[:, a], block[:, b])
            self._both_across_bases[rows[start : start + size]] += both

    def settled(self, rows: Array, confidence: float) -> Array:
        """Whether each row's leader has beaten every rival."""
        return settled(*self.against_leader(rows), confidence)

    def against_leader(self, rows: Array) -> tuple[Array, Array]:
        """The shots that favour each row's leader over each class, and the reverse; each (N, K)."""
        high = self._high[rows]
        leader, both = high.argmax(axis=1), np.zeros_like(high)
        for measured, outcomes in self._rounds:
            for basis, part in zip(self._bases, outcomes, strict=True):
                scored = _scored_high(basis, part)
                column = np.full(high.shape[1], -1)
                column[list(basis.terms)] = range(len(basis.terms))
                counts = part.weights[np.searchsorted(measured, rows)].tocoo()
                leading = column[leader[counts.row]]
                counts.data = counts.data * (leading >= 0) * scored[counts.col, leading]
                both[:, basis.terms] += counts @ scored
        for own, rival in (self._pairs, self._pairs[::-1]):
            row, pair = np.nonzero(leader[:, None] == own)
            both[row, rival[pair]] = self._both_across_bases[rows[row], pair]
        return high.max(axis=1, keepdims=True) - both, high - both


def settled(wins: Array, losses: Array, confidence: float) -> Array:
    """Whether each row's leader has beaten every rival, given its (N, K) wins and losses."""
    n_classes, a, b = wins.shape[1], wins + 1, losses + 1
    with np.errstate(divide="ignore"):
        evidence = (a + b - 1) * math.log(2) + betaln(a, b) + np.log(betainc(b, a, 0.5))
    beaten = (evidence >= math.log(n_classes / (1 - confidence))) & (a > b)
    return beaten.sum(axis=1) == n_classes - 1


def _scored_high(basis: Basis, outcomes: Outcomes) -> Array:
    """One where a distinct outcome scores a class of the basis above zero, and else zero."""
    return (basis.scores(outcomes.bits) > 0).astype(np.int64)
