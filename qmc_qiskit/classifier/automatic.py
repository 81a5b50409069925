"""What the settings left at `"auto"` come to, given the numbers of classes and rows."""

import math
from typing import Any

from qmc_qiskit import checks
from qmc_qiskit.classifier.data_kind import Tables
from qmc_qiskit.classifier.settings import Settings

# The temperature and the layers below suit up to `FEW_CLASSES` classes.
FEW_CLASSES = 10
TEMPERATURE = 0.1
LAYERS = 5
# A fit takes `EPOCHS`, unless fewer make `STEPS` steps. A smaller batch counts as `STEP_ROWS` rows.
EPOCHS = 200
STEPS, STEP_ROWS = 30_000, 32


def for_classes(settings: Settings, data_kind: Tables, n_classes: int) -> dict[str, Any]:
    """Choose the automatic temperature, depth, encoding and input scale of a first fit.

    Many classes crowd the observables' values and the space of the features. So the softmax gets
    sharper, and the circuit deeper, behind a linear map that spreads its inputs further.
    """
    crowding = math.sqrt(max(1, n_classes / FEW_CLASSES))
    chosen: dict[str, Any] = {
        "temperature": TEMPERATURE / crowding,
        "n_layers": LAYERS,
        "input_scale": 1.0,
    }
    if n_classes > FEW_CLASSES and depth_is_free(settings):
        chosen["n_layers"] = max(LAYERS, math.ceil(math.sqrt(n_classes)))
        is_linear = settings.equals("encoding", "linear") or encoding_is_free(settings, data_kind)
        if is_linear and settings.is_auto("input_scale"):
            chosen |= {"encoding": "linear", "input_scale": crowding}
    return {name: value for name, value in chosen.items() if settings.is_auto(name)}


def for_rows(settings: Settings, n_rows: int) -> dict[str, Any]:
    """Choose the automatic number of epochs, which is lower for a long table."""
    if not settings.is_auto("epochs"):
        return {}
    size = settings["batch_size"]
    size = n_rows if size is None else max(checks.count("batch_size", size), STEP_ROWS)
    return {"epochs": min(EPOCHS, math.ceil(STEPS / math.ceil(n_rows / size)))}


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
        and settings.is_default("angle_range")
    )
