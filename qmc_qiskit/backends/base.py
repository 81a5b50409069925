"""The seam between models and backends."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qmc_qiskit.backends import differences
from qmc_qiskit.backends.results import Estimate, Evaluation
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, LoweredCircuit
from qmc_qiskit.circuits.light_cone import live_gates
from qmc_qiskit.observables import Basis, ObservableSet

# IBM's figures: the cost of starting a job and of one execution, and what one job may hold.
JOB_SECONDS = 2.0
EXECUTION_SECONDS = 0.00035
MAX_EXECUTIONS = 10_000_000
# Angles per job, which keeps its input below 64 MB.
MAX_ANGLES = 4_000_000


class BackendError(RuntimeError):
    """A backend could not do what was asked."""


class Request(NamedTuple):
    """What to deliver for a block of rows.

    Attributes:
        shots: Per basis, or `None` for exact values.
        gradient: `None`, `"adjoint"`, `"shift"` or `"spsa"`.
        inputs: Whether the inputs' gradient is wanted beside the weights'.
        outcomes: Whether the joint outcomes of each basis are wanted.
    """

    shots: int | None = None
    gradient: str | None = None
    inputs: bool = False
    outcomes: bool = False


class Work(NamedTuple):
    """`repeats` evaluations of `n_rows` rows each."""

    n_rows: int
    request: Request
    repeats: int = 1


@dataclass(frozen=True, eq=False)
class Problem:
    """The circuit and observables that a runner serves."""

    circuit: LoweredCircuit
    observables: ObservableSet
    mitigation: str | None = None

    @cached_property
    def live(self) -> Array:
        """Whether each parameterised gate can change an observable."""
        return live_gates(self.circuit, *self.observables.generators(self.circuit.n_qubits))

    def wanted_slots(self, inputs: bool) -> Array:
        return self.circuit.angles.weighted | inputs

    def shifted_gates(self, inputs: bool) -> Array:
        """The gates whose derivative must be measured."""
        return np.flatnonzero(self.live & self.wanted_slots(inputs)[self.circuit.gate_slots])


class Runner(ABC):
    """Runs one problem on one backend.

    A subclass need only `evaluate` rows of gate angles. Gradients and prices follow from that.
    """

    adjoint: ClassVar[bool] = False
    on_device = False
    max_executions = MAX_EXECUTIONS

    def __init__(self, name: str, problem: Problem, *, qubit_wise: bool = False):
        self.name, self.problem, self._qubit_wise = name, problem, qubit_wise

    @cached_property
    def bases(self) -> tuple[Basis, ...]:
        n_qubits = self.problem.circuit.n_qubits
        return self.problem.observables.bases(n_qubits, qubit_wise=self._qubit_wise)

    @abstractmethod
    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        """The values for each row of `gate_angles`, shape (B, G)."""

    def run(self, angles: Angles, request: Request, rng: np.random.Generator) -> Evaluation:
        """The values for a block of at most `block_rows` rows, and their pull-back if wanted."""
        if request.gradient is None:
            return self.evaluate(self.problem.circuit.gate_angles(angles), request, rng)
        return differences.differentiate(
            lambda gate_angles: self.evaluate(gate_angles, request, rng),
            self.problem.circuit,
            angles,
            self.problem.shifted_gates(request.inputs),
            request.gradient,
            rng,
        )

    def block_rows(self, request: Request) -> int:
        """How many rows to pass to `run` at once."""
        n_angles = len(self.problem.circuit.gate_slots) + 1
        return max(1, 4 * MAX_ANGLES // (n_angles * self.variants(request)))

    def variants(self, request: Request) -> int:
        """Angle settings per row."""
        if request.gradient in (None, "adjoint"):
            return 1
        n_gates = len(self.problem.shifted_gates(request.inputs))
        return differences.variants(request.gradient, n_gates)

    def executions(self, workload: Sequence[Work]) -> int:
        """The shots that the rows of a workload take, over all bases and angle settings."""
        return sum(
            n_rows * repeats * self.variants(request) * len(self.bases) * request.shots
            for n_rows, request, repeats in workload
            if request.shots
        )

    def states(self, angles: Angles) -> Array:
        """The (N, 2^n) final states."""
        raise ValueError(
            f"States exist only on exact, noiseless backends, not on {self.name!r} as it is set. "
            "Use backend='aer' or 'native' with shots=None."
        )

    def circuits(self) -> list[QuantumCircuit]:
        """The circuit of each basis as it runs."""
        return [self.measured_circuit(basis) for basis in self.bases]

    def measured_circuit(self, basis: Basis) -> QuantumCircuit:
        """The logical circuit of one basis. Classical bit j is the basis's j-th qubit."""
        circuit = QuantumCircuit(self.problem.circuit.n_qubits, len(basis.qubits))
        circuit.compose(self.problem.circuit.to_qiskit(), inplace=True)
        circuit.compose(basis.rotation, inplace=True)
        circuit.measure(basis.qubits, range(len(basis.qubits)))
        return circuit

    @property
    def layout(self) -> tuple[int, ...] | None:
        """The physical qubit on which each logical one starts, on a device."""
        return None

    def estimate(self, workload: Sequence[Work]) -> Estimate:
        """What a workload costs. Nothing is run."""
        total = Estimate(self.name)
        for n_rows, request, repeats in workload:
            full, rest = divmod(n_rows, block := self.block_rows(request) if request.shots else 1)
            for rows, times in ((block, full * repeats), (rest, repeats)):
                total += self._price(rows * self.variants(request), request, times)
        return total

    def _price(self, n_settings: int, request: Request, times: int) -> Estimate:
        """The cost of `times` calls of `evaluate`."""
        if not request.shots:
            return Estimate(self.name, n_settings * times)
        jobs = -(-n_settings // self.settings_per_job(request)) * times
        per_job, per_setting = self.job_executions(request)
        executions = jobs * per_job + n_settings * times * per_setting
        circuits = n_settings * times * len(self.bases)
        return Estimate(self.name, circuits, executions, jobs, self.seconds(jobs, executions))

    def seconds(self, jobs: int, executions: int) -> float:
        """The time on an IBM device."""
        return jobs * JOB_SECONDS + executions * EXECUTION_SECONDS

    def job_executions(self, request: Request) -> tuple[int, int]:
        """The executions that a job takes for itself, and for each row of gate angles."""
        return 0, len(self.bases) * (request.shots or 1)

    def settings_per_job(self, request: Request) -> int:
        """The most rows of gate angles that one job may hold."""
        n_angles = len(self.bases) * (len(self.problem.circuit.gate_slots) + 1)
        per_job, per_setting = self.job_executions(request)
        if per_job + per_setting > self.max_executions:
            raise ValueError(
                f"One row takes {per_job + per_setting:,} executions, but a job holds only "
                f"{self.max_executions:,}. Use fewer shots."
            )
        return max(1, min((self.max_executions - per_job) // per_setting, MAX_ANGLES // n_angles))

    @contextlib.contextmanager
    def call(self, key: Callable[[], str], workload: Sequence[Work], seed: int) -> Iterator[int]:
        """Enclose one call of the user's, such as a fit. Yields the seed that it must use.

        A backend that costs money checks the workload here, and yields the earlier seed when the
        key matches an interrupted call.
        """
        yield seed

    def resumes(self, key: Callable[[], str]) -> bool:
        """Whether a call with this key would go on with paid work that was cut short."""
        return False


class Backend(ABC):
    """A description of where to run. It holds no connection and does not change."""

    billed: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def identity(self) -> Any:
        """As JSON, what about this backend shapes results. Checkpoints and the journal hash it."""
        return self.name

    @property
    def default_shots(self) -> int | None:
        """What `shots=None` means here."""
        return None

    @abstractmethod
    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        """Bind a problem. Nothing of size 2^n is allocated, and nothing is submitted."""

    def without_shot_noise(self) -> "Backend":
        """The backend that gives this one's outcome probabilities exactly."""
        return self

    def __deepcopy__(self, memo: Any) -> "Backend":
        return self
