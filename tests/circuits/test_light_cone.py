import numpy as np
import pytest
from support import random_point

from qmc_qiskit import (
    CrossEntropy,
    ModelCircuit,
    PauliSet,
    ProjectorSet,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.circuits.light_cone import live_gates


@pytest.mark.parametrize("entanglement", ["ring", "chain", [(0, 2)]])
@pytest.mark.parametrize("scored", [ProjectorSet(3), PauliSet(["IIIZ", "IXYI"])])
def test_gates_outside_the_light_cone_have_no_gradient(entanglement, scored):
    qc = reuploading_circuit(4, 2, entanglement=entanglement).lowered.to_qiskit()
    circuit = ModelCircuit(qc, inputs=[], weights=qc.parameters)
    X, weights = random_point(circuit, 1)
    model = QuantumModel(circuit, scored, backend="native")
    slope = model.loss_and_gradient(X, [0], weights, CrossEntropy(1))[1]
    live = live_gates(circuit.lowered, *scored.generators(4))
    assert not live.all()
    assert np.array_equal(live, np.abs(slope) > 1e-13)
