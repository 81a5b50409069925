"""Which device a call gets."""

import pytest
from ibm_support import ROWS, assert_accounts_agree, fitted
from numpy.testing import assert_allclose
from qiskit_ibm_runtime import QiskitRuntimeService

from qmc_qiskit import BackendError, IBMRuntime


@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_a_device_of_156_qubits(ibm, observables):
    clf = fitted("ibm_heron", observables, shots=200)
    exact = fitted("native", observables).expectations(ROWS)
    assert_allclose(clf.expectations(ROWS), exact, atol=0.36)
    assert ibm.jobs[0].program.items[0].circuit.num_qubits == 156
    assert_accounts_agree(ibm)


@pytest.mark.parametrize("instance", ["test", "auto"])
@pytest.mark.parametrize("device", [None, "ibm_calm"])
def test_an_instance_may_be_given_by_name(ibm, device, instance):
    for service in (None, QiskitRuntimeService()):
        backend = IBMRuntime(device, instance=instance, service=service)
        assert fitted(backend).measure(ROWS).backend == "ibm_calm"


def test_the_least_busy_device_is_never_a_dearer_or_a_paused_one(ibm):
    ibm.queues |= {"ibm_slow": 0, "ibm_paused": 0, "ibm_brisk": 5}
    ibm.rep_delays, ibm.paused = {"ibm_slow": 4000, "ibm_brisk": 100}, ("ibm_paused",)
    assert fitted("ibm_least_busy").measure(ROWS).backend == "ibm_calm"
    ibm.queues["ibm_calm"] = 7
    assert fitted("ibm_least_busy").measure(ROWS).backend == "ibm_brisk"
    ibm.paused = tuple(ibm.queues)
    with pytest.raises(BackendError, match="No device"):
        fitted("ibm_least_busy").predict(ROWS)
