"""Losses over the (N, K) values of the observables."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import kernel


class Loss(Protocol):
    """Any callable of this form can be trained on."""

    def __call__(self, values: Array, y: Array) -> tuple[Array, Array]:
        """Score the rows.

        Args:
            values: The observables' values, shape (N, K).
            y: Class indices, shape (N,).

        Returns:
            Each row's loss (N,), and its gradient by the values (N, K).
        """


@dataclass(frozen=True)
class CrossEntropy:
    """Cross entropy of `softmax(values / temperature)` (equation 12 of the paper).

    Args:
        temperature: A lower one makes the softmax sharper.

    Raises:
        ValueError: If `temperature` is not positive.
    """

    temperature: float = 0.1

    def __post_init__(self) -> None:
        checks.positive("temperature", self.temperature)

    def __call__(self, values: Array, y: Array) -> tuple[Array, Array]:
        logits = values.T / self.temperature
        logits -= np.maximum.reduce(logits)
        gradient = np.exp(logits)
        total = np.add.reduce(gradient)
        true = y, np.arange(len(y))
        gradient /= total * self.temperature
        gradient[true] -= 1 / self.temperature
        return np.log(total) - logits[true], gradient.T


@dataclass(frozen=True)
class FidelityLoss:
    """One minus the true class's value, plus `penalty` times the others (equation 13).

    Args:
        penalty: How much the other classes count. By default it is 1 / (K - 1), since the paper's
            1 swamps the first term when K is large.
    """

    penalty: float | None = None

    def __post_init__(self) -> None:
        if self.penalty is not None:
            checks.positive("penalty", self.penalty, or_zero=True)

    def __call__(self, values: Array, y: Array) -> tuple[Array, Array]:
        penalty = 1 / max(values.shape[1] - 1, 1) if self.penalty is None else self.penalty
        gradient = np.full_like(values, penalty)
        gradient[np.arange(len(y)), y] = -1
        return 1 + (gradient * values).sum(axis=1), gradient


def weighted_loss(
    loss: Loss, values: Array, y: Array, shares: Array, *, adjoint: bool
) -> tuple[float, Array]:
    """The sum of the rows' losses times their `shares`, and its (N, K) gradient by the values.

    For an `adjoint` sweep the cross entropy is compiled, since NumPy's overhead would dominate a
    small step, and it gives settled rows no gradient, so that the sweep can skip them.
    """
    if type(loss) is CrossEntropy and adjoint:
        by_class = np.ascontiguousarray(values.T)
        gradient = np.empty(by_class.shape)
        return _cross_entropy(by_class, y, shares, float(loss.temperature), gradient), gradient.T
    losses, gradient = loss(values, y)
    return float(np.dot(losses, shares)), gradient * shares[:, None]


@kernel
def _cross_entropy(
    values: Array, y: Array, shares: Array, temperature: float, gradient: Array
) -> float:
    """The weighted sum of the losses. It fills `gradient`, which like `values` has shape (K, N)."""
    loss, sharpness = 0.0, 1 / temperature
    for row in range(len(y)):
        largest, total = values[0, row], 0.0
        for k in range(1, len(values)):
            largest = max(largest, values[k, row])
        for k in range(len(values)):
            gradient[k, row] = math.exp((values[k, row] - largest) * sharpness)
            total += gradient[k, row]
        loss += shares[row] * (math.log(total) - (values[y[row], row] - largest) * sharpness)
        # A row whose loss rounds to zero gets no gradient, which spares its adjoint sweep.
        is_settled = total == 1.0 and values[y[row], row] == largest
        scale = 0.0 if is_settled else shares[row] * sharpness / total
        gradient[y[row], row] -= total
        for k in range(len(values)):
            gradient[k, row] *= scale
    return loss


def resolve_loss(loss: str | Loss, temperature: float, penalty: float | None) -> Loss:
    """The loss that a name stands for. A loss object passes through."""
    named: dict[str, Loss] = {
        "cross_entropy": CrossEntropy(temperature),
        "fidelity": FidelityLoss(penalty),
    }
    return loss if callable(loss) else named[checks.choice("loss", loss, named)]
