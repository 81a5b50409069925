import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, PassManager
from sklearn.model_selection import StratifiedKFold
from support import qiskit_values, random_point

from qmc_qiskit import (
    BackendError,
    Device,
    PauliSet,
    ProjectorSet,
    QuantumClassifier,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.model.quantum_model import evaluator_of

CIRCUIT = reuploading_circuit(3, 1)


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IIXX", "IIYY", "ZIII"])])
def test_layout_and_routing_on_a_large_target(scored, level):
    line = GenericBackendV2(127, coupling_map=CouplingMap.from_line(127), noise_info=False, seed=0)
    device = Device(line, layout=[103, 104, 106, 105], optimization_level=level)
    circuit = reuploading_circuit(4, 2)
    X, weights = random_point(circuit, 2)
    model = QuantumModel(circuit, scored, backend=device, shots=8000, seed=0)
    exact = qiskit_values(circuit, scored, X, weights)
    assert_allclose(model.expectations(X, weights), exact, atol=0.05)
    assert evaluator_of(model).layout == (103, 104, 106, 105)
    assert model.estimate(1).two_qubit_gates > 8
    assert model.circuits()[0].num_qubits == 127


def test_general_groups_can_be_declined():
    scored = PauliSet.xyz(2, 3)
    grouped, declined = (
        QuantumModel(CIRCUIT, scored, backend=Device("fake_manila", qubit_wise=flag)).estimate(1)
        for flag in (False, True)
    )
    assert (grouped.circuits, declined.circuits) == (1, 3)


def test_a_pass_manager_that_does_not_fit_the_device_is_refused():
    model = QuantumModel(
        CIRCUIT, ProjectorSet(2), backend=Device("fake_manila", pass_manager=PassManager())
    )
    with pytest.raises(BackendError, match=r"'rx' on qubits \(\d,\), which the device does not"):
        model.expectations(*random_point(CIRCUIT))


@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_device_noise_shrinks_values_and_mitigation_wins_some_back(iris, trained, observables):
    X = iris[0][::5]
    exact = trained(observables, "ring").expectations(X)
    exact -= exact.mean(axis=0)  # Uneven readout errors also shift the values.

    def signal(**settings):
        values = trained(observables, "ring", **settings).expectations(X)
        return (values * exact).sum() / (exact**2).sum()

    limit = Device("fake_manila", exact=True)
    raw = signal(backend=limit)
    assert 0.35 < raw < 0.6
    assert signal(backend="fake_manila") == pytest.approx(raw, abs=0.03)
    assert raw + 0.01 < signal(backend=limit, mitigation="readout") < 1


def test_accuracy_with_shots_and_noise(iris):
    X, y = iris
    losses = []
    for seed, (train, test) in enumerate(
        StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    ):
        clf = QuantumClassifier(backend="native", random_state=seed).fit(X[train], y[train])
        exact, rows = clf.score(X[test], y[test]), np.tile(test, 2)
        settings = ({"backend": "aer", "shots": 1024}, {"backend": "fake_manila"})
        losses.append([exact - clf.set_params(**s).score(X[rows], y[rows]) for s in settings])
    assert (np.mean(losses, axis=0) <= [0.015, 0.04]).all()
