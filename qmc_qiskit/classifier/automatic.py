"""What the settings that the user left to the fit come to. Recipes record the outcome."""

import math
from typing import Any

from qmc_qiskit import checks
from qmc_qiskit.circuits.amplitude import amplitude_qubits
from qmc_qiskit.classifier.data_kind import Tables
from qmc_qiskit.classifier.settings import Settings
from qmc_qiskit.encoding import AmplitudeEncoder
from qmc_qiskit.observables import circuit_width

# The temperature and the layers below suit up to `FEW_CLASSES` classes.
FEW_CLASSES = 10
TEMPERATURE = 0.1
LAYERS = 5
LINEAR_QUBITS = 4
# A fit takes `EPOCHS`, unless fewer make `STEPS` steps. A smaller batch counts as `STEP_ROWS` rows.
EPOCHS = 200
STEPS, STEP_ROWS = 30_000, 32
RATE = 0.01
# Gradients from shots are mostly noise near an optimum, and at `RATE` they would walk away from it.
FINE_TUNING_RATE = 0.001


def for_model(settings: Settings, data_kind: Tables, n_features: int, n_classes: int) -> Settings:
    """Resolve the temperature, depth, encoding, input scale and width of a first fit.

    Many classes crowd the observables' values and the space of the features. So the softmax gets
    sharper, and the circuit deeper, behind a linear map that spreads its inputs further.
    """
    crowding = math.sqrt(max(1, n_classes / FEW_CLASSES))
    chosen: dict[str, Any] = {
        "temperature": TEMPERATURE / crowding,
        "n_layers": LAYERS,
        "input_scale": 1.0,
    }
    if "linear" in data_kind.encoders:
        chosen["encoding"] = data_kind.encoder_kind(settings, n_features).name
    if n_classes > FEW_CLASSES and depth_is_free(settings):
        chosen["n_layers"] = max(LAYERS, math.ceil(math.sqrt(n_classes)))
        is_linear = settings.equals("encoding", "linear") or encoding_is_free(settings, data_kind)
        if is_linear and settings.is_auto("input_scale"):
            chosen |= {"encoding": "linear", "input_scale": crowding}
    settings = _filled(settings, chosen)
    if settings["circuit"] is None and settings.is_auto("n_qubits"):
        settings |= {"n_qubits": _width(settings, data_kind, n_features, n_classes)}
    return settings


def for_training(settings: Settings, n_rows: int, *, fine_tunes: bool = False) -> Settings:
    """Resolve the epochs, which are fewer for a long table, and the learning rate.

    A fit `fine_tunes` if it takes shots to go on from a model that was trained in another way.
    """
    size = settings["batch_size"]
    size = n_rows if size is None else max(checks.count("batch_size", size), STEP_ROWS)
    epochs = min(EPOCHS, math.ceil(STEPS / math.ceil(n_rows / size)))
    rate = FINE_TUNING_RATE if fine_tunes else RATE
    return _filled(settings, {"epochs": epochs, "learning_rate": rate})


def depth_is_free(settings: Settings) -> bool:
    """Tell whether the number of layers may be chosen.

    The user's weights or circuit fix it, and the light cones of a brickwork must stay narrow.
    """
    weights_are_drawn = isinstance(settings["initial_weights"], str | None)
    is_brickwork = settings.equals("entanglement", "brickwork")
    return settings["circuit"] is None and weights_are_drawn and not is_brickwork


def encoding_is_free(settings: Settings, data_kind: Tables) -> bool:
    """Tell whether the linear map may be chosen in place of angles.

    It changes the circuit's width, which the user's pairs of qubits fix, and ignores `angle_range`.
    """
    return (
        settings.is_auto("encoding")
        and "linear" in data_kind.encoders
        and depth_is_free(settings)
        and isinstance(settings["entanglement"], str)
        and settings.equals("angle_range", (0.0, math.pi / 2))
    )


def _width(settings: Settings, data_kind: Tables, n_features: int, n_classes: int) -> int:
    kind = data_kind.encoder_kind(settings, n_features)
    preferred = LINEAR_QUBITS if kind.mixes_features else n_features
    if kind is AmplitudeEncoder:
        preferred = amplitude_qubits(n_features)
    return circuit_width(settings["observables"], n_classes, preferred)


def _filled(settings: Settings, chosen: dict[str, Any]) -> Settings:
    return settings | {name: value for name, value in chosen.items() if settings.is_auto(name)}
