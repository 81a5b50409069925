"""Fake devices, and any other `BackendV2` that is not billed."""

import functools
import sys
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from qiskit.primitives import BackendEstimatorV2, BackendSamplerV2
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qmc_qiskit import checks
from qmc_qiskit.backends.aer.shots import AerShots
from qmc_qiskit.backends.contract.base import DEFAULT_SHOTS, Backend, Runner
from qmc_qiskit.backends.contract.problem import Problem
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.noise import hidden
from qmc_qiskit.backends.noise.calibrated import CalibratedNoise, Calibration
from qmc_qiskit.backends.noise.description import Noise
from qmc_qiskit.backends.noise.modelled import ModelledNoise
from qmc_qiskit.backends.noise.runner import ExactNoiseRunner
from qmc_qiskit.backends.noise.simulation import SIMULATORS, NoisySimulation
from qmc_qiskit.backends.noise.translation import Translation
from qmc_qiskit.backends.placing import TranspilerOptions, is_device
from qmc_qiskit.backends.pricing.billing import Billing
from qmc_qiskit.backends.sampling.building import PrimitiveTraits
from qmc_qiskit.backends.sampling.jobs import Primitive, draw_seed
from qmc_qiskit.backends.sampling.runner import SamplingRunner
from qmc_qiskit.backends.sampling.simulated import ShotSource, SimulatedPrimitives
from qmc_qiskit.records import identity
from qmc_qiskit.storage import JsonObject


def is_real_device(backend: object) -> bool:
    runtime = sys.modules.get("qiskit_ibm_runtime")
    return runtime is not None and isinstance(backend, runtime.IBMBackend)


def is_aer(backend: object) -> bool:
    aer = sys.modules.get("qiskit_aer")
    return aer is not None and isinstance(backend, aer.AerSimulator)


def noise_model_identity(backend: BackendV2) -> list[JsonObject] | None:
    """The errors of an `AerSimulator`, whose name does not tell them, or else `None`."""
    model = backend.options.noise_model if is_aer(backend) else None
    return None if model is None else ModelledNoise(model).identity or None


def chip_name(name: str) -> str:
    """The name that a real device shares with its snapshot and its noisy simulation."""
    return name.removeprefix("simulated ").removeprefix("fake_").removeprefix("ibm_")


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


@functools.cache
def _fake_calibration(name: str) -> Calibration:
    return Calibration.of(fake_device(name))


def snapshot(name: str) -> BackendV2 | None:
    """The fake device that copies an IBM device, if Qiskit has one."""
    name = name.replace("ibm_", "fake_", 1)
    return fake_device(name) if name in fake_devices() else None


