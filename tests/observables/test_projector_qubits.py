import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from qmc_qiskit import Device, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.observables import set_from_json

CIRCUIT = reuploading_circuit(5, 2, entanglement="chain")
RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.uniform(0, 3, (3, 5)), RNG.uniform(0, 6, CIRCUIT.n_weights)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({"backend": "native"}, 1e-9),
        ({"backend": "aer"}, 1e-9),
        ({"backend": "native", "shots": 20_000}, 0.015),
        ({"backend": "aer", "shots": 20_000}, 0.015),
        ({"backend": Device("fake_manila", exact=True, noise_scale=0)}, 1e-9),
        ({"backend": Device("fake_manila", noise_scale=0), "shots": 20_000}, 0.015),
    ],
)
def test_the_first_chosen_qubit_is_the_lowest_bit(settings, tolerance):
    model = QuantumModel(CIRCUIT, ProjectorSet(4, qubits=[4, 1]), seed=0, **settings)
    bound = [dict(zip([*CIRCUIT.inputs, *CIRCUIT.weights], [*x, *WEIGHTS], strict=True)) for x in X]
    states = [Statevector(CIRCUIT.circuit.assign_parameters(values)) for values in bound]
    expected = [state.probabilities([4, 1]) for state in states]
    np.testing.assert_allclose(model.expectations(X, WEIGHTS), expected, atol=tolerance)


def test_the_first_qubits_are_the_same_set_however_they_are_given():
    assert ProjectorSet(3, qubits=[0, 1]) == ProjectorSet(3)
    assert ProjectorSet(3, qubits=[0, 1]).to_json() == {"n_classes": 3, "n_measured": 2}
    assert set_from_json(ProjectorSet(3, qubits=[1, 0]).to_json()).qubits == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qubits": [1, 1]}, "distinct"),
        ({"qubits": [1]}, "at least 2 qubits"),
        ({"qubits": [-1, 0]}, "qubits"),
        ({"qubits": [0, 1], "n_measured": 3}, "n_measured is 3"),
    ],
)
def test_bad_qubits_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ProjectorSet(4, **arguments)


def test_a_qubit_beyond_the_circuit_is_refused():
    with pytest.raises(ValueError, match="at least 8 qubits, got 5"):
        QuantumModel(CIRCUIT, ProjectorSet(4, qubits=[3, 7]))
