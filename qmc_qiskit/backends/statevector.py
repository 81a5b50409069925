"""The runner of both statevector backends: exact values, adjoint gradients, ideal shots."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qmc_qiskit.backends.base import Runner
from qmc_qiskit.backends.cones import cheaper_batches
from qmc_qiskit.backends.exact import LightCones, Simulate, WholeCircuit
from qmc_qiskit.backends.members import MemberRunner
from qmc_qiskit.backends.problem import Problem, Request
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, LoweredCircuit

if TYPE_CHECKING:
    from qmc_qiskit.simulators.statevector import Simulator
    from qmc_qiskit.simulators.statevector.terms import TermTable


class StatevectorRunner(Runner):
    """Runs on whatever `simulate` makes of a lowered circuit, or of its light cones.

    Args:
        name: What results give as their backend.
        problem: The circuit and observables.
        simulate: Makes the simulator of a circuit.
        gate_overhead: What a gate costs there at any width, in updates of one amplitude.
    """

    adjoint = True

    def __init__(self, name: str, problem: Problem, simulate: Simulate, gate_overhead: int = 8):
        super().__init__(name, problem)
        self._simulate, self._gate_overhead = simulate, gate_overhead

    @property
    def simulator(self) -> str:
        return self.name

    @property
    def row_bytes(self) -> int:
        return self._exact.row_bytes

    def run(self, angles: Angles, request: Request, rng: np.random.Generator) -> Evaluation:
        if _direct(request):
            return self._exact.run(angles, request)
        return super().run(angles, request, rng)

    def block_rows(self, request: Request) -> int:
        return self._exact.block_rows if _direct(request) else super().block_rows(request)

    def states(self, angles: Angles) -> Array:
        return self._whole.states(angles)

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        if not (request.shots or request.outcomes) and self._cones:
            return self._cones.evaluate(gate_angles)
        if self.problem.member is not self.problem:
            return self._members.evaluate(gate_angles, request, rng)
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
    def _exact(self) -> LightCones | WholeCircuit:
        return self._cones or self._whole

    @cached_property
    def _cones(self) -> LightCones | None:
        batches = cheaper_batches(self.problem, self._gate_overhead)
        return None if batches is None else LightCones(self.problem, batches, self._simulate)

    @cached_property
    def _whole(self) -> WholeCircuit:
        return WholeCircuit(self.problem, self._simulate)

    @cached_property
    def _members(self) -> MemberRunner:
        one = StatevectorRunner(self.name, self.problem.member, self._simulate, self._gate_overhead)
        return MemberRunner(self.problem, one)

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
