"""The model file: a fitted model, with the settings and the training state that made it.

Format 2 adds `resolved`, `calibration` and `columns`. In format 1 the settings are spelled as the
first release spelled them, and a user's own circuit means what it meant there.
"""

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import FiniteFloat, PositiveFloat, PositiveInt
from qiskit import QuantumCircuit, qpy

from qmc_qiskit import checks, storage
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import ModelCircuit, as_released, reuploading_circuit
from qmc_qiskit.encoding import Columns, Encoder, Scaling
from qmc_qiskit.model.decision import DecisionRule
from qmc_qiskit.model.fitted import FittedModel, Parameters
from qmc_qiskit.model.labels import StoredLabels
from qmc_qiskit.observables import named_set, set_from_json

FORMAT = 2


class Provenance(NamedTuple):
    """How a model came about. The file carries it for the classifier, which gives it meaning.

    Attributes:
        settings: The classifier's stored settings, as JSON. They include the `temperature`.
        resolved: What its automatic settings came to.
        own_circuit: Whether the circuit was one of the settings.
        state: The header of the training state.
        arrays: The arrays of the training state.
        target: The name of the column that held the labels.
    """

    settings: dict[str, Any]
    resolved: dict[str, Any]
    own_circuit: bool
    state: dict[str, Any]
    arrays: dict[str, Array]
    target: str | None


class _Encoder(storage.Header):
    """The `outline` names the layers of a user's own network, whose code is not stored."""

    name: str
    n_features: PositiveInt
    n_inputs: int
    layer_width: int
    outline: tuple[str, ...] | None = None
    augmentations: tuple[str, ...] | None = None


class _Recipe(storage.Header):
    n_qubits: PositiveInt
    n_layers: PositiveInt
    entanglement: list[tuple[int, int]] | Literal["brickwork"]
    n_features: PositiveInt
    inputs_per_layer: bool


class _Circuit(storage.Header):
    """The recipe of a built-in circuit, or else the names of the parameters in the QPY."""

    recipe: _Recipe | None
    given: bool
    inputs: list[str] | None = None
    weights: list[str] | None = None


class _Calibration(storage.Header):
    temperature: PositiveFloat
    offsets: tuple[FiniteFloat, ...]
    noise: str | None = None


class _Columns(storage.Header):
    """A model without them takes only numbers, and no gaps."""

    kinds: tuple[Literal["number", "flag", "category"], ...]
    categories: tuple[tuple[str, ...], ...]


class _Header(storage.Header):
    format: int = FORMAT
    settings: dict[str, Any]
    resolved: dict[str, Any] = {}  # noqa: RUF012
    classes: StoredLabels
    feature_names: list[str] | None
    encoder: _Encoder
    observables: dict[str, Any]
    circuit: _Circuit
    state: dict[str, Any]
    calibration: _Calibration | None = None
    target: str | None = None
    columns: _Columns | None = None


def write(path: storage.PathLike, kind: str, model: FittedModel, provenance: Provenance) -> None:
    """Write a model as a file of the given kind."""
    arrays = provenance.arrays | {"parameters": model.parameters.to_vector()}
    arrays |= model.scaling.to_arrays()
    columns: dict[str, Any] | None = None
    if model.columns.fills is not None:
        columns = {"kinds": model.columns.kinds, "categories": model.columns.categories}
        arrays["column_fills"] = model.columns.fills
    circuit: dict[str, Any] = {"recipe": model.circuit.recipe, "given": provenance.own_circuit}
    if model.circuit.recipe is None:
        content = io.BytesIO()
        qpy.dump(model.circuit.circuit, content)
        arrays["circuit_qpy"] = np.frombuffer(content.getvalue(), np.uint8)
        circuit["inputs"] = [parameter.name for parameter in model.circuit.inputs]
        circuit["weights"] = [parameter.name for parameter in model.circuit.weights]
    header = _Header(
        settings=provenance.settings,
        resolved=provenance.resolved,
        classes=StoredLabels.of(model.classes),
        feature_names=None if model.feature_names is None else model.feature_names.tolist(),
        encoder=_Encoder(name=model.encoder.name, **vars(model.encoder)),
        observables=model.observables.to_json(),
        circuit=_Circuit(**circuit),
        state=provenance.state,
        target=provenance.target,
        calibration=_Calibration(**vars(model.rule)) if model.rule.offsets else None,
        columns=None if columns is None else _Columns(**columns),
    )
    storage.write_archive(path, kind, FORMAT, header.model_dump(), arrays)


