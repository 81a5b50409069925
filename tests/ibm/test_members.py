"""Members through the real client. The stand-in runs the whole circuit that it gets on Aer."""

from functools import partial

import numpy as np
import pytest
import stand_in
from ibm_support import LABELS, ROWS
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from support import member_values, quick, random_point

from qmc_qiskit import IBMRuntime, PauliSet, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.backends import BackendError
from qmc_qiskit.circuits.members import side_by_side
from qmc_qiskit.ibm import runner
from qmc_qiskit.observables.members import MemberTerms

# Three lines of three qubits, neither in the chip's order nor all in one direction.
SCRAMBLED = [143, 142, 141, 2, 3, 4, 23, 22, 21]


@pytest.mark.parametrize("terms", [PauliSet(["ZIZ", "IXI", "YIY"]), ProjectorSet(3, qubits=[2, 0])])
def test_each_member_s_bits_reach_its_terms_under_unequal_readout(ibm, monkeypatch, terms):
    noise = NoiseModel()
    for qubit, up in zip(SCRAMBLED, np.linspace(0.02, 0.3, 9), strict=True):
        noise.add_readout_error(ReadoutError([[1 - up, up], [0.2 - up / 2, 0.8 + up / 2]]), [qubit])
    monkeypatch.setattr(stand_in, "AerSimulator", partial(AerSimulator, noise_model=noise))
    circuit = side_by_side(reuploading_circuit(3, 2, entanglement="ring"), 3)
    backend = IBMRuntime("ibm_heron", layout=SCRAMBLED)
    model = QuantumModel(circuit, MemberTerms(terms, 3, 3), backend=backend, shots=1000)
    point = random_point(circuit, 2)
    wanted = member_values(model, *point)

    raw = model.measure(*point)
    mitigated = model.on(backend, mitigation="readout").measure(*point)

    assert np.abs((raw.values - wanted) / raw.standard_errors).max() > 6
    assert np.abs((mitigated.values - wanted) / mitigated.standard_errors).max() < 4
    assert mitigated.standard_errors.max() < 0.12
    sent = ibm.jobs[0].program.items[0].circuit
    assert {sent.find_bit(q).index for step in sent.data for q in step.qubits} >= set(SCRAMBLED)


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    options = partial(stand_in.SimulatorOptions, seed_simulator=0)
    monkeypatch.setattr(stand_in, "SimulatorOptions", options)


def members(**options):
    clf = quick(n_members=3, n_qubits=2, observables="trained", random_state=0).fit(ROWS, LABELS)
    exact = clf.measure(ROWS).values
    return clf.set_params(backend=IBMRuntime("ibm_heron", **options), shots=100), exact


def test_a_resumed_call_gets_its_very_circuits_back(ibm, monkeypatch):
    clf, exact = members(copies=2)
    ibm.endings[0] = stand_in.FAILED
    with pytest.raises(BackendError):
        clf.measure(ROWS)
    (first,) = ibm.jobs[0].program.items
    # The calibration may have drifted, so nothing may be placed anew.
    monkeypatch.setattr(runner, "place", None)

    result = members(copies=2)[0].measure(ROWS)

    (second,) = ibm.jobs[1].program.items
    assert str(second.circuit.draw(idle_wires=False)) == str(first.circuit.draw(idle_wires=False))
    assert np.abs((result.values - exact) / result.standard_errors).max() < 5


def test_members_are_submitted_and_collected(ibm):
    clf, exact = members()
    cost, result = clf.estimate(ROWS), clf.submit(ROWS).result()
    assert np.abs((result.values - exact) / result.standard_errors).max() < 5
    assert result.n_members == 3
    assert [job.executions for job in ibm.jobs] == [cost.executions] == [400]
