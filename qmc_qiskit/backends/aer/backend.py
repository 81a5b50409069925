"""The `"aer"` backend."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from qiskit.transpiler import generate_preset_pass_manager

from qmc_qiskit.backends.aer.density import DensityRunner
from qmc_qiskit.backends.aer.primitives import aer_primitive
from qmc_qiskit.backends.base import Backend, Runner
from qmc_qiskit.backends.placement import TranspilerOptions
from qmc_qiskit.backends.problem import Problem
from qmc_qiskit.backends.sampling.runner import SamplingRunner
from qmc_qiskit.backends.statevector import StatevectorRunner


@dataclass(frozen=True, kw_only=True)
class Aer(Backend):
    """Qiskit Aer: statevectors, or real sampling when there are shots.

    Args:
        noise_model: An Aer `NoiseModel`. The circuit is translated to its basis gates, and is not
            routed. Without shots the result is the noisy expectation, from the density matrix.
    """

    noise_model: Any = None

    @property
    def name(self) -> str:
        return "aer"

    @property
    def identity(self) -> Any:
        errors = self.noise_model.to_dict(serializable=True)["errors"] if self.noise_model else []
        return self.name, [{k: v for k, v in error.items() if k != "id"} for error in errors]

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        from qiskit_aer import AerSimulator

        if self.noise_model is None and not sampled:
            from qmc_qiskit.backends.aer.states import AerStates

            return StatevectorRunner(self.name, problem, AerStates)
        gates = ["rx", "ry", "rz", "cx"] if self.noise_model is None else self._noisy_gates()
        options = TranspilerOptions(pass_manager=generate_preset_pass_manager(0, basis_gates=gates))
        simulator = AerSimulator(
            noise_model=self.noise_model,
            max_parallel_experiments=0,
            runtime_parameter_bind_enable=self.noise_model is None,
        )
        if not sampled:
            return DensityRunner(self.name, problem, options, None, lambda: simulator)
        return SamplingRunner(self.name, problem, options, None, partial(aer_primitive, simulator))

    def _noisy_gates(self) -> list[str]:
        """The model's basis, less any CX that would pass for free beside a noisy two-qubit gate."""
        noisy = set(self.noise_model.noise_instructions)
        skipped = {"cx"} - noisy if noisy & {"cz", "ecr"} else set()
        return [gate for gate in self.noise_model.basis_gates if gate not in skipped]
