import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Statevector, random_statevector
from support import quick

from qmc_qiskit import (
    ModelCircuit,
    PauliSet,
    QuantumModel,
)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda qc: qc.measure(0, 0), "'measure'"),
        (lambda qc: qc.reset(0), "'reset'"),
        (lambda qc: qc.initialize([0, 1], 0), "'reset' inside 'initialize'.*prepare_state"),
        (lambda qc: qc.if_test((0, 1), QuantumCircuit(1), [0], []), "'if_else'"),
        (lambda qc: qc.rz(Parameter("stray"), 0), "neither inputs nor weights: stray"),
    ],
)
def test_what_cannot_be_differentiated_is_named(spoil, named):
    x, qc = Parameter("x"), QuantumCircuit(1, 1)
    qc.rx(x, 0)
    spoil(qc)
    with pytest.raises(ValueError, match=named):
        ModelCircuit(qc, inputs=[x], weights=[])


def test_an_undefined_angle_is_an_error():
    x, qc = Parameter("x"), QuantumCircuit(1)
    qc.rx(x.log(), 0)
    model = QuantumModel(ModelCircuit(qc, inputs=[x], weights=[]), PauliSet(["Z"]))
    with pytest.raises(ValueError, match="NaN or infinite"):
        model.expectations([[-1.0]], [])


def test_a_classifier_names_the_setting_that_leaves_an_expressions_domain():
    x, w, qc = Parameter("x"), Parameter("w"), QuantumCircuit(2)
    qc.ry(x.arccos() + w, [0, 1])
    clf = quick(circuit=ModelCircuit(qc, inputs=[x], weights=[w]), n_layers="auto")
    rows, y = [[0.0], [0.4], [1.0]], [0, 0, 1]
    with pytest.raises(ValueError, match=r"angle_range=\(-1, 1\)"):
        clf.fit(rows, y)
    assert np.isfinite(clf.set_params(angle_range=(-1, 1)).fit(rows, y).predict_proba(rows)).all()


@pytest.mark.parametrize("nested", [False, True])
def test_resets_and_initialize_may_come_first_on_their_qubits(nested):
    x, start, qc = Parameter("x"), QuantumCircuit(3, global_phase=0.2), QuantumCircuit(3)
    start.reset([0, 1])
    start.ry(x, 0)
    start.barrier()
    start.initialize(random_statevector(4, seed=0), [2, 1])
    qc.compose(start.to_instruction() if nested else start, inplace=True)
    qc.cx(0, 1)
    circuit = ModelCircuit(qc, inputs=[x], weights=[])
    states = QuantumModel(circuit, PauliSet(["ZZZ"]), backend="native").states([[0.3]], [])
    np.testing.assert_allclose(states[0], Statevector(qc.assign_parameters([0.3])), atol=1e-12)
