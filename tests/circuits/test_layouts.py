import functools
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.fake_provider import FakeSherbrooke
from support import qiskit_state, random_point

from qmc_qiskit import ModelCircuit, PauliSet, ProjectorSet, QuantumModel, reuploading_circuit


@functools.cache
def device(name):
    if name == "127 qubits":
        return FakeSherbrooke()
    gates = [name, "rz", "sx", "x"]
    return GenericBackendV2(12, gates, coupling_map=CouplingMap.from_line(12), seed=0)


def routed(qc, name="cz", **options):
    return transpile(qc, device(name), seed_transpiler=0, **options)


@pytest.mark.parametrize("backend", ["native", "aer"])
@pytest.mark.parametrize("name", [None, "cz", "127 qubits"])
def test_observables_follow_the_layout(name, backend):
    x, qc = ParameterVector("x", 2), QuantumCircuit(2)
    qc.rx(x[0], 0)
    qc.rx(x[1], 1)
    placed = transpile(qc, name and device(name), initial_layout=[1, 0])
    circuit = ModelCircuit(placed, inputs=x, weights=[])
    model = QuantumModel(circuit, PauliSet(["IZ", "ZI"]), backend=backend)
    assert np.allclose(model.expectations([[0, np.pi]], []), [[1, -1]])


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("layout", [None, [3, 1, 0, 2], [9, 0, 6, 3]])
@pytest.mark.parametrize("name", ["cx", "cz", "127 qubits"])
def test_routing_leaves_the_state_of_the_original_circuit(name, layout, level):
    original = reuploading_circuit(4, 2)
    placed = routed(original.circuit, name, initial_layout=layout, optimization_level=level)
    circuit = ModelCircuit(placed, inputs=original.inputs, weights=original.weights)
    X, weights = random_point(original, 1)
    for copy in (circuit, pickle.loads(pickle.dumps(circuit))):
        state = QuantumModel(copy, ProjectorSet(2), backend="native").states(X, weights)[0]
        assert np.allclose(state, qiskit_state(original, X[0], weights).data, atol=1e-7)


@pytest.mark.parametrize("name", [None, "cz"])
def test_a_swap_that_the_transpiler_moved_into_the_layout_still_counts(name):
    x, qc = ParameterVector("x", 1), QuantumCircuit(3)
    qc.rx(x[0], 0)
    qc.swap(0, 2)
    placed = transpile(qc, name and device(name), optimization_level=3)
    assert not {"swap", "cz"} & set(placed.count_ops())
    model = QuantumModel(ModelCircuit(placed, inputs=x, weights=[]), PauliSet(["IIZ", "ZII"]))
    assert np.allclose(model.expectations([[np.pi]], []), [[1, -1]])


@pytest.mark.parametrize(
    "add", [lambda qc: qc.cx(0, 5), lambda qc: qc.x(5), lambda qc: qc.rx(qc.parameters[0], 5)]
)
def test_work_on_a_spare_qubit_is_refused(add):
    original = reuploading_circuit(2, 1)
    placed = routed(original.circuit, initial_layout=[0, 1])
    add(placed)
    with pytest.raises(ValueError, match=r"qubit 5.*before it was transpiled"):
        ModelCircuit(placed, inputs=original.inputs, weights=original.weights)
