"""The user's options for Runtime's two primitives, and what they do to the cost of a job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from qmc_qiskit.backends.sampling.jobs import precision

Options = dict[str, Any]
USUAL_REP_DELAY = 250e-6
# Both primitives have these sections, so one that is given for either applies to both.
_SHARED = ("dynamical_decoupling", "twirling", "execution", "environment", "experimental")
_SHOTS, _LIMITS = "shots come from `shots`", "time limits come from the budget"
_REFUSED = {
    "default_shots": _SHOTS,
    "default_precision": _SHOTS,
    "max_execution_time": _LIMITS,
    "environment.max_execution_time": _LIMITS,
    "environment.private": "a private job could not be recovered",
    "simulator": "it has no effect on a device",
}


@dataclass(frozen=True)
class RuntimeOptions:
    """The options for Runtime's Estimator and Sampler. `kind` is `"estimator"` or `"sampler"`.

    Raises:
        ValueError: If an option is unknown or could not be honoured.
    """

    estimator: Options
    sampler: Options

    def __post_init__(self) -> None:
        for kind, options in (("estimator", self.estimator), ("sampler", self.sampler)):
            for path, reason in _REFUSED.items():
                section, _, key = path.rpartition(".")
                if (_section(options, section) if section else options).get(key):
                    raise ValueError(f"Remove {path} from {kind}_options: {reason}.")
            if _section(options, "execution").get("meas_type", "classified") != "classified":
                raise ValueError(
                    f"Remove execution.meas_type from {kind}_options: values are computed from "
                    "measured bits, which only the usual type gives."
                )
            if options:
                self.for_primitive(kind)

    def given(self, kind: str) -> Options:
        """What the user set for one primitive, with the shared sections of the other below it."""
        own, other = self.estimator, self.sampler
        if kind == "sampler":
            own, other = other, own
        shared = {name: _section(other, name) | _section(own, name) for name in _SHARED}
        if "meas_type" not in _section(own, "execution"):
            shared["execution"].pop("meas_type", None)
        return own | {name: section for name, section in shared.items() if section}

    def for_primitive(self, kind: str) -> Any:
        """A new options object of the client's. The Estimator mitigates only when asked to."""
        from qiskit_ibm_runtime.options_models import EstimatorOptions, SamplerOptions

        if kind == "sampler":
            return SamplerOptions(**self.given(kind))
        return EstimatorOptions(**{"resilience_level": 0} | self.given(kind))

    @property
    def resilience(self) -> list[str]:
        """The options that are set and that only the Estimator can honour."""
        return [key for key in ("resilience_level", "resilience") if self.estimator.get(key)]

    def check_applies(self, kind: str) -> None:
        """Raise a `ValueError` if work of this kind would drop an option."""
        if kind == "sampler" and (dropped := self.resilience):
            raise ValueError(
                "Projectors, raw counts, sequential measurement and mitigation='readout' run "
                f"through the Sampler, so {' and '.join(dropped)} in estimator_options would not "
                "apply. Remove that, and use mitigation='readout' to correct readout errors."
            )

    def rep_delay(self, kind: str, device: Any) -> float:
        """The seconds that the device waits between two shots."""
        return _section(self.given(kind), "execution").get("rep_delay") or default_rep_delay(device)

    def executions(self, kind: str, pubs: list[Any], shots: int, device: Any) -> int:
        """The executions that a job really takes, since twirling and resilience add some.

        The client's own preparation counts them. Nothing is submitted.
        """
        from qiskit_ibm_runtime.executor_estimator.prepare import prepare as for_estimator
        from qiskit_ibm_runtime.executor_sampler.prepare import prepare as for_sampler

        prepare, size = (
            (for_sampler, shots) if kind == "sampler" else (for_estimator, precision(shots))
        )
        program, _ = prepare(pubs, self.for_primitive(kind), size, backend=device)
        return program.shots * sum(item.size() for item in program.items)


def default_rep_delay(device: Any) -> float:
    """The seconds that a device waits between two shots unless it is told otherwise."""
    return getattr(device.configuration(), "default_rep_delay", None) or USUAL_REP_DELAY


def _section(options: Options, name: str) -> Options:
    section = options.get(name) or {}
    if isinstance(section, BaseModel):
        return section.model_dump(exclude_unset=True)
    if not isinstance(section, Mapping):
        raise ValueError(f"The Runtime option {name} must be a dict, got {section!r}.")
    return dict(section)