@dataclass(frozen=True)
class Device(TranspilerOptions, Backend):
    """A fake device or another `BackendV2`. It also takes the `TranspilerOptions`.

    A fake device is simulated with the gate, idle and readout errors of its calibration.

    Args:
        device: A name such as `"fake_fez"`, or the backend.
        exact: Let `shots=None` give the expectation under the device's noise, not 1,024 shots.
        noise_scale: Multiplies the calibration's errors and rates of relaxation.
        simulator: `"native"`, `"aer"`, or `"auto"` for the compiled one wherever it is faster.
        hidden_errors: Errors beyond those of the calibration. `noise_scale` leaves them alone.
    """

    device: str | BackendV2 | Calibration
    exact: bool = False
    _: KW_ONLY
    noise_scale: float = 1.0
    simulator: str = "auto"
    hidden_errors: hidden.HiddenErrors | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive("noise_scale", self.noise_scale, or_zero=True)
        checks.choice("simulator", self.simulator, SIMULATORS)
        if not isinstance(self.hidden_errors, hidden.HiddenErrors | None):
            raise ValueError(f"hidden_errors must be a HiddenErrors, got {self.hidden_errors!r}.")
        if is_real_device(self.device):
            raise ValueError(
                "A real IBM device must pass the budget: use IBMRuntime(...). To simulate its "
                "present calibration for free, use IBMRuntime(...).rehearsal()."
            )

    @property
    def name(self) -> str:
        return self.device if isinstance(self.device, str) else self.device.name

    @property
    def chip(self) -> BackendV2 | Calibration:
        """`device`, or the fake device that it names."""
        return fake_device(self.device) if isinstance(self.device, str) else self.device

    @property
    def identity(self) -> Any:
        errors = noise_model_identity(self.device)
        options = {"exact": self.exact, "noise_scale": self.noise_scale, **self.placing}
        options["hidden_errors"] = self.hidden_errors and self.hidden_errors.identity
        return self._identity_with(**options, noise_model=errors and identity(errors))

    @property
    def noise_identity(self) -> Any:
        if is_aer(self.device):
            return noise_model_identity(self.device)
        unseen = [self.hidden_errors.identity] if self.hidden_errors else []
        return chip_name(self.name), float(self.noise_scale), *unseen

    @property
    def default_shots(self) -> int | None:
        return None if self.exact else DEFAULT_SHOTS

    def without_shot_noise(self) -> Backend:
        return replace(self, exact=True)

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        device = self.chip
        noise, traits = self._find_noise(device), PrimitiveTraits(billing=Billing.of(device))
        target = noise.calibration.target if isinstance(noise, CalibratedNoise) else device.target
        options: TranspilerOptions = self
        if isinstance(noise, ModelledNoise) and not noise.model.is_ideal():
            options, target = self._choose_placing(problem, noise, target)
        setting = self.name, problem, options, target
        if noise is None:
            if not sampled or self.simulator != "auto":
                raise BackendError(f"{self.name} has no noise model, so it cannot be simulated.")
            return SamplingRunner(*setting, functools.partial(_make_primitive, device), traits)
        if not sampled:
            return ExactNoiseRunner(*setting, NoisySimulation(noise, self.simulator))
        if isinstance(noise, hidden.HiddenNoise):
            drifting = hidden.DriftingPrimitives(hidden.DriftingShots(noise, self.simulator))
            return SamplingRunner(*setting, drifting, traits)
        source: ShotSource = NoisySimulation(noise, self.simulator)
        if isinstance(noise, ModelledNoise) and self.simulator != "native":
            # The user's own AerSimulator, with its method and all its other options.
            source = AerShots(device, apart=problem.member is not problem)
        return SamplingRunner(*setting, SimulatedPrimitives(source), traits)

    def _choose_placing(
        self, problem: Problem, noise: ModelledNoise, target: Target
    ) -> tuple[TranspilerOptions, Target | None]:
        """How a circuit is fitted to a user's noisy `AerSimulator`: as written, where it can be."""
        translation = Translation(problem.circuit, noise.model)
        placed = self.layout is not None or self.pass_manager is not None or self.copies != 1
        if not (placed or is_device(target)):
            return TranspilerOptions(pass_manager=translation, qubit_wise=self.qubit_wise), None
        translation.refuse_lost_errors(
            "a coupling map, a layout or a pass manager has the circuit transpiled. Leave them "
            "out, or use Aer(noise_model=...).",
            names=not is_device(target),
        )
        return self, target

    def _find_noise(self, device: BackendV2 | Calibration) -> Noise | None:
        """`None` for a backend that runs circuits in a way of its own."""
        from qiskit.providers.fake_provider import GenericBackendV2
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        def runs_as(kind: type[BackendV2]) -> bool:
            return isinstance(device, kind) and type(device).run is kind.run

        if isinstance(self.device, str):
            device = _fake_calibration(self.device)
        elif runs_as(FakeBackendV2) or runs_as(GenericBackendV2):
            device = Calibration.of(device)
        if isinstance(device, Calibration):
            if self.hidden_errors:
                return hidden.HiddenNoise(device, self.noise_scale, errors=self.hidden_errors)
            return CalibratedNoise(device, self.noise_scale)
        if self.noise_scale != 1 or self.hidden_errors:
            option = "hidden_errors" if self.hidden_errors else "noise_scale"
            raise ValueError(f"{option} needs a fake device's calibration, not {self.name}.")
        if runs_as(AerSimulator):
            return ModelledNoise(device.options.noise_model or NoiseModel())
        return None


def _make_primitive(device: BackendV2, kind: str, rng: np.random.Generator) -> Primitive:
    primitive = BackendSamplerV2 if kind == "sampler" else BackendEstimatorV2
    return primitive(backend=device, options={"seed_simulator": draw_seed(rng)})
