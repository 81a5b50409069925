"""Gate angles as NumPy functions of inputs and weights, with their pull-back."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits.loading import Loader


class Angles(NamedTuple):
    """One value per *slot*, which is a distinct angle expression.

    Slots are numbered through `shared`, then through the columns of `rows`.

    Attributes:
        shared: Shape (S,). The weights, then the expressions of weights alone.
        rows: Shape (N, R). The inputs, the expressions that hold an input, and the loaders' angles.
        initial_states: Shape (N, M, 2^n), of any norm. Each member's, if that is not |0...0>.
    """

    shared: Array
    rows: Array
    initial_states: Array | None = None


class AngleGradient(NamedTuple):
    """The derivatives by the fields of `Angles`. The last is by the normalised states."""

    shared: Array
    rows: Array
    initial_states: Array | None = None


class Expressions:
    """Evaluates E expressions at many points: affine ones by a matrix, the rest by `lambdify`."""

    def __init__(self, expressions: Sequence[ParameterExpression], columns: dict[Parameter, int]):
        self.size = len(expressions)
        used = sorted({p for e in expressions for p in e.parameters}, key=columns.__getitem__)
        self._columns = np.array([columns[p] for p in used], dtype=np.intp)
        local = {p: i for i, p in enumerate(used)}
        self._matrix = np.zeros((len(used), self.size))
        self._offset = np.zeros(self.size)
        self._nonlinear: list[tuple[int, list[int], Callable, Callable]] = []
        for index, expression in enumerate(expressions):
            parameters = sorted(expression.parameters, key=local.__getitem__)
            positions = [local[p] for p in parameters]
            if (slopes := _constant_slopes(expression, parameters)) is None:
                self._nonlinear.append((index, positions, *_compile(expression, parameters)))
            else:
                self._matrix[positions, index] = slopes
                self._offset[index] = float(expression.bind(dict.fromkeys(parameters, 0.0)))

    def __call__(self, X: Array, weights: Array) -> Array:
        """The (N, E) values."""
        points = self._points(X, weights)
        values = points @ self._matrix + self._offset
        with np.errstate(all="ignore"):
            for index, positions, function, _ in self._nonlinear:
                values[:, index] = function(*points[:, positions].T)
        return _check_finite(values)

    def pull_back(self, X: Array, weights: Array, cotangent: Array) -> tuple[Array, Array]:
        """Map an (N, E) cotangent to the gradients for the weights (W,) and the inputs (N, D)."""
        points = self._points(X, weights)
        local = cotangent @ self._matrix.T
        with np.errstate(all="ignore"):
            for index, positions, _, slopes in self._nonlinear:
                for position, slope in zip(positions, slopes(*points[:, positions].T), strict=True):
                    pulled = cotangent[:, index]
                    local[:, position] += np.where(pulled == 0, 0, pulled * slope)
        full = np.zeros((len(X), X.shape[1] + len(weights)))
        full[:, self._columns] = local
        return _check_finite(full[:, X.shape[1] :].sum(axis=0)), full[:, : X.shape[1]]

    def _points(self, X: Array, weights: Array) -> Array:
        """Complex inputs are amplitudes, which no expression holds."""
        repeated = np.broadcast_to(weights, (len(X), len(weights)))
        return np.hstack([X.real, repeated])[:, self._columns]


def _constant_slopes(
    expression: ParameterExpression, parameters: list[Parameter]
) -> list[float] | None:
    """The slopes of an affine expression, or None for any other."""
    try:
        slopes = [expression.gradient(p) for p in parameters]
    except RuntimeError:  # Qiskit has no derivative for sign().
        return None
    if any(isinstance(slope, ParameterExpression) for slope in slopes):
        return None
    return [float(slope) for slope in slopes]


def _compile(angle: ParameterExpression, parameters: list[Parameter]) -> tuple[Callable, Callable]:
    import sympy

    # Fresh real symbols: abs() gets a derivative, and no name of the user's reaches the code.
    symbols = [sympy.Dummy(real=True) for _ in parameters]
    renamed = {p.sympify(): symbol for p, symbol in zip(parameters, symbols, strict=True)}
    formula = angle.sympify().xreplace(renamed)
    # sign() is flat on both sides of its jump, so each is held constant while differentiating.
    signs = {sign: sympy.Dummy(real=True) for sign in formula.atoms(sympy.sign)}
    held, restored = formula.xreplace(signs), {dummy: sign for sign, dummy in signs.items()}
    slopes = [held.diff(symbol).xreplace(restored) for symbol in symbols]
    return sympy.lambdify(symbols, formula, "numpy"), sympy.lambdify(symbols, slopes, "numpy")


def _check_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(
            "An angle expression of the circuit, or its derivative, is NaN or infinite at these "
            "inputs and weights. A classifier scales its features onto angle_range, so set that "
            "within the expression's domain, such as angle_range=(-1, 1) for arccos."
        )
    return values


class AngleMap:
    """Computes every slot from inputs and weights.

    Attributes:
        slots: The slot of each parameter and expression.
        n_shared: S, the number of slots that all rows share.
        weighted: Shape (S + R,). Whether a slot depends on a weight.
        loaders: What turns inputs into amplitudes. Their angles are the last slots.
    """

    def __init__(
        self,
        expressions: Sequence[ParameterExpression],
        inputs: Sequence[Parameter],
        weights: Sequence[Parameter],
        loaders: Sequence[Loader] = (),
    ):
        self.loaders = tuple(loaders)
        self._loader_of = {angle: loader for loader in loaders for angle in loader.angles}
        self.columns = {p: i for i, p in enumerate([*inputs, *weights])}
        trained = set(weights)
        plain = self.columns.keys() | self._loader_of.keys()
        compound = list(dict.fromkeys(e for e in expressions if e not in plain))
        shared = [e for e in compound if e.parameters <= trained]
        per_row = [e for e in compound if not e.parameters <= trained]
        ordered = [*weights, *shared, *inputs, *per_row, *self._loader_of]
        self.slots = {e: i for i, e in enumerate(ordered)}
        self.n_shared = len(weights) + len(shared)
        self.weighted = np.array([not trained.isdisjoint(e.parameters) for e in self.slots], bool)
        self._shared = Expressions(shared, self.columns)
        self._per_row = Expressions(per_row, self.columns)

    def __call__(self, X: Array, weights: Array) -> Angles:
        # The kernels are compiled for writable arrays in C order, and any other takes seconds anew.
        shared, rows = weights.copy(), X.real if self.loaders else X
        if self._shared.size:
            shared = np.concatenate([weights, self._shared(X[:1], weights)[0]])
        if self._per_row.size:
            rows = np.hstack([rows, self._per_row(X, weights)])
        if self.loaders:
            rows = np.hstack([rows, *(loader(X) for loader in self.loaders)])
        return Angles(shared, rows if rows.flags.carray else rows.copy())

    def columns_behind(self, slots: Iterable[int]) -> set[int]:
        """The columns of the inputs and weights on which any of these slots depends."""
        expressions = list(self.slots)
        parameters = {p for slot in slots for p in expressions[slot].parameters}
        loaders = {self._loader_of[p] for p in parameters if p in self._loader_of}
        direct = {self.columns[p] for p in parameters if p in self.columns}
        return direct.union(*(loader.amplitudes.columns.tolist() for loader in loaders))

    def pull_back(
        self, X: Array, weights: Array, gradient: AngleGradient, *, inputs: bool
    ) -> tuple[Array, Array]:
        """Map the slots' gradient to that of the weights (W,) and, if wanted, inputs (N, D)."""
        n_weights, n_inputs = len(weights), X.shape[1]
        by_weight, by_input = gradient.shared[:n_weights], gradient.rows[:, :n_inputs]
        if self._shared.size:
            more, _ = self._shared.pull_back(X[:1], weights, gradient.shared[None, n_weights:])
            by_weight = by_weight + more
        end = n_inputs + self._per_row.size
        if self._per_row.size:
            more, more_input = self._per_row.pull_back(X, weights, gradient.rows[:, n_inputs:end])
            by_weight = by_weight + more
            if inputs:
                by_input = by_input + _check_finite(more_input)
        for loader in self.loaders if inputs else ():
            start, end = end, end + len(loader.angles)
            by_input = by_input + _check_finite(loader.pull_back(X, gradient.rows[:, start:end]))
        return by_weight, by_input
