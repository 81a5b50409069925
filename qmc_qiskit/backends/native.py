"""The `"native"` backend: the project's compiled simulator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.backends.base import Backend, Runner
from qmc_qiskit.backends.problem import Problem
from qmc_qiskit.backends.statevector import StatevectorRunner


@dataclass(frozen=True, kw_only=True)
class Native(Backend):
    """The compiled simulator. With shots, it draws from its exact probabilities.

    Args:
        dtype: `"float64"` or `"float32"`.
        threads: By default all cores, or a worker's share of them. It never changes a result.
    """

    dtype: str = "float64"
    threads: int | None = None

    def __post_init__(self) -> None:
        name = self.dtype if isinstance(self.dtype, str) else np.dtype(self.dtype).name
        object.__setattr__(self, "dtype", checks.choice("dtype", name, ["float64", "float32"]))
        if self.threads is not None:
            checks.count("threads", self.threads)

    @property
    def name(self) -> str:
        return "native"

    @property
    def identity(self) -> Any:
        return self.name, self.dtype

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        from qmc_qiskit.simulators.statevector import Simulator

        return StatevectorRunner(
            self.name,
            problem,
            lambda circuit: Simulator(circuit, dtype=self.dtype, threads=self.threads),
        )
