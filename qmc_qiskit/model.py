"""A circuit and its observables on a backend: values and gradients, with no preprocessing."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qmc_qiskit import checks
from qmc_qiskit.backends import (
    Backend,
    Estimate,
    Evaluation,
    Problem,
    Request,
    Runner,
    Work,
    resolve_backend,
)
from qmc_qiskit.backends.base import MAX_EXECUTIONS
from qmc_qiskit.backends.devices import is_real_device
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import ModelCircuit
from qmc_qiskit.losses import Loss
from qmc_qiskit.observables import ObservableSet
from qmc_qiskit.storage import digest


class Gradients(NamedTuple):
    """A loss with its gradients.

    Attributes:
        loss: The mean over the rows.
        weights: Shape (W,).
        inputs: Shape (N, D), if it was asked for.
        values: Shape (N, K). The values that the loss was computed from.
    """

    loss: float
    weights: Array
    inputs: Array | None
    values: Array


class _Binding(NamedTuple):
    settings: tuple[Any, ...]
    backend: Backend
    sampled: bool
    mitigation: str | None
    runner: Runner


class QuantumModel:
    """Scores rows with one observable per class. Its only state is its random stream.

    `backend`, `shots`, `mitigation` and `gradient` may be reassigned; each call reads them.

    Args:
        circuit: Takes a row of D inputs and W weights.
        observables: K of them.
        backend: A name, a description such as `Native(...)`, or a Qiskit `BackendV2`.
        shots: Per measurement basis. `None` is exact on simulators and 1,024 on devices.
        mitigation: `None` or `"readout"`.
        gradient: `"shift"`, `"spsa"`, or `"auto"`: adjoint where exact, else parameter shift.
        seed: For the shots. Calls get fresh shots, and the whole sequence replays from the seed.
    """

    def __init__(
        self,
        circuit: ModelCircuit,
        observables: ObservableSet,
        *,
        backend: Any = "aer",
        shots: int | None = None,
        mitigation: str | None = None,
        gradient: str = "auto",
        seed: Any = None,
    ):
        if not isinstance(circuit, ModelCircuit) or not isinstance(observables, ObservableSet):
            raise TypeError(
                "QuantumModel takes a ModelCircuit and a PauliSet or ProjectorSet, got "
                f"{type(circuit).__name__} and {type(observables).__name__}."
            )
        observables.generators(circuit.n_qubits)
        self.circuit, self.observables = circuit, observables
        self.backend, self.shots = backend, shots
        self.mitigation, self.gradient = mitigation, gradient
        self.rng = np.random.default_rng(seed)
        self._bound: _Binding | None = None
        self._bind()

    def expectations(self, X: ArrayLike, weights: ArrayLike) -> Array:
        """The (N, K) values for inputs (N, D) and weights (W,)."""
        return self.measure(X, weights).values

    def measure(self, X: ArrayLike, weights: ArrayLike, *, outcomes: bool = False) -> Evaluation:
        """The values with their standard errors and job ids and, on request, the outcomes."""
        X, weights = self._checked(X, weights)
        request = self.request(outcomes=outcomes)
        with self.call((X, weights, request.shots), [Work(len(X), request)]) as seed:
            return self.evaluate(X, weights, request, np.random.default_rng(seed))

    def states(self, X: ArrayLike, weights: ArrayLike) -> Array:
        """The (N, 2^n) final states, on exact backends only."""
        X, weights = self._checked(X, weights)
        if self.request().shots:
            raise ValueError("States exist only on exact backends: use shots=None on a simulator.")
        n_qubits, lowered = self.circuit.n_qubits, self.circuit.lowered
        what = f"{len(X):,} states of {n_qubits} qubits"
        checks.fits_in_memory(len(X) * 16 << n_qubits, what, "Pass fewer rows at a time.")
        states = np.empty((len(X), 1 << n_qubits), dtype=complex)
        for rows in self._blocks(len(X), Request()):
            states[rows] = self.runner.states(lowered.angles(X[rows], weights))
        states *= np.exp(1j * lowered.global_phase(X, weights))
        return states

    def loss_and_gradient(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike,
        loss: Loss,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[float, Array]:
        """The mean loss for class indices `y`, and its gradient (W,)."""
        return self.gradients(X, y, weights, loss, sample_weight=sample_weight, inputs=False)[:2]

    def gradients(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike,
        loss: Loss,
        *,
        sample_weight: ArrayLike | None = None,
        inputs: bool = True,
    ) -> Gradients:
        """The mean loss with its gradients for the weights and for the inputs."""
        X, weights = self._checked(X, weights)
        y = checks.class_indices(y, len(X), self.observables.n_classes)
        shares = np.ones(len(X))
        if sample_weight is not None:
            shares = checks.row_weights(sample_weight, len(X))
        request = self.request(gradient=True, inputs=inputs)
        with self.call((X, weights, request), [Work(len(X), request)]) as seed:
            rng = np.random.default_rng(seed)
            return self.differentiate(X, y, shares / shares.sum(), weights, loss, request, rng)

    def vjp(
        self, X: ArrayLike, weights: ArrayLike, *, inputs: bool = True
    ) -> tuple[Array, Callable[[ArrayLike], tuple[Array, Array | None]]]:
        """The values, and a function from an (N, K) cotangent to weight and input gradients.

        The function holds the states or shifted values of all rows, so it runs no circuit again.
        """
        X, weights = (array.copy() for array in self._checked(X, weights))
        request, angles = self.request(gradient=True, inputs=inputs), self.circuit.lowered.angles
        if request.gradient == "adjoint":
            n_bytes = len(X) * 16 << self.circuit.n_qubits
            checks.fits_in_memory(n_bytes, f"The states of {len(X):,} rows", "Use smaller batches.")
        with self.call((X, weights, request), [Work(len(X), request)]) as seed:
            rng, blocks = np.random.default_rng(seed), self._blocks(len(X), request)
            parts = [self.runner.run(angles(X[rows], weights), request, rng) for rows in blocks]
        values = np.concatenate([part.values for part in parts])

        def pull_back(cotangent: ArrayLike) -> tuple[Array, Array | None]:
            cotangent = checks.finite_array("cotangent", cotangent, values.shape)
            pulled = [
                self._pulled(X[rows], weights, part, cotangent[rows], inputs)
                for rows, part in zip(blocks, parts, strict=True)
            ]
            by_weight, by_input = zip(*pulled, strict=True)
            return np.sum(by_weight, axis=0), np.concatenate(by_input) if inputs else None

        return values, pull_back

    def jacobians(
        self, X: ArrayLike, weights: ArrayLike, *, inputs: bool = True
    ) -> tuple[Array, Array | None]:
        """Each value's derivatives by the weights, (N, K, W), and by the inputs, (N, K, D)."""
        X, weights = self._checked(X, weights)
        request, n_classes = self.request(gradient=True, inputs=inputs), self.observables.n_classes
        by_weight = np.empty((len(X), n_classes, len(weights)))
        by_input = np.empty((len(X), n_classes, X.shape[1]))
        # A pull-back sums over its rows, so each is singled out in turn. Shifted circuits still go
        # in large blocks, since their pull-back is cheap and their jobs are not.
        size = 8 if request.gradient == "adjoint" else len(X)
        size = min(size, self.runner.block_rows(request))
        with self.call((X, weights, request), [Work(len(X), request)]) as seed:
            rng = np.random.default_rng(seed)
            for start in range(0, len(X), size):
                block = X[start : start + size]
                part = self.runner.run(self.circuit.lowered.angles(block, weights), request, rng)
                for row, k in np.ndindex(len(block), n_classes):
                    cotangent = np.zeros((len(block), n_classes))
                    cotangent[row, k] = 1
                    pulled = self._pulled(block, weights, part, cotangent, inputs)
                    by_weight[start + row, k], by_input[start + row, k] = pulled[0], pulled[1][row]
        return by_weight, by_input if inputs else None

    def estimate(self, n_rows: int, *, gradient: bool = False) -> Estimate:
        """The cost of `expectations`, or of `loss_and_gradient`, for so many rows."""
        work = Work(checks.count("n_rows", n_rows), self.request(gradient=gradient))
        return self.runner.estimate([work])

    def circuits(self) -> list[QuantumCircuit]:
        """The circuit of each measurement basis as it runs: transpiled, on a device."""
        return self.runner.circuits()

    def on(self, backend: Any, **settings: Any) -> "QuantumModel":
        """The same circuit and observables on another backend."""
        return QuantumModel(self.circuit, self.observables, backend=backend, **settings)

    # The methods below take checked arrays. Fits and shot tools use them inside one `call`.

    @property
    def runner(self) -> Runner:
        return self._bind().runner

    @property
    def description(self) -> Backend:
        """What `backend` stands for."""
        return self._bind().backend

    def request(
        self, *, gradient: bool = False, inputs: bool = False, outcomes: bool = False
    ) -> Request:
        """What the present settings ask of the runner."""
        backend, runner = self.description, self.runner
        shots, method = self.shots or backend.default_shots, None
        if gradient:
            method = checks.choice("gradient", self.gradient, ["auto", "shift", "spsa"])
            if method == "auto":
                method = "adjoint" if runner.adjoint and not shots else "shift"
        return Request(shots and int(shots), method, inputs, outcomes)

    def call(
        self, identity: tuple[Any, ...], workload: Sequence[Work], seed: int | None = None
    ) -> contextlib.AbstractContextManager[int]:
        """Enclose one call, which `identity` tells from others. Yields the seed to use."""

        def key() -> str:
            problem = self.circuit.lowered.fingerprint, self.observables.to_json()
            return digest(problem, self.mitigation, identity)

        seed = int(self.rng.integers(2**63)) if seed is None else seed
        return self.runner.call(key, workload, seed)

    def evaluate(
        self, X: Array, weights: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        """The values of all rows, block by block."""
        runner, angles = self.runner, self.circuit.lowered.angles
        blocks = self._blocks(len(X), request)
        parts = [runner.run(angles(X[rows], weights), request, rng) for rows in blocks]
        return Evaluation.stack(parts, outcomes=request.outcomes)

    def differentiate(
        self,
        X: Array,
        y: Array,
        shares: Array,
        weights: Array,
        loss: Loss,
        request: Request,
        rng: np.random.Generator,
    ) -> Gradients:
        """The sum of the rows' losses times their `shares`, with gradients, block by block."""
        runner, angles = self.runner, self.circuit.lowered.angles
        total, by_weight = 0.0, np.zeros(len(weights))
        by_input = np.empty(X.shape) if request.inputs else None
        values = np.empty((self.observables.n_classes, len(X))).T
        for rows in self._blocks(len(X), request):
            part = runner.run(angles(X[rows], weights), request, rng)
            values[rows] = part.values
            losses, cotangent = loss(part.values, y[rows])
            total += float(np.dot(losses, shares[rows]))
            pulled = self._pulled(
                X[rows], weights, part, cotangent * shares[rows, None], request.inputs
            )
            by_weight += pulled[0]
            if by_input is not None:
                by_input[rows] = pulled[1]
            del part  # Frees this block's states before the next are made.
        return Gradients(total, by_weight, by_input, values)

    def _pulled(
        self, X: Array, weights: Array, part: Evaluation, cotangent: Array, inputs: bool
    ) -> tuple[Array, Array]:
        assert part.pull_back is not None
        return self.circuit.lowered.angles.pull_back(
            X, weights, part.pull_back(cotangent), inputs=inputs
        )

    def _blocks(self, n_rows: int, request: Request) -> list[slice]:
        size = self.runner.block_rows(request)
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def _checked(self, X: ArrayLike, weights: ArrayLike) -> tuple[Array, Array]:
        return (
            checks.finite_array("X", X, (None, self.circuit.n_inputs)),
            checks.finite_array("weights", weights, (self.circuit.n_weights,)),
        )

    def _bind(self) -> _Binding:
        """The runner is kept, with its transpiled circuits, until a setting calls for another."""
        settings, before = (self.backend, self.shots, self.mitigation), self._bound
        if before is not None and before.settings == settings:
            return before
        if self.shots is not None:
            checks.count("shots", self.shots, 1, MAX_EXECUTIONS)
        checks.choice("mitigation", self.mitigation, [None, "readout"])
        backend = resolve_backend(self.backend)
        sampled = bool(self.shots or backend.default_shots)
        if before is not None and before[1:-1] == (backend, sampled, self.mitigation):
            runner = before.runner
        else:
            problem = Problem(self.circuit.lowered, self.observables, self.mitigation)
            runner = backend.runner(problem, sampled=sampled)
        self._bound = _Binding(settings, backend, sampled, self.mitigation, runner)
        return self._bound

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "backend": storable(self.backend), "_bound": None}

    def __repr__(self) -> str:
        return (
            f"QuantumModel({self.circuit}, {self.observables}, "
            f"backend={self.description.name!r}, shots={self.shots})"
        )


def storable(backend: Any) -> Any:
    """What a pickle keeps of a backend: a real device's object would carry the API key."""
    return resolve_backend(backend) if is_real_device(backend) else backend
