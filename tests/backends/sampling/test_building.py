"""How rows are split into jobs, and what those really execute."""

import numpy as np
from support import quick

from qmc_qiskit import IBMRuntime, PauliSet, ProjectorSet, QuantumModel, reuploading_circuit

CIRCUIT = reuploading_circuit(4, 2, entanglement="chain")


def test_an_estimator_job_is_bounded_by_the_bits_that_it_returns():
    """It measures all 156 qubits, so 1,000 rows at 1,024 shots would decode to 160 MB."""
    paulis, projectors = (
        QuantumModel(CIRCUIT, scored, backend="ibm_fez").estimate(1000)
        for scored in (PauliSet.commuting(3, 4), ProjectorSet(3))
    )
    assert (paulis.jobs, projectors.jobs) == (3, 1)
    assert paulis.executions == projectors.executions == 1_024_000


def test_total_shots_are_those_that_twirling_takes(ibm):
    X = np.eye(2)
    twirled = IBMRuntime("ibm_calm", estimator_options={"resilience_level": 1})
    result = quick().fit(X, [0, 1]).set_params(backend=twirled, shots=100).measure(X)
    program = ibm.jobs[0].program
    assert result.total_shots.tolist() == [program.shots * program.items[0].size() // 2] * 2
    assert result.total_shots[0] == 128
