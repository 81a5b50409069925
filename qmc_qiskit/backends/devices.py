"""Fake devices and any other `BackendV2` that is not billed."""

import functools
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.primitives import BackendEstimatorV2, BackendSamplerV2
from qiskit.providers import BackendV2

from qmc_qiskit import checks
from qmc_qiskit.backends.base import Backend, BackendError, Problem, Request, Runner
from qmc_qiskit.backends.density import DensityRunner
from qmc_qiskit.backends.primitives import Finished, Job, PrimitiveRunner, result_arrays
from qmc_qiskit.backends.results import Evaluation
from qmc_qiskit.backends.transpiling import DEFAULT_SHOTS, Transpiling
from qmc_qiskit.checks import Array

# Qiskit's primitives hold every bound circuit of a job in memory.
MAX_LOCAL_SETTINGS = 2048


def is_real_device(backend: Any) -> bool:
    runtime = sys.modules.get("qiskit_ibm_runtime")
    return runtime is not None and isinstance(backend, runtime.IBMBackend)


def fake_devices() -> dict[str, type]:
    """The snapshots of IBM devices that come with Qiskit Runtime, by name."""
    from qiskit_ibm_runtime import fake_provider

    classes = vars(fake_provider).values()
    return {kind.backend_name: kind for kind in classes if getattr(kind, "backend_name", None)}


@functools.cache
def fake_device(name: str) -> BackendV2:
    devices = fake_devices()
    if name not in devices:
        raise ValueError(f"There is no fake device {name!r}.{checks.suggestion(name, devices)}")
    return devices[name]()


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for one job. Aer's streams for nearby seeds overlap, so they are spread widely."""
    return int(rng.integers(2**62))


@dataclass(frozen=True)
class Device(Transpiling, Backend):
    """A fake device or another `BackendV2`, with the options of `Transpiling`.

    Args:
        device: A name such as `"fake_manila"`, or the backend.
        exact: Let `shots=None` give the expectation under the device's noise, not 1,024 shots.
    """

    device: str | BackendV2
    exact: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_real_device(self.device):
            raise ValueError("A real IBM device must pass the budget: use IBMRuntime(...).")

    @property
    def name(self) -> str:
        return self.device if isinstance(self.device, str) else self.device.name

    @property
    def default_shots(self) -> int | None:
        return None if self.exact else DEFAULT_SHOTS

    def without_shot_noise(self) -> Backend:
        return replace(self, exact=True)

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        from qiskit.providers.fake_provider import GenericBackendV2
        from qiskit_aer import AerSimulator

        device = fake_device(self.device) if isinstance(self.device, str) else self.device
        if sampled:
            return BackendRunner(self.name, problem, self, device, route=True)
        if isinstance(device, GenericBackendV2) or hasattr(device, "conf_filename"):
            device = AerSimulator.from_backend(device)
        if not isinstance(device, AerSimulator):
            raise BackendError(f"{self.name} has no noise model, so there is no exact reference.")
        return DensityRunner(self.name, problem, self, device, route=True)


class BackendRunner(PrimitiveRunner):
    """Qiskit's `BackendEstimatorV2` and `BackendSamplerV2`, which really sample."""

    def __init__(
        self, name: str, problem: Problem, options: Transpiling, backend: Any, *, route: bool
    ):
        super().__init__(name, problem, options, backend.target if route else None)
        self._backend = backend

    def evaluate(self, gate_angles: Array, request: Request, rng: np.random.Generator) -> Evaluation:
        blocks = np.split(gate_angles, range(0, len(gate_angles), MAX_LOCAL_SETTINGS)[1:])
        evaluate = super().evaluate
        parts = [evaluate(block, request, rng) for block in blocks]
        return Evaluation.stack(parts, outcomes=request.outcomes)

    def execute(self, jobs: list[Job], rng: np.random.Generator) -> list[Finished]:
        if self._is_statevector_simulator():
            checks.fits_in_memory(
                16 << self.transpiled.n_active,
                f"The state of {self.transpiled.n_active} qubits",
                "Use fewer qubits, or a real device.",
            )
        finished = []
        for job in jobs:
            kind = BackendSamplerV2 if job.kind == "sampler" else BackendEstimatorV2
            primitive = kind(backend=self._backend, options={"seed_simulator": draw_seed(rng)})
            handle = job.run_on(primitive)
            finished.append(Finished(handle.job_id(), result_arrays(handle.result())))
        return finished

    def _is_statevector_simulator(self) -> bool:
        method = getattr(self._backend.options, "method", None)
        return method in ("automatic", "statevector") or hasattr(self._backend, "conf_filename")
