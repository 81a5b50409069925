"""Which device a call gets."""

import pytest
from numpy.testing import assert_allclose
from test_ibm import ROWS, assert_accounts_agree, fitted


@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_a_device_of_156_qubits(ibm, observables):
    clf = fitted("ibm_heron", observables, shots=200)
    exact = fitted("native", observables).expectations(ROWS)
    assert_allclose(clf.expectations(ROWS), exact, atol=0.36)
    assert ibm.jobs[0].program.items[0].circuit.num_qubits == 156
    assert_accounts_agree(ibm)
