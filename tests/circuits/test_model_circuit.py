import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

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
        (lambda qc: qc.initialize([0, 1], 0), "'reset' inside 'initialize'"),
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
