"""The runner of both statevector backends: exact values, adjoint gradients, ideal shots."""

import functools
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qmc_qiskit.backends.base import Runner
from qmc_qiskit.backends.problem import Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, LoweredCircuit

if TYPE_CHECKING:
    from qmc_qiskit.simulators.statevector import Simulator
    from qmc_qiskit.simulators.statevector.terms import TermTable


class StatevectorRunner(Runner):
    """Runs on whatever `simulate` makes of a lowered circuit."""

    adjoint = True

    def __init__(
        self, name: str, problem: Problem, simulate: Callable[[LoweredCircuit], "Simulator"]
    ):
        super().__init__(name, problem)
        self._simulate = simulate

    @property
    def simulator(self) -> str:
        return self.name

    def run(self, angles: Angles, request: Request, rng: np.random.Generator) -> Evaluation:
        if not _direct(request):
            return super().run(angles, request, rng)
        simulator, terms, first_runs = self._whole
        values, states = simulator.run(angles, terms, keep=request.gradient is not None)
        if request.gradient is None:
            return Evaluation(values)
        first_run = first_runs[request.inputs]
        pull_back = functools.partial(simulator.pull_back, angles, terms, states, first_run)
        return Evaluation(values, pull_back=pull_back)

    def block_rows(self, request: Request) -> int:
        return self._whole[0].block_rows if _direct(request) else super().block_rows(request)

    def states(self, angles: Angles) -> Array:
        simulator, terms, _ = self._whole
        _, states = simulator.run(angles, terms, keep=True)
        return simulator.to_statevectors(states, len(angles.rows))

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        parts, block = [], self._by_basis[0][0].block_rows
        for start in range(0, len(gate_angles), block):
            angles = Angles(np.empty(0), np.ascontiguousarray(gate_angles[start : start + block]))
            outcomes = []
            for simulator, terms in self._by_basis:
                table, _ = simulator.run(angles, terms, keep=False)
                if request.shots:
                    table = rng.multinomial(request.shots, table / table.sum(axis=1)[:, None])
                outcomes.append(Outcomes.of_table(table))
            part = Evaluation.of_outcomes(self.bases, outcomes, sampled=bool(request.shots))
            parts.append(Evaluation.stack([part], outcomes=request.outcomes))
        return Evaluation.stack(parts, outcomes=request.outcomes)

    @cached_property
    def _whole(self) -> tuple["Simulator", "TermTable", list[int]]:
        simulator = self._simulate(self.problem.circuit)
        first_runs = [simulator.first_run(self.problem.wanted_slots(on)) for on in (False, True)]
        return simulator, simulator.term_table(self.problem.observables), first_runs

    @cached_property
    def _by_basis(self) -> list[tuple["Simulator", "TermTable"]]:
        """Per basis, the circuit with its rotation and with every gate's angle as an input."""
        pairs = []
        for basis in self.bases:
            circuit = self.problem.circuit.to_qiskit().compose(basis.rotation)
            simulator = self._simulate(LoweredCircuit(circuit, circuit.parameters, []))
            pairs.append((simulator, simulator.distribution(basis.qubits)))
        return pairs


def _direct(request: Request) -> bool:
    return not (request.shots or request.outcomes) and request.gradient in (None, "adjoint")
