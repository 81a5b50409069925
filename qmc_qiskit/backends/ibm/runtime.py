"""The `"ibm_<device>"` backend."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from qmc_qiskit import checks
from qmc_qiskit.backends.base import (
    MAX_EXECUTIONS,
    Backend,
    Problem,
    Runner,
)
from qmc_qiskit.backends.devices import Device, fake_device, fake_devices
from qmc_qiskit.backends.ibm.account import NoAccountError, connect, talking
from qmc_qiskit.backends.ibm.journal import close_at_clean_exit
from qmc_qiskit.backends.ibm.runner import RuntimeRunner
from qmc_qiskit.backends.transpiling import DEFAULT_SHOTS, Transpiling
from qmc_qiskit.storage import PathLike


@dataclass(frozen=True)
class IBMRuntime(Transpiling, Backend):
    """An IBM device, with the options of `Transpiling`. Every job passes the budget and journal.

    Args:
        device: Its name, or `None` for the least busy one.
        mode: `"job"`, `"batch"` or `"session"`. A session is billed by the clock.
        budget: The name of the budget in the journal.
        journal: The journal's path, if not the default one.
        timeout: Seconds to wait for one job. The job is not cancelled, and a rerun re-attaches.
        account: The name of one of Qiskit's saved accounts.
        instance: The IBM instance, if not the account's.
        service: A connected `QiskitRuntimeService`, in place of those two. No pickle keeps it.
        estimator_options: For Runtime's Estimator. `resilience_level` is 0 unless set here.
        sampler_options: For Runtime's Sampler.
        max_executions: The most that one job may hold.
    """

    device: str | None = None
    _: KW_ONLY
    mode: str = "job"
    budget: str = "default"
    journal: PathLike | None = None
    timeout: float | None = None
    account: str | None = None
    instance: str | None = None
    service: Any = field(default=None, repr=False)
    estimator_options: dict[str, Any] = field(default_factory=dict)
    sampler_options: dict[str, Any] = field(default_factory=dict)
    max_executions: int = MAX_EXECUTIONS

    billed = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.device, str | None):
            raise TypeError("device must be a name. An IBMBackend is passed as backend= itself.")
        checks.choice("mode", self.mode, ["job", "batch", "session"])
        checks.count("max_executions", self.max_executions, 1, MAX_EXECUTIONS)
        if self.timeout is not None:
            checks.positive("timeout", self.timeout, or_zero=True)
        for options in (self.estimator_options, self.sampler_options):
            ours = {"max_execution_time", "default_shots", "default_precision"} & set(options)
            if ours or options.get("environment", {}).get("private"):
                raise ValueError(
                    "Shots and time limits come from `shots` and the budget, and a private job "
                    f"could not be recovered: remove {sorted(ours) or 'environment.private'}."
                )
        close_at_clean_exit(self.journal)
        if self.service is not None and self.instance is None:
            # So that a pickled copy, which connects anew, bills the same instance or none.
            object.__setattr__(self, "instance", self.service.active_account().get("instance"))

    @classmethod
    def of(cls, device: Any) -> "IBMRuntime":
        """The description of an `IBMBackend`."""
        return cls(device.name, service=device.service, instance=device._instance)

    @property
    def name(self) -> str:
        return self.device or "ibm_least_busy"

    @property
    def identity(self) -> Any:
        options = self.estimator_options, self.sampler_options
        return (
            self.name,
            self.account,
            self.instance,
            self.placing,
            self.max_executions,
            repr(options),
        )

    @property
    def default_shots(self) -> int | None:
        return DEFAULT_SHOTS

    def runner(self, problem: Problem, *, sampled: bool) -> Runner:
        return RuntimeRunner(self, problem)

    def without_shot_noise(self) -> Backend:
        from qiskit_aer import AerSimulator

        try:
            device = AerSimulator.from_backend(self.find_device(self.device))
        except NoAccountError:
            if (device := self.snapshot()) is None:
                raise
        options = {key: getattr(self, key) for key in Transpiling.__dataclass_fields__}
        return Device(device, exact=True, **options)

    def find_device(self, name: str | None, min_qubits: int = 1) -> Any:
        service = self.service or connect(self.account, self.instance)
        with talking(service, f"find {name or 'the least busy device'}"):
            if name is None:
                return service.least_busy(min_qubits, self.instance, operational=True)
            return service.backend(name, self.instance)

    def snapshot(self) -> Any:
        """The fake device of the same name, if Qiskit has one."""
        name = self.name.replace("ibm_", "fake_", 1)
        return fake_device(name) if name in fake_devices() else None

    def primitive_options(self, kind: str) -> Any:
        from qiskit_ibm_runtime.options_models import EstimatorOptions, SamplerOptions

        if kind == "sampler":
            return SamplerOptions(**self.sampler_options)
        return EstimatorOptions(**{"resilience_level": 0} | self.estimator_options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "service": None}
