from datetime import UTC, datetime

import pytest
import qiskit
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qmc_qiskit import Measurement


def test_a_saved_result_keeps_its_record_and_loads_no_circuit_unasked(iris, trained, monkeypatch):
    clf, before = trained(backend="fake_manila", mitigation="readout"), datetime.now(UTC)
    clf.measure(iris[0][:2]).save("r.qmc")
    with monkeypatch.context() as patch:
        patch.delattr(qiskit.qpy, "load")
        record = Measurement.load("r.qmc").provenance
    assert before <= record.time <= datetime.now(UTC)
    assert (record.charge, record.versions["qiskit"]) == (0, qiskit.__version__)
    target, (circuit,) = FakeManilaV2().target, record.circuits()
    pairs = {tuple(circuit.find_bit(q).index for q in s.qubits) for s in circuit if s.name == "cx"}
    couplers = [entry for entry in record.calibration["instructions"] if entry["name"] == "cx"]
    assert pairs
    assert {tuple(c["qubits"]): c["error"] for c in couplers} == {
        pair: target["cx"][pair].error for pair in pairs
    }
    (matrices,) = record.readout_matrices
    for qubit, matrix in zip(record.measured_qubits, matrices, strict=True):
        error = (matrix[0, 1] + matrix[1, 0]) / 2
        assert error == pytest.approx(target["measure"][qubit,].error, abs=0.012)
