"""What each parameter of the classifier is, and how it enters files and keys.

Journals, checkpoints and study cells hold keys made from the settings, and a key that changes costs
its owner a second run. So keys take what the settings resolve to, spelled as the first release
spelled it, and a newer setting is left out of them while it behaves as that release did.
"""

import functools
import inspect
import math
import numbers
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NotRequired, Self

import numpy as np
from qiskit.quantum_info import Pauli, PauliList, SparsePauliOp
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from qmc_qiskit import checks
from qmc_qiskit.circuits import ModelCircuit
from qmc_qiskit.losses import CrossEntropy, Loss, resolve_loss
from qmc_qiskit.model import DecisionRule, Execution
from qmc_qiskit.observables import ObservableSet
from qmc_qiskit.storage import digest


class Setting(NamedTuple):
    """One parameter of the classifier.

    Attributes:
        released: The value that does what the first release did by default. It never changes.
        in_config: The type that a config may give it, or `None` if a config cannot set it.
        structural: The weights mean nothing under another value.
        stored: The model file holds it as JSON. Where and how a model runs is no part of a file.
        keyed: It changes the weights that an epoch ends with, so a fit's key holds it.
        added: The first release did not have it.
        spellings: Pairs of a value and what keys write for it.
    """

    released: Any
    in_config: Any = None
    structural: bool = False
    stored: bool = True
    keyed: bool = True
    added: bool = False
    spellings: tuple[tuple[Any, Any], ...] = ()


class Projectors(TypedDict):
    """How a config writes a `ProjectorSet`."""

    n_classes: int
    n_measured: NotRequired[int]
    qubits: NotRequired[list[int]]


# TOML has no null.
Nothing = Literal["none"]
Auto = Literal["auto"]
_MINMAX = (("minmax", None), (None, "robust"))

SETTINGS = {
    "observables": Setting(
        "pauli", str | list[str | dict[str, float]] | Projectors, structural=True
    ),
    "loss": Setting("cross_entropy", str),
    "temperature": Setting(0.1, float | Auto),
    "penalty": Setting(None, float | Nothing),
    "n_qubits": Setting(None, int | Nothing, structural=True),
    "n_layers": Setting(5, int | Auto, structural=True),
    "entanglement": Setting("ring", str | list[list[int]], structural=True),
    "circuit": Setting(None, structural=True, stored=False),
    "encoding": Setting("auto", str, structural=True),
    "input_scale": Setting(1.0, float | Auto, structural=True, added=True),
    "angle_range": Setting((0.0, math.pi / 2), list[float] | Nothing, structural=True),
    "feature_range": Setting(
        "minmax", list[float | list[float]] | Literal["minmax"], structural=True, spellings=_MINMAX
    ),
    # Keys hold the backend's identity instead.
    "backend": Setting("aer", str | dict[str, Any], stored=False, keyed=False),
    "shots": Setting(None, int | list[int] | Nothing, stored=False),
    "mitigation": Setting(None, str, stored=False),
    "gradient": Setting("auto", str),
    "optimizer": Setting("adam"),
    "learning_rate": Setting(0.01, float),
    "epochs": Setting(200, int | Auto, keyed=False),
    "batch_size": Setting(32, int | Nothing),
    "initial_weights": Setting(None, str | list[float]),
    "checkpoint": Setting(None, str, stored=False, keyed=False),
    "random_state": Setting(None, int),
    "warm_start": Setting(False, keyed=False),
    "class_weight": Setting(None, str | dict[str, float]),
    "early_stopping": Setting(False, bool),
    "validation_fraction": Setting(0.1, float),
    "n_iter_no_change": Setting(10, int),
    "callback": Setting(None, stored=False, keyed=False),
    "verbose": Setting(False, stored=False, keyed=False),
    # Only `ImageClassifier` has these.
    "network": Setting("cnn_0.1.0", str, structural=True, added=True),
    "network_learning_rate": Setting(None, float | Nothing, added=True),
    "augment": Setting((), list[str], added=True),
}


