"""The settings that a search tries, unless the user gives a grid."""

from typing import Any

from qmc_qiskit.classifier import automatic
from qmc_qiskit.classifier.estimator import QuantumClassifier
from qmc_qiskit.classifier.settings import Settings

# An encoding, and factors on the automatic input scale, layers and temperature. The first is the
# default model, which wins ties. Smooth boundaries want a small scale, and winding ones a large.
CANDIDATES = (
    ("auto", 1, 1, 1),
    ("linear", 1, 1, 1),
    ("linear", 3, 1, 3),
    ("linear", 3, 0.4, 3),
    ("linear", 3, 1, 1),
    ("linear", 8, 0.4, 1),
    ("linear", 8, 1, 1),
    ("linear", 8, 1, 3),
    ("auto", 2, 1, 1),
)


def default_grid(base: QuantumClassifier, probe: QuantumClassifier) -> list[dict[str, list[Any]]]:
    """List the distinct `CANDIDATES`, which vary only the settings that `base` leaves automatic.

    `probe` is `base` after a fit on the search's rows, and tells what the encoding comes to.
    """
    settings = Settings.of(base)
    usual = probe.fitted_model_.recipe.settings
    has_effect = {
        "n_layers": automatic.depth_is_free(settings),
        "temperature": settings.equals("loss", "cross_entropy"),
        "input_scale": probe.encoding_ != "amplitude",
    }
    usual = {n: usual[n] for n, applies in has_effect.items() if applies and settings.is_auto(n)}
    varies_encoding = automatic.encoding_is_free(settings, base.data_kind)
    grid: list[dict[str, list[Any]]] = []
    for encoding, *factors in CANDIDATES:
        names = "input_scale", "n_layers", "temperature"
        point = {
            n: round(usual[n] * f, 6) for n, f in zip(names, factors, strict=True) if n in usual
        }
        if "n_layers" in point:
            point["n_layers"] = round(point["n_layers"])
        if varies_encoding:
            point["encoding"] = probe.encoding_ if encoding == "auto" else encoding
        if (listed := {name: [value] for name, value in point.items()}) not in grid:
            grid.append(listed)
    return grid
