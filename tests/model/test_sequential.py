"""The rounds of a sequential measurement."""

import tracemalloc

import numpy as np
import pytest
from support import random_point

from qmc_qiskit import Device, IBMRuntime, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.model import DecisionRule, sequential
from qmc_qiskit.model.quantum_model import evaluator_of


def planned_shots(backend, cap):
    model = QuantumModel(reuploading_circuit(1, 1), ProjectorSet(2), backend=backend, shots=cap)
    evaluator = evaluator_of(model)
    return [evaluator.total_shots(1, work.request) for work in sequential.rounds(evaluator, 5000)]


@pytest.mark.parametrize(("cap", "total"), [(1024, 1023), (1001, 1001), (20, 11), (5, 11)])
def test_rounds_with_copies_take_the_whole_executions_that_the_cap_holds(cap, total):
    assert sum(planned_shots(Device("fake_fez", copies=11), cap)) == total


def test_twirled_rounds_stay_within_the_cap(ibm):
    twirling = {"enable_measure": True, "num_randomizations": 7}
    shots = planned_shots(IBMRuntime("ibm_calm", sampler_options={"twirling": twirling}), 100)
    assert (len(shots) > 1, sum(shots)) == (True, 98)


def test_memory_does_not_grow_with_the_square_of_the_classes():
    circuit, n_rows = reuploading_circuit(7, 1), 200
    evaluator = evaluator_of(QuantumModel(circuit, ProjectorSet(100), backend="native", shots=64))
    X, weights = random_point(circuit, n_rows)
    arguments = weights, sequential.rounds(evaluator, n_rows), 0.99, np.random.default_rng(0)
    sequential.measure(evaluator, DecisionRule(1), X[:1], *arguments)
    tracemalloc.start()
    sequential.measure(evaluator, DecisionRule(1), X, *arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_rows * 100 * 100 * 8 / 2