@dataclass(frozen=True)
class Settings:
    """The parameters of one classifier at one moment, beside its constructor's defaults."""

    values: Mapping[str, Any]
    defaults: Mapping[str, Any]

    @classmethod
    def of(cls, estimator: object) -> Self:
        defaults = _defaults(type(estimator))  # type: ignore[arg-type]
        return cls({name: getattr(estimator, name) for name in defaults}, defaults)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def __or__(self, changes: Mapping[str, Any]) -> "Settings":
        return Settings({**self.values, **changes}, self.defaults)

    def equals(self, name: str, value: Any) -> bool:
        return _same(self[name], value)

    def is_auto(self, name: str) -> bool:
        return self.equals(name, "auto")

    def is_default(self, name: str) -> bool:
        return self.equals(name, self.defaults[name])

    def kind(self, name: str) -> Setting:
        """A setting's row of the table. One that a subclass brings counts as added."""
        return SETTINGS.get(name) or Setting(self.defaults[name], added=True)

    def shot_stages(self) -> tuple[int | None, ...]:
        """`shots` as a schedule. Predictions use its last entry."""
        shots = self["shots"]
        if shots is None:
            return (None,)
        stages = shots if isinstance(shots, list | tuple | np.ndarray) and len(shots) else [shots]
        return tuple(checks.count("shots", stage) for stage in stages)

    def execution(self) -> Execution:
        shots = self.shot_stages()[-1]
        return Execution(self["backend"], shots, self["mitigation"], self["gradient"])

    def loss(self) -> Loss:
        return resolve_loss(self["loss"], self["temperature"], self["penalty"])

    def rule(self) -> DecisionRule:
        own = isinstance(self["loss"], CrossEntropy)
        return DecisionRule(self["loss"].temperature if own else self["temperature"])

    def structural_hashes(self) -> dict[str, str]:
        return {n: digest(plain(v)) for n, v in self._named.items() if self.kind(n).structural}

    def seeded(self) -> "Settings":
        """With `random_state` as files and keys have it: a generator cannot be written down."""
        is_seed = isinstance(self["random_state"], numbers.Integral)
        return self if is_seed else self | {"random_state": None}

    def spelled(self) -> dict[str, Any]:
        """The values as keys write them. Automatic ones must have been resolved."""
        spelled = {}
        for name, value in self._named.items():
            kind = self.kind(name)
            if not (kind.added and _same(value, kind.released)):
                others = (other for meant, other in kind.spellings if _same(value, meant))
                spelled[name] = next(others, value)
        return spelled

    def released_defaults(self) -> dict[str, Any]:
        """For each setting left at a default that has changed, the value that it used to have."""
        return {
            name: self.kind(name).released
            for name, default in self.defaults.items()
            if self.is_default(name) and not _same(default, self.kind(name).released)
        }

    @property
    def _named(self) -> Mapping[str, Any]:
        """The values, with a PyTorch module as its layers. Its weights differ from run to run."""
        network: Any = self.values.get("network")
        if not hasattr(type(network), "named_parameters"):
            return self.values
        shapes = [[name, list(p.shape), p.requires_grad] for name, p in network.named_parameters()]
        return {**self.values, "network": [re.sub(" at 0x[0-9a-fA-F]+", "", repr(network)), shapes]}


def from_released_spelling(values: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    """What the settings in a file of the first release mean to a classifier with these `names`."""
    meant = {name: kind.released for name, kind in SETTINGS.items() if kind.added and name in names}
    for name, value in values.items():
        spellings = SETTINGS[name].spellings if name in SETTINGS else ()
        meant[name] = next((ours for ours, theirs in spellings if _same(value, theirs)), value)
    return meant


def plain(value: Any) -> Any:
    """A setting as JSON, where it has such a form."""
    if isinstance(value, ObservableSet):
        return value.to_json()
    if isinstance(value, SparsePauliOp | Pauli | PauliList):
        return repr(SparsePauliOp(value).to_list())
    if isinstance(value, ModelCircuit):
        return value.lowered.fingerprint
    if isinstance(value, dict):
        return sorted(([plain(k), plain(v)] for k, v in value.items()), key=repr)
    if isinstance(value, np.generic) or hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, functools.partial):
        return [*plain(value.func), plain(value.args), plain(value.keywords)]
    # A loss of the user's: its name and the numbers that it holds, never its address.
    held = dict(getattr(value, "__dict__", {}))
    if inspect.isfunction(value):
        held |= inspect.getclosurevars(value).nonlocals
    fields = {k: v for k, v in held.items() if np.isscalar(v) or isinstance(v, np.ndarray)}
    return [getattr(value, "__qualname__", type(value).__qualname__), plain(fields)]


def _same(value: Any, other: Any) -> bool:
    return bool(plain(value) == plain(other))


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    """The constructors' defaults by name. Where a subclass changes one, that is its own choice."""
    defaults = {
        parameter.name: parameter.default
        for base in kind.__mro__[:-1]
        for parameter in inspect.signature(base).parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    return dict(sorted(defaults.items()))
