"""The runners for noisy simulators: with shots, or with what infinitely many would give."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit.transpiler import Target

from qmc_qiskit.backends import gradients, mitigation
from qmc_qiskit.backends.base import Runner
from qmc_qiskit.backends.experiments import Experiment, compile_experiments
from qmc_qiskit.backends.noise.on_native import NativeEngine
from qmc_qiskit.backends.noise.simulation import MAX_EXACT_WIDTH, NoisySimulation
from qmc_qiskit.backends.noise.steps import Steps
from qmc_qiskit.backends.placement import TranspilerOptions, is_device, place
from qmc_qiskit.backends.problem import Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.backends.sampling.runner import SamplingRunner
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles

# Up to this many measured bits are simulated together. Above it, each term has its own light cone.
MAX_JOINT_BITS = 8
# The rows of a block, which keeps its angles in the processor's cache.
BLOCK_ROWS = 1024


def noisy_runner(
    name: str,
    problem: Problem,
    options: TranspilerOptions,
    target: Target | None,
    simulation: NoisySimulation,
    *,
    sampled: bool,
) -> Runner:
    """The runner that samples a noisy simulation, or the one that gives its exact values."""
    if sampled:
        return SamplingRunner.simulating(name, problem, options, target, simulation)
    return ExactNoiseRunner(name, problem, options, target, simulation)


class _Marginal(NamedTuple):
    """Some bits of one experiment, and the terms that depend on no others.

    Attributes:
        scores: Shape (2^bits, terms). Each term's value on each outcome of the bits.
    """

    engine: Any
    terms: list[int]
    scores: Array


class ExactNoiseRunner(Runner):
    """Computes expectations under noise and, on the compiled simulator, their adjoint gradients."""

    def __init__(
        self,
        name: str,
        problem: Problem,
        options: TranspilerOptions,
        target: Target | None,
        simulation: NoisySimulation,
    ):
        super().__init__(name, problem, qubit_wise=options.qubit_wise)
        self._options, self._target, self._simulation = options, target, simulation
        self.on_device = is_device(target)

    @property
    def simulator(self) -> str:
        return self._simulation.name

    @cached_property
    def adjoint(self) -> bool:  # type: ignore[override]
        return all(isinstance(m.engine, NativeEngine) for own in self._marginals for m in own)

    @cached_property
    def experiments(self) -> list[Experiment]:
        logical = compile_experiments(self.problem.circuit, self.bases)
        return place(logical, self._target, self._options)

    def block_rows(self, request: Request) -> int:
        return min(super().block_rows(request), BLOCK_ROWS)

    def run(self, angles: Angles, request: Request, rng: np.random.Generator) -> Evaluation:
        if request.gradient != "adjoint":
            return super().run(angles, request, rng)
        gate_angles = self.problem.circuit.gate_angles(angles)
        bound = [experiment.parameter_values(gate_angles) for experiment in self.experiments]

        def pull_back(cotangent: Array) -> Angles:
            by_gate = np.zeros_like(gate_angles)
            for index, experiment in enumerate(self.experiments):
                pulled: Any = sum(
                    engine.pull_back(bound[index], cotangent[:, terms] @ scores.T)
                    for engine, terms, scores in self._marginals[index]
                )
                by_gate += experiment.pull_back(gate_angles, pulled)
            return gradients.by_slot(self.problem.circuit, angles, by_gate)

        return Evaluation(self._values(bound), pull_back=pull_back)

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        bound = [experiment.parameter_values(gate_angles) for experiment in self.experiments]
        if not request.outcomes:
            return Evaluation(self._values(bound))
        outcomes = [
            Outcomes.of_table(np.maximum(engine.probabilities(values), 0))
            for engine, values in zip(self._joint_engines, bound, strict=True)
        ]
        return Evaluation.of_outcomes(
            self.bases, outcomes, sampled=False, inverse_readout=self._inverse_readout
        )

    def _values(self, bound: list[Array]) -> Array:
        term_values = np.empty((len(bound[0]), len(self.problem.observables)))
        for values, own in zip(bound, self._marginals, strict=True):
            for engine, terms, scores in own:
                term_values[:, terms] = engine.probabilities(values) @ scores
        return term_values

    @cached_property
    def _timed(self) -> list[Steps]:
        return [self._simulation.timed(e.circuit, e.measured_qubits) for e in self.experiments]

    @cached_property
    def _inverse_readout(self) -> list[Array] | None:
        if self.problem.mitigation is None:
            return None
        readout = self._simulation.noise.readout
        return [mitigation.inverted(np.array([*map(readout, t.measured)])) for t in self._timed]

    @cached_property
    def _joint_engines(self) -> list[Any]:
        return [self._engine(timed, list(range(len(timed.measured)))) for timed in self._timed]

    @cached_property
    def _marginals(self) -> list[list[_Marginal]]:
        marginals: list[list[_Marginal]] = []
        for index, (basis, timed) in enumerate(zip(self.bases, self._timed, strict=True)):
            inverse = self._inverse_readout[index] if self._inverse_readout else None
            marginals.append([])
            for bits, positions in basis.marginals(MAX_JOINT_BITS).items():
                engine = self._engine(timed, list(bits))
                scores = basis.marginal_scores(bits, positions, inverse)
                marginals[-1].append(_Marginal(engine, [basis.terms[p] for p in positions], scores))
        return marginals

    def _engine(self, timed: Steps, bits: list[int]) -> Any:
        return self._simulation.engine(timed.reaching(bits), MAX_EXACT_WIDTH)
