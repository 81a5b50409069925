"""What the settings and the data make of a classifier: its encoding, circuit and observables."""

import functools
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import ModelCircuit, reuploading_circuit
from qmc_qiskit.circuits.light_cone import live_gates, unseen_inputs
from qmc_qiskit.encoding import Encoder, Scaling
from qmc_qiskit.model import QuantumModel
from qmc_qiskit.observables import ObservableSet, PauliSet, named_set, qubits_needed
from qmc_qiskit.storage import digest

if TYPE_CHECKING:
    from qmc_qiskit.classifier.estimator import QuantumClassifier

MAX_ANGLE_FEATURES = 8
LINEAR_QUBITS = 4
STRUCTURAL = (
    "observables",
    "n_qubits",
    "n_layers",
    "entanglement",
    "circuit",
    "encoding",
    "angle_range",
    "feature_range",
)


@dataclass(frozen=True, eq=False)
class Structure:
    """All that the first fit freezes.

    Attributes:
        settings: A hash of each structural parameter at that time.
    """

    classes: Array
    scaling: Scaling
    encoder: Encoder
    model: QuantumModel
    settings: dict[str, str]

    @classmethod
    def build(cls, clf: "QuantumClassifier", X: Array, classes: Array) -> "Structure":
        if len(classes) < 2:
            raise ValueError(f"A classifier needs two classes or more, got one class: {classes}.")
        kind = clf._encoder_kind(X.shape[1])
        circuit, encoder = _circuit(clf, kind, X.shape[1], len(classes))
        observables = named_set(clf.observables, len(classes), circuit.n_qubits)
        model = QuantumModel(circuit, observables, backend="native")
        _check_light_cone(clf, model, encoder)
        scaling = clf._scaling(X, kind)
        return cls(classes, scaling, encoder, model, structural_settings(clf))

    def check_unchanged(self, clf: "QuantumClassifier") -> None:
        now = structural_settings(clf)
        if changed := [name for name in STRUCTURAL if now[name] != self.settings[name]]:
            raise ValueError(
                f"{', '.join(changed)} changed after fit, so the weights no longer apply. Set it "
                "back, or fit again without warm_start."
            )


def auto_encoding(clf: "QuantumClassifier", n_features: int) -> str:
    """Angles where every feature can have a qubit of its own, and else the trained linear map."""
    narrow = clf.n_qubits is not None and checks.count("n_qubits", clf.n_qubits) < n_features
    wide = n_features > MAX_ANGLE_FEATURES
    return "linear" if clf.circuit is None and (narrow or wide) else "angle"


def plain(value: Any) -> Any:
    """A setting as JSON, where it has such a form."""
    if isinstance(value, ObservableSet):
        return value.to_json()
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


def structural_settings(clf: "QuantumClassifier") -> dict[str, str]:
    return {name: digest(plain(getattr(clf, name))) for name in STRUCTURAL}


def _circuit(
    clf: "QuantumClassifier", kind: type[Encoder], n_features: int, n_classes: int
) -> tuple[ModelCircuit, Encoder]:
    mixes = kind.mixes_features
    if clf.circuit is not None:
        circuit = clf.circuit
        if not isinstance(circuit, ModelCircuit):
            raise TypeError("circuit must be a ModelCircuit(qc, inputs=..., weights=...).")
        if clf.n_qubits not in (None, circuit.n_qubits):
            raise ValueError(f"n_qubits is {clf.n_qubits}, but the circuit has {circuit.n_qubits}.")
        if not mixes and circuit.n_inputs != n_features:
            raise ValueError(
                f"The circuit takes {circuit.n_inputs} inputs, but X has {n_features} features. "
                "Use encoding='linear' to train a map between them."
            )
        return circuit, kind(n_features, circuit.n_inputs, circuit.n_inputs)
    n_qubits = clf.n_qubits
    if n_qubits is None:
        fewest = qubits_needed(clf.observables, n_classes)
        n_qubits = max(fewest, LINEAR_QUBITS if mixes else n_features)
        if isinstance(clf.observables, PauliSet):
            n_qubits = fewest
    checks.count("n_qubits", n_qubits)
    # Trained encodings give every qubit an input; too few qubits for the features is still refused.
    width = n_qubits if mixes else n_features if kind is Encoder else max(n_qubits, n_features)
    circuit = reuploading_circuit(
        n_qubits,
        clf.n_layers,
        entanglement=clf.entanglement,
        n_features=width,
        inputs_per_layer=kind.inputs_per_layer,
    )
    return circuit, kind(n_features, circuit.n_inputs, width)


def _check_light_cone(clf: "QuantumClassifier", model: QuantumModel, encoder: Encoder) -> None:
    lowered = model.circuit.lowered
    live = live_gates(lowered, *model.observables.generators(lowered.n_qubits))
    seen = set(range(encoder.n_inputs)) - unseen_inputs(lowered, live)
    if missing := sorted(set(range(encoder.n_features)) - encoder.features_behind(seen)):
        names = getattr(clf, "feature_names_in_", range(encoder.n_features))
        raise ValueError(
            f"Feature {', '.join(repr(names[i]) for i in missing)} lies outside the light cone of "
            "every observable and could never affect a prediction. Use more layers, "
            "entanglement='ring', observables on more qubits, or encoding='linear'."
        )
