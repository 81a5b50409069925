"""Opt-in, and billed (about 6 QPU seconds): QMC_QISKIT_TEST_DEVICE=ibm_fez pytest -n0"""

import os

import pytest

from qmc_qiskit import QuantumClassifier

DEVICE = os.environ.get("QMC_QISKIT_TEST_DEVICE")


@pytest.mark.skipif(not DEVICE, reason="set QMC_QISKIT_TEST_DEVICE to spend QPU time")
@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_a_saved_model_on_a_real_device(iris, observables, tmp_path):
    clf = QuantumClassifier(
        observables=observables, entanglement="chain", backend="native", random_state=0
    )
    clf.fit(*iris).save(tmp_path / "iris.qmc")
    loaded, X = QuantumClassifier.load(tmp_path / "iris.qmc"), iris[0][::25]
    result = loaded.set_params(backend=DEVICE, shots=512).measure(X)
    assert result.backend.startswith("ibm_")
    assert len(result.job_ids) == 1
    assert (result.labels == clf.predict(X)).sum() >= 5