@contextlib.contextmanager
def reading(
    path: storage.PathLike, kind: str, encoders: Mapping[str, Callable[..., Encoder]]
) -> Iterator[tuple[FittedModel, Provenance, int]]:
    """Yield a file's model, provenance and format. An error in using them means it is damaged."""
    with storage.read_archive(path, kind, FORMAT) as (content, arrays):
        header = _Header.model_validate(content)
        classes, circuit = header.classes.to_array(), _circuit(path, header, arrays)
        observables = named_set(set_from_json(header.observables), len(classes), 0)
        observables.terms.generators(circuit.n_qubits)
        fields = header.encoder.model_dump(exclude={"name"}, exclude_none=True)
        encoder = encoders[header.encoder.name](**fields)
        if encoder.n_inputs != circuit.n_inputs or encoder.layer_width < 1:
            raise ValueError("the encoder does not fit the circuit")
        scaling, names = Scaling.from_arrays(arrays, encoder.n_features), None
        columns = Columns.numeric(encoder.n_features)
        if header.columns is not None:
            columns = Columns(**dict(header.columns), fills=arrays["column_fills"])
            columns.check(encoder.n_features)
        if header.feature_names is not None:
            distinct = list(dict.fromkeys(header.feature_names))
            names = np.array(distinct, dtype=object).reshape(len(columns.kinds))
        rule = DecisionRule((header.settings | header.resolved)["temperature"])
        if header.calibration is not None:
            rule = DecisionRule(**dict(header.calibration))
            checks.finite_array("offsets", header.calibration.offsets, classes.shape)
        zeros = Parameters.zeros(circuit, encoder, observables)
        vector = checks.finite_array("parameters", arrays["parameters"], zeros.to_vector().shape)
        parts = columns, scaling, encoder, circuit, observables
        yield (
            FittedModel(classes, names, *parts, rule, zeros.from_vector(vector)),
            Provenance(
                header.settings,
                header.resolved,
                header.circuit.given,
                header.state,
                arrays,
                header.target,
            ),
            header.format,
        )


def _circuit(path: storage.PathLike, header: _Header, arrays: dict[str, Array]) -> ModelCircuit:
    stored = header.circuit
    if stored.recipe is not None:
        if 3 * stored.recipe.n_qubits * stored.recipe.n_layers > len(arrays["parameters"]):
            raise ValueError("the circuit has more weights than the file")
        return reuploading_circuit(**stored.recipe.model_dump())
    circuit = _from_qpy(path, arrays["circuit_qpy"].tobytes())
    if header.format == 1:
        circuit = as_released(circuit)
    inputs, weights = (map(circuit.get_parameter, n or ()) for n in (stored.inputs, stored.weights))
    return ModelCircuit(circuit, inputs=inputs, weights=weights)


def _from_qpy(path: storage.PathLike, content: bytes) -> QuantumCircuit:
    if (version := qpy.get_qpy_version(io.BytesIO(content))) > qpy.QPY_VERSION:
        raise storage.FileFormatError(
            f"{path} holds a circuit in QPY version {version}, and this Qiskit reads up to "
            f"{qpy.QPY_VERSION}. A newer Qiskit wrote it: upgrade qiskit."
        )
    (circuit,) = qpy.load(io.BytesIO(content))
    return circuit
