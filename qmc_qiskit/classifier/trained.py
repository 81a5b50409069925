"""All that a fitted classifier holds, and its way into and out of a model file."""

from dataclasses import dataclass, field, replace
from typing import Any

from qmc_qiskit.backends.ibm.unseeded import FitSeed
from qmc_qiskit.classifier import automatic
from qmc_qiskit.classifier.data_kind import Tables
from qmc_qiskit.classifier.settings import SETTINGS, Settings, from_released_spelling, plain
from qmc_qiskit.losses import CrossEntropy, FidelityLoss
from qmc_qiskit.model import DecisionRule, FittedModel, file
from qmc_qiskit.model.randomness import PredictionSeeds, root_seed
from qmc_qiskit.observables import name_or_set, set_from_json
from qmc_qiskit.storage import PathLike
from qmc_qiskit.training import TrainingState


@dataclass(frozen=True, eq=False)
class Trained:
    """The outcome of a fit.

    Attributes:
        model: What predicts.
        state: What a warm start goes on from.
        structural_hashes: Of the structural settings, as the user had them at the first fit.
        resolved: What the automatic ones among them, and an automatic temperature, came to.
        interrupted: Whether Ctrl-C ended the fit.
        seeds: For the shots of its predictions.
        target: The name of the label column, if the model file gave one.
    """

    model: FittedModel
    state: TrainingState
    structural_hashes: dict[str, str]
    resolved: dict[str, Any]
    interrupted: bool = False
    seeds: PredictionSeeds = field(default_factory=PredictionSeeds)
    target: str | None = None

    def model_under(self, settings: Settings) -> FittedModel:
        """The model, at the present temperature unless it is calibrated for the present noise.

        A calibration without noise corrects the model itself, and so holds everywhere.

        Raises:
            ValueError: If a structural setting has changed since the fit.
        """
        now = settings.structural_hashes()
        if changed := [name for name in now if now[name] != self.structural_hashes[name]]:
            raise ValueError(
                f"{', '.join(changed)} changed after fit, so the weights no longer apply. Set it "
                "back, or fit again without warm_start."
            )
        rule = self.model.rule
        if rule.offsets and (rule.noise is None or rule.noise == settings.execution().noise):
            return self.model
        return replace(self.model, rule=(settings | self.resolved_under(settings)).rule())

    def resolved_under(self, settings: Settings) -> dict[str, Any]:
        """What the automatic settings stand for. A temperature can be set after the fit."""
        resolved = {"temperature": automatic.TEMPERATURE} | self.resolved
        if not settings.is_auto("temperature"):
            del resolved["temperature"]
        return resolved

    def calibrated(self, rule: DecisionRule) -> "Trained":
        return replace(self, model=replace(self.model, rule=rule))

    def with_drawn_seed(self, seed: int) -> "Trained":
        return replace(self, model=replace(self.model, fit_seed=FitSeed(seed, drawn=True)))


def lasting(resolved: dict[str, Any]) -> dict[str, Any]:
    """Those of a fit's resolved settings that stay with its model."""
    return {
        name: value
        for name, value in resolved.items()
        if (SETTINGS[name].structural and SETTINGS[name].stored) or name == "temperature"
    }


def save(path: PathLike, trained: Trained, settings: Settings, data_kind: Tables) -> None:
    own_circuit, (state, arrays) = settings["circuit"] is not None, trained.state.to_stored()
    resolved = trained.resolved_under(settings)
    provenance = file.Provenance(
        _to_json(settings), resolved, own_circuit, state, arrays, trained.target
    )
    model = trained.model_under(settings)
    if trained.model.rule.offsets:  # A calibration is kept, whatever the present backend.
        model = trained.model
    file.write(path, data_kind.file_kind, model, provenance)


def load(
    path: PathLike, defaults: Settings, data_kind: Tables, given: dict[str, Any]
) -> tuple[Settings, Trained]:
    """Read a model. The `given` settings are objects that no file can hold."""
    with file.reading(path, data_kind.file_kind, data_kind.readers(given)) as content:
        model, stored, version = content
        values = stored.settings
        if version == 1:
            values = from_released_spelling(values, defaults.values)
        settings = defaults | _from_json(values, defaults) | given
        settings |= {"circuit": model.circuit if stored.own_circuit else None}
        root_seed(settings["random_state"])
        state = TrainingState.from_stored(stored.state, stored.arrays)
        model = replace(model, fit_seed=FitSeed(state.seed, settings["random_state"] is None))
        resolved = lasting(stored.resolved)
        return settings, Trained(
            model, state, settings.structural_hashes(), resolved, target=stored.target
        )


def _to_json(settings: Settings) -> dict[str, Any]:
    values = {n: v for n, v in settings.seeded().values.items() if settings.kind(n).stored}
    values["observables"] = name_or_set(values["observables"])
    for name, kind in (("cross_entropy", CrossEntropy), ("fidelity", FidelityLoss)):
        if type(settings["loss"]) is kind:
            values |= {"loss": name, **vars(settings["loss"])}
    # Code is not stored. The placeholder predicts as well, and makes `fit` ask for the object.
    for name in ("loss", "optimizer", "network"):
        if not isinstance(values.get(name, ""), str):
            values[name] = f"<{plain(values[name])[0]}, not stored>"
    return {name: plain(value) for name, value in values.items()}


def _from_json(stored: dict[str, Any], defaults: Settings) -> dict[str, Any]:
    """Only stored settings are taken, so that no file can point a run at a device or a path."""
    values = {name: value for name, value in stored.items() if defaults.kind(name).stored}
    if isinstance(values["observables"], dict):
        values["observables"] = set_from_json(values["observables"])
    if isinstance(values["class_weight"], list):
        values["class_weight"] = dict(values["class_weight"])
    for name in ("angle_range", "augment"):
        if isinstance(values.get(name), list):
            values[name] = tuple(values[name])
    return values
