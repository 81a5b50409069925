import io

import pytest
from qiskit import QuantumCircuit, qpy, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate, PermutationGate, QFTGate
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit.transpiler import CouplingMap

from qmc_qiskit import ModelCircuit
from qmc_qiskit.migrations.circuits import as_first_read
from qmc_qiskit.migrations.keys import circuit_key

# The fingerprints that version 0.1.0 gave. They cover every gate and angle.
READ_RIGHTLY = {
    "commuting evolution": "ad8816b95aa555129eb049d87ae67b6d69b5f02f27abf2c05acebd600b73344d",
    "commuting projectors": "28caa8fa9accea5476ea2c8e0789ad80800ac2756bca9fb08fd086311832653a",
    "library gates": "b7661dedc0178a3df0f1667c3aab4aa64f192eda079c3a0cd18d3c6e33dbc646",
    "trivial layout": "b0ae2709b52998203cdce875c14e25168dcf10efb2fc7b407e37f4e0b0c2d9e7",
}
MISREAD = {
    "layout": "98bdbf8fd807344153cdef2beb72a28cd028c1c99ec02cf672c2809038c694d5",
    "spare qubits": "5659d301700b720d848ee79e9d47a78bb85780ab86f3bb5b1798769044e6e3d7",
    "Trotter step": "1575d7ab9477f0d8a9636ebd6bd41bcf849db9e93dd3de462a295a6f8c3bd9b1",
    "refused now": "6c4b536ac7f37c8d27efdb26f88db6db3d93479efd8e9ac7e580e0d102eee3dd",
}


def stored(name):
    """A circuit of each kind, as it comes out of a model file."""
    t, qc = Parameter("t"), QuantumCircuit(3)
    qc.ry(0.3, 0)
    qc.crx(2 * t, 0, 2)
    if name == "commuting evolution":
        qc.append(PauliEvolutionGate(SparsePauliOp(["XXI", "ZZI", "IIY"]), t), qc.qubits)
    elif name == "commuting projectors":
        branches = SparseObservable("0XI") + SparseObservable("1ZI")
        qc.append(PauliEvolutionGate(branches, t), qc.qubits)
    elif name == "library gates":
        qc.append(QFTGate(3), qc.qubits)
        qc.append(PermutationGate([1, 2, 0]), qc.qubits)
    elif name == "trivial layout":
        qc = transpile(qc, initial_layout=[0, 1, 2], optimization_level=0)
    elif name == "layout":
        qc = transpile(qc, initial_layout=[2, 0, 1], optimization_level=0)
    elif name == "spare qubits":
        line = CouplingMap.from_line(5)
        qc = transpile(qc, coupling_map=line, initial_layout=[3, 0, 4], optimization_level=0)
    elif name == "Trotter step":
        qc.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), t), [0])
    elif name == "refused now":
        inner = QuantumCircuit(1)
        inner.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 1), [0])
        qc.append(inner.to_gate().control(annotated=False), [0, 1])
    content = io.BytesIO()
    qpy.dump(qc, content)
    return qpy.load(io.BytesIO(content.getvalue()))[0]


def fingerprint(qc):
    return circuit_key(ModelCircuit(qc, inputs=[], weights=qc.parameters))


@pytest.mark.parametrize("name", READ_RIGHTLY)
def test_a_circuit_that_was_read_rightly_keeps_its_fingerprint(name):
    qc = stored(name)
    assert fingerprint(qc) == READ_RIGHTLY[name]
    assert as_first_read(qc) is qc


@pytest.mark.parametrize("name", MISREAD)
def test_a_misread_circuit_migrates_to_the_gates_that_it_was_trained_on(name):
    qc = stored(name)
    assert as_first_read(qc) is not qc
    assert fingerprint(as_first_read(qc)) == MISREAD[name]
