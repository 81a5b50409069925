"""Sequential measurement: growing rounds, until a row's winner is settled.

For two classes, count the shots that favour the one (a) and the other (b). If the first is not
really ahead, the Bayes factor for "a is more likely than b" under a uniform prior on (1/2, 1) is a
supermartingale. By Ville's inequality it ever reaches K / (1 - confidence) with a chance of at
most (1 - confidence) / K, however often one looks. A row stops when its leader passes that bound
against every rival, so the chance that any class wins wrongly is at most 1 - confidence.
"""

import math

import numpy as np
from scipy.special import betainc, betaln

from qmc_qiskit.backends import Evaluation, Outcomes, Work
from qmc_qiskit.checks import Array
from qmc_qiskit.model import QuantumModel
from qmc_qiskit.observables import Basis

FIRST_ROUND = 16
# On a device, the worst case may cost this many times one job at the cap.
MAX_OVERHEAD = 1.25


def rounds(model: QuantumModel, n_rows: int) -> list[Work]:
    """The rounds up to the cap: doubling, or on a device as many as its job overhead allows."""
    request, runner = model.request(outcomes=True), model.runner
    if request.shots is None:
        raise ValueError("A sequential measurement needs shots: they are its cap.")
    if model.mitigation is not None:
        raise ValueError("A sequential measurement tests raw counts, so it refuses mitigation.")
    cap = request.shots
    doublings = max(0, math.ceil(math.log2(cap / FIRST_ROUND)))

    def work(totals: list[int]) -> list[Work]:
        steps = np.diff([0, *totals, cap]).tolist()
        return [Work(n_rows, request._replace(shots=step)) for step in steps if step]

    chosen = work([FIRST_ROUND << i for i in range(doublings)])
    if runner.on_device:
        allowed = MAX_OVERHEAD * runner.estimate(work([])).device_seconds
        looks = doublings
        while runner.estimate(chosen).device_seconds > allowed:
            looks -= 1
            chosen = work(np.geomspace(FIRST_ROUND, cap, looks + 2)[1:-1].astype(int).tolist())
    return chosen


def measure(
    model: QuantumModel,
    X: Array,
    weights: Array,
    workload: list[Work],
    confidence: float,
    rng: np.random.Generator,
) -> tuple[Evaluation, Array, Array]:
    """The pooled evaluation, each row's total shots, and whether each row was decided."""
    bases, n_rows, n_classes = model.runner.bases, len(X), model.observables.n_classes
    wins = np.zeros((n_rows, n_classes, n_classes), dtype=np.int64)
    shots, active = np.zeros(n_rows, dtype=np.int64), np.arange(n_rows)
    parts, rows = [], []
    for work in workload:
        parts.append(model.evaluate(X[active], weights, work.request, rng))
        rows.append(active)
        shots[active] += sum(outcomes.weights.sum(axis=1) for outcomes in parts[-1].outcomes)
        wins[active] += pairwise_wins(bases, parts[-1].outcomes, rng)
        active = active[~settled(wins[active], confidence)]
        if not len(active):
            break
    by_basis = zip(*(part.outcomes for part in parts), strict=True)
    pooled = [Outcomes.total(outcomes, rows, n_rows) for outcomes in by_basis]
    result = Evaluation.of_outcomes(bases, pooled, sampled=True)
    result.job_ids = tuple(job for part in parts for job in part.job_ids)
    return result, shots, ~np.isin(np.arange(n_rows), active)


def pairwise_wins(
    bases: tuple[Basis, ...], outcomes: tuple[Outcomes, ...], rng: np.random.Generator
) -> Array:
    """Shape (N, K, K). Entry (k, j) counts the shots on which k scored high and j low.

    Shots of different bases are independent, so they are paired at random.
    """
    n_classes = sum(len(basis.classes) for basis in bases)
    shots = int(outcomes[0].weights[[0]].sum())
    high = np.empty((len(outcomes[0]), n_classes), dtype=np.int64)
    both = np.empty((*high.shape, n_classes), dtype=np.int64)
    basis_of = np.empty(n_classes, dtype=int)
    for index, (basis, part) in enumerate(zip(bases, outcomes, strict=True)):
        scored = (basis.scores(part.bits) > 0).astype(np.int64)
        high[:, basis.classes], basis_of[list(basis.classes)] = part.weights @ scored, index
        for column, k in enumerate(basis.classes):
            both[:, k, basis.classes] = part.weights @ (scored * scored[:, [column]])
    a, b = np.nonzero(basis_of[:, None] < basis_of)
    both[:, a, b] = both[:, b, a] = rng.hypergeometric(high[:, a], shots - high[:, a], high[:, b])
    return high[:, :, None] - both


def settled(wins: Array, confidence: float) -> Array:
    """Whether some class of each row has beaten every rival."""
    n_classes = wins.shape[1]
    a, b = wins + 1, wins.transpose(0, 2, 1) + 1
    with np.errstate(divide="ignore"):
        evidence = (a + b - 1) * math.log(2) + betaln(a, b) + np.log(betainc(b, a, 0.5))
    beaten = (evidence >= math.log(n_classes / (1 - confidence))) & (a > b)
    return (beaten.sum(axis=2) == n_classes - 1).any(axis=1)
