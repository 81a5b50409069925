"""The `"aer"` backend."""

from dataclasses import dataclass
from typing import Any

from qmc_qiskit.backends.aer_running import AerShots, ideal_sampler
from qmc_qiskit.backends.base import Backend, Runner
from qmc_qiskit.backends.matrix_product import too_wide_to_list
from qmc_qiskit.backends.noise.modelled import ModelledNoise
from qmc_qiskit.backends.noise.runner import noisy_runner
from qmc_qiskit.backends.noise.simulation import NoisySimulation
from qmc_qiskit.backends.problem import Problem
from qmc_qiskit.backends.sampling.runner import SamplingRunner
from qmc_qiskit.backends.statevector import StatevectorRunner
from qmc_qiskit.records import identity


@dataclass(frozen=True, kw_only=True)
class Aer(Backend):
    """Qiskit Aer: statevectors, or real sampling when there are shots.

    Args:
        noise_model: An Aer `NoiseModel`. Gates that it names, by name or label, run as written.
            The others are translated to its basis gates, and nothing is routed. Without shots the
            result is the noisy expectation, from the density matrix.
    """

    noise_model: Any = None

    @property
    def name(self) -> str:
        return "aer"

    @property
    def identity(self) -> Any:
        return self._identity_with(noise_model=self.noise_model and identity(self.noise_identity))

    @property
    def noise_identity(self) -> Any:
        return ModelledNoise(self.noise_model).identity if self.noise_model else None

    @property
    def takes_states(self) -> bool:
        return self.noise_model is None

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        from qiskit_aer import AerSimulator

        if self.noise_model is None:
            from qmc_qiskit.backends.aer_states import AerProbabilities, AerStates

            sampled = sampled and not problem.circuit.has_starts  # No primitive takes a state.
            if sampled and too_wide_to_list(problem.member.circuit):
                return ideal_sampler(self.name, problem)
            if sampled and problem.member is problem:
                return ideal_sampler(self.name, problem, AerProbabilities())
            return StatevectorRunner(self.name, problem, AerStates, AerStates.gate_overhead)
        noise = ModelledNoise(self.noise_model)
        options = noise.translation(problem.circuit)
        if not sampled:
            simulation = NoisySimulation(noise, "aer")
            return noisy_runner(self.name, problem, options, None, simulation, sampled=False)
        simulator = AerSimulator(noise_model=self.noise_model, max_parallel_experiments=0)
        shots = AerShots(simulator, apart=problem.member is not problem)
        return SamplingRunner.simulating(self.name, problem, options, None, shots)
