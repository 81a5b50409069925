"""Fake devices and any other `BackendV2` that is not billed."""

import functools
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.primitives import BackendEstimatorV2, BackendSamplerV2
from qiskit.providers import BackendV2

from qmc_qiskit import checks
from qmc_qiskit.backends.aer.density import DensityRunner
from qmc_qiskit.backends.aer.primitives import aer_primitive, draw_seed
from qmc_qiskit.backends.base import DEFAULT_SHOTS, Backend, Runner
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.placement import TranspilerOptions
from qmc_qiskit.backends.problem import Problem
from qmc_qiskit.backends.sampling.runner import SamplingRunner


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


@dataclass(frozen=True)
class Device(TranspilerOptions, Backend):
    """A fake device or another `BackendV2`, with the options of `TranspilerOptions`.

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
    def identity(self) -> Any:
        return self.name, self.transpiler_identity, self.exact

    @property
    def default_shots(self) -> int | None:
        return None if self.exact else DEFAULT_SHOTS

    def without_shot_noise(self) -> Backend:
        return replace(self, exact=True)

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        device = fake_device(self.device) if isinstance(self.device, str) else self.device
        if sampled:
            primitive = functools.partial(_primitive, device)
            return SamplingRunner(self.name, problem, self, device.target, primitive)
        if not _is_simulated(device):
            raise BackendError(f"{self.name} has no noise model, so there is no exact reference.")
        return DensityRunner(self.name, problem, self, device.target, lambda: _on_aer(device))


def _is_simulated(device: BackendV2) -> bool:
    """Whether running on it means running on Aer with a noise model."""
    from qiskit.providers.fake_provider import GenericBackendV2
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    kinds = AerSimulator, FakeBackendV2, GenericBackendV2
    return any(isinstance(device, kind) and type(device).run is kind.run for kind in kinds)


@functools.lru_cache(maxsize=8)
def _on_aer(device: BackendV2) -> BackendV2:
    """The simulator behind a fake device, kept because a large noise model takes seconds."""
    from qiskit_aer import AerSimulator, noise

    if not _is_simulated(device) or isinstance(device, AerSimulator):
        return device
    return AerSimulator(
        noise_model=noise.NoiseModel.from_backend(device), max_parallel_experiments=0
    )


def _primitive(device: BackendV2, kind: str, rng: np.random.Generator) -> Any:
    if _is_simulated(device):
        return aer_primitive(_on_aer(device), kind, rng)
    primitive = BackendSamplerV2 if kind == "sampler" else BackendEstimatorV2
    return primitive(backend=device, options={"seed_simulator": draw_seed(rng)})
