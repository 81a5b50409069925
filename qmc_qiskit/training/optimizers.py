"""Resumable Adam, and the bridge to qiskit-machine-learning's optimizers."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.training.state import TrainingState

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


def adam_step(state: TrainingState, gradient: Array, rate: float, keep: Array | None) -> None:
    """One update. `keep` is the factor of decoupled weight decay for each parameter."""
    steps = state.steps + 1
    mean = BETA_1 * state.mean + (1 - BETA_1) * gradient
    square = BETA_2 * state.square + (1 - BETA_2) * gradient * gradient
    root = math.sqrt(1 - BETA_2**steps)
    move = (rate * root / (1 - BETA_1**steps)) * mean / (np.sqrt(square) + EPSILON * root)
    parameters = (state.parameters if keep is None else state.parameters * keep) - move
    state.parameters, state.mean, state.square, state.steps = parameters, mean, square, steps


class _StopError(Exception):
    pass


def minimize(
    optimizer: Any,
    state: TrainingState,
    objective: Callable[[bool], tuple[float, Array | None]],
    on_point: Callable[[], bool],
) -> None:
    """Hand the fit to an optimizer with `minimize(fun, x0, jac)`.

    Their own callbacks differ, and some never call `fun`, so `on_point` is called for each new
    point that is evaluated. It returns whether to stop.

    Args:
        optimizer: It is copied, since some keep state.
        state: Its parameters follow the optimizer.
        objective: The loss at the state's parameters and, if asked, its gradient.
        on_point: See above.
    """
    last: tuple[float, Array | None] | None = None

    def at(point: Array, gradient: bool) -> tuple[float, Array | None]:
        nonlocal last
        moved = last is None or not np.array_equal(point, state.parameters)
        if last is None or moved or (gradient and last[1] is None):
            state.parameters = np.array(point, dtype=float)
            last = objective(gradient)
            if moved and on_point():
                raise _StopError
        return last

    def fun(points: Array) -> Any:
        if np.size(points) == len(state.parameters):
            return at(np.ravel(points), False)[0]
        return [at(point, False)[0] for point in np.reshape(points, (-1, len(state.parameters)))]

    with contextlib.suppress(_StopError):
        result = copy.deepcopy(optimizer).minimize(
            fun,
            state.parameters.copy(),
            jac=lambda point: np.copy(at(point, True)[1]),  # type: ignore[arg-type]
        )
        at(result.x, False)
