"""Circuits keep off the parts of a device that its calibration shows as broken."""

import pytest
from qiskit_ibm_runtime.fake_provider import FakeFez

from qmc_qiskit import BackendError, Device, ProjectorSet, QuantumModel, reuploading_circuit


def test_a_wide_ring_avoids_dead_couplers():
    model = QuantumModel(reuploading_circuit(30, 2), ProjectorSet(2, 30), backend="fake_fez")
    (circuit,), couplers = model.circuits(), FakeFez().target["cz"]
    pairs = [[circuit.find_bit(q).index for q in s.qubits] for s in circuit.data if s.name == "cz"]
    assert len(pairs) >= 60
    assert max(couplers[tuple(pair)].error for pair in pairs) < 0.5


def test_a_layout_over_a_dead_coupler_is_refused_by_name():
    circuit = reuploading_circuit(4, 3, entanglement="chain")
    backend = Device("fake_fez", layout=[26, 27, 28, 29])
    with pytest.raises(BackendError, match=r"\[26, 27, 28, 29\] needs coupler \(27, 28\)"):
        QuantumModel(circuit, ProjectorSet(16), backend=backend).estimate(1)
