"""Whatever was priced also submits through the real client, and decodes to Qiskit's values.

`QMC_QISKIT_TEST_SEEDS=200` tries more models.
"""

import os
from functools import partial

import numpy as np
import pytest
import stand_in
from support import member_values, qiskit_values, random_point

from qmc_qiskit import IBMRuntime, PauliSet, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.circuits.members import side_by_side
from qmc_qiskit.observables import PauliSums
from qmc_qiskit.observables.members import over_members

SEEDS = range(int(os.environ.get("QMC_QISKIT_TEST_SEEDS", 12)))
KINDS = "commuting", "strings", "projectors", "sums"
TWIRLING = {}, {"enable_measure": True}, {"enable_gates": True, "enable_measure": True}
SHOTS = 600


def random_observables(kind, n_qubits, rng):
    if kind == "projectors":
        return ProjectorSet(3, qubits=rng.permutation(n_qubits)[:2].tolist())
    if kind == "commuting":
        return PauliSet.xyz(2, n_qubits) if rng.random() < 0.5 else PauliSet.commuting(3, n_qubits)
    codes = 1 + rng.choice(4**n_qubits - 1, 2, replace=False)
    terms = PauliSet("".join("IXYZ"[c >> 2 * q & 3] for q in range(n_qubits)) for c in codes)
    if kind == "strings":
        return terms
    return PauliSums(terms, rng.uniform(-0.5, 0.5, (3, 2)), rng.uniform(-1, 1, 3))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_model_that_was_priced_runs_and_decodes(ibm, monkeypatch, seed):
    seeded = partial(stand_in.SimulatorOptions, seed_simulator=seed)
    monkeypatch.setattr(stand_in, "SimulatorOptions", seeded)
    # Any twelve seeds in a row pair each kind of observable with each kind of twirling.
    rng, kind, twirling = np.random.default_rng(seed), KINDS[seed % 4], TWIRLING[seed % 3]
    n_qubits, depth = int(rng.integers(2, 4)), int(rng.choice([1, 2, 4, 10]))
    circuit = reuploading_circuit(n_qubits, depth, entanglement=str(rng.choice(["chain", "ring"])))
    observables, copies = random_observables(kind, n_qubits, rng), int(rng.choice([1, 1, 2, 8]))
    mitigation = rng.choice([None, "readout", "resilience"])
    options = {"twirling": twirling | {"num_randomizations": 2}} if twirling else {}
    if mitigation == "resilience" and kind != "projectors":
        options = {"resilience_level": 1, "twirling": twirling | {"num_randomizations": 2}}
    n_members = int(rng.choice([1, 3]))
    if n_members > 1:
        circuit, copies = side_by_side(circuit, n_members), min(copies, 2)
        observables = over_members(observables, n_qubits, n_members)
    device = "ibm_calm" if copies == n_members == 1 else "ibm_heron"
    model = QuantumModel(
        circuit,
        observables,
        backend=IBMRuntime(device, copies=copies, estimator_options=options),
        shots=SHOTS,
        mitigation="readout" if mitigation == "readout" else None,
    )
    point = random_point(circuit, 2, seed)
    estimate, result = model.estimate(2), model.measure(*point)

    if n_members > 1:
        wanted = member_values(model, *point)
    else:
        wanted = qiskit_values(circuit, observables.terms, *point)
        wanted = wanted @ observables.coefficients.T + observables.offsets
    assert np.abs(result.values - wanted).max() < 4.5 / np.sqrt(SHOTS)
    assert np.isfinite(result.standard_errors).all()
    assert [job.executions for job in ibm.jobs] == [estimate.executions]
