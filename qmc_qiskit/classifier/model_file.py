"""The model file: settings, preprocessing, labels, weights and the optimizer's state."""

import dataclasses
import io
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import qpy

from qmc_qiskit import checks, storage
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import ModelCircuit, reuploading_circuit
from qmc_qiskit.classifier.fitting import root_seed
from qmc_qiskit.classifier.measurement import labels_from_json, labels_to_json
from qmc_qiskit.classifier.structure import Structure, plain, structural_settings
from qmc_qiskit.encoding import Scaling
from qmc_qiskit.losses import CrossEntropy, FidelityLoss
from qmc_qiskit.model import QuantumModel
from qmc_qiskit.observables import named_set, set_from_json
from qmc_qiskit.training import TrainingState

if TYPE_CHECKING:
    from qmc_qiskit.classifier.estimator import QuantumClassifier

FORMAT = 1
# Where and how a model runs is no part of it.
_NOT_STORED = ("backend", "shots", "mitigation", "checkpoint", "callback", "verbose", "circuit")


def save(clf: "QuantumClassifier", path: storage.PathLike) -> None:
    structure = clf._checked_structure()
    circuit, names = structure.model.circuit, getattr(clf, "feature_names_in_", None)
    state, arrays = clf._state.to_stored()
    arrays |= {f"scaling_{key}": value for key, value in vars(structure.scaling).items()}
    header: dict[str, Any] = {
        "settings": _settings(clf),
        "classes": labels_to_json(structure.classes),
        "feature_names": names,
        "encoder": {"name": structure.encoder.name, **dataclasses.asdict(structure.encoder)},
        "observables": structure.model.observables.to_json(),
        "circuit": {"recipe": circuit.recipe, "given": clf.circuit is not None},
        "state": state,
    }
    if circuit.recipe is None:
        content = io.BytesIO()
        qpy.dump(circuit.circuit, content)
        arrays["circuit_qpy"] = np.frombuffer(content.getvalue(), np.uint8)
        header["circuit"] |= {
            "inputs": [p.name for p in circuit.inputs],
            "weights": [p.name for p in circuit.weights],
        }
    storage.write_archive(path, clf._file_kind, FORMAT, header, arrays)


def load(kind: type["QuantumClassifier"], path: storage.PathLike) -> Any:
    with storage.read_archive(path, kind._file_kind, FORMAT) as (header, arrays):
        # Only stored settings are taken, so that no file can point a run at a device or a path.
        settings = {k: v for k, v in header["settings"].items() if k not in _NOT_STORED}
        clf = kind(**settings)
        circuit = _circuit(header["circuit"], arrays)
        clf.circuit = circuit if header["circuit"]["given"] else None
        if isinstance(clf.observables, dict):
            clf.observables = set_from_json(clf.observables)
        if isinstance(clf.class_weight, list):
            clf.class_weight = dict(clf.class_weight)
        if isinstance(clf.angle_range, list):
            clf.angle_range = tuple(clf.angle_range)
        checks.positive("temperature", clf.temperature)
        root_seed(clf.random_state)

        classes, sizes = labels_from_json(header["classes"]), dict(header["encoder"])
        encoder_kind = kind._encoders[sizes.pop("name")]
        encoder = encoder_kind(**{key: checks.count(key, size) for key, size in sizes.items()})
        observables = named_set(set_from_json(header["observables"]), len(classes), 0)
        model = QuantumModel(circuit, observables, backend="native")
        scaling = _scaling(arrays, encoder.n_features)
        if encoder.n_inputs != circuit.n_inputs:
            raise ValueError("the encoder does not fit the circuit")

        clf.n_features_in_ = encoder.n_features
        if header["feature_names"] is not None:
            names = np.array(list(dict.fromkeys(map(str, header["feature_names"]))), dtype=object)
            clf.feature_names_in_ = names.reshape(encoder.n_features)
        n_parameters = circuit.n_weights + encoder.n_weights
        state = TrainingState.from_stored(header["state"], arrays, n_parameters)
        clf._adopt(Structure(classes, scaling, encoder, model, structural_settings(clf)), state)
        return clf


def _settings(clf: "QuantumClassifier") -> dict[str, Any]:
    settings = {k: v for k, v in clf.get_params(deep=False).items() if k not in _NOT_STORED}
    for name, kind in (("cross_entropy", CrossEntropy), ("fidelity", FidelityLoss)):
        if type(clf.loss) is kind:
            settings |= {"loss": name, **vars(clf.loss)}
    # Code is not stored. The placeholder predicts as well, and makes `fit` ask for the object.
    for key in ("loss", "optimizer"):
        if not isinstance(settings[key], str):
            settings[key] = f"<{plain(settings[key])[0]}, not stored>"
    if not isinstance(clf.random_state, numbers.Integral):
        settings["random_state"] = None
    return {key: plain(value) for key, value in settings.items()}


def _scaling(arrays: dict[str, Array], n_features: int) -> Scaling:
    parts = [arrays[f"scaling_{field.name}"] for field in dataclasses.fields(Scaling)]
    low, high, *rest = (part.astype(float).reshape(n_features) for part in parts)
    if not (low <= high).all() or not np.isfinite(rest).all():
        raise ValueError("the scaling is not valid")
    return Scaling(low, high, *rest)


def _circuit(stored: dict[str, Any], arrays: dict[str, Array]) -> ModelCircuit:
    if (recipe := stored["recipe"]) is not None:
        if 3 * int(recipe["n_qubits"]) * int(recipe["n_layers"]) > len(arrays["parameters"]):
            raise ValueError("the circuit has more weights than the file")
        return reuploading_circuit(**recipe)
    (circuit,) = qpy.load(io.BytesIO(arrays["circuit_qpy"].tobytes()))
    inputs, weights = (map(circuit.get_parameter, stored[key]) for key in ("inputs", "weights"))
    return ModelCircuit(circuit, inputs=inputs, weights=weights)
