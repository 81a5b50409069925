"""The built-in circuit of amplitude encoding."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qmc_qiskit.circuits.model_circuit import ModelCircuit
from qmc_qiskit.circuits.raw_features import RawFeatures
from qmc_qiskit.circuits.reuploading import Entanglement, reuploading_circuit

BUILT_IN_NAME = "amplitude encoding"


def amplitude_qubits(n_features: int) -> int:
    """The fewest qubits that have an amplitude for each feature."""
    return (n_features - 1).bit_length()


def amplitude_circuit(
    n_features: int, n_qubits: int, n_layers: int, entanglement: Entanglement
) -> ModelCircuit:
    """A row as the amplitudes of the lowest qubits, then the paper's layers without their uploads.

    Raises:
        ValueError: There is only one feature, or there are too few qubits.
    """
    n_loaded = amplitude_qubits(n_features)
    if not n_loaded:
        raise ValueError("Amplitude encoding keeps only ratios, so it needs more than 1 feature.")
    if n_qubits < n_loaded:
        raise ValueError(
            f"Amplitude encoding of {n_features} features needs at least {n_loaded} qubits, got "
            f"n_qubits={n_qubits}."
        )
    layers = reuploading_circuit(n_qubits, n_layers, entanglement=entanglement)
    x, uploaded = ParameterVector("x", 1 << n_loaded), set(layers.inputs)
    circuit = QuantumCircuit(n_qubits, name=BUILT_IN_NAME)
    circuit.append(RawFeatures(x), range(n_loaded))
    for step in layers.circuit.data:
        if uploaded.isdisjoint(step.params):
            circuit.append(step)
    return ModelCircuit(circuit, inputs=x, weights=layers.weights)
