"""The tally behind sequential measurement."""

import tracemalloc

import numpy as np
from numpy.testing import assert_array_equal
from support import random_point

from qmc_qiskit import PauliSet, ProjectorSet, QuantumModel, reuploading_circuit
from qmc_qiskit.backends import Outcomes
from qmc_qiskit.model import DecisionRule, sequential
from qmc_qiskit.model.quantum_model import evaluator_of


def test_the_tally_equals_a_count_shot_by_shot():
    rng, (basis,) = np.random.default_rng(0), PauliSet(["IIZ", "IZI", "ZII"]).bases(3)
    tally, high = sequential.Tally((basis,), 6), {row: [] for row in range(6)}
    for rows in (np.arange(6), np.array([1, 2, 5])):
        bits, at = rng.random((20 * len(rows), 3)) < 0.5, np.repeat(np.arange(len(rows)), 20)
        tally.add(rows, (Outcomes.of_entries(at, bits, np.ones(len(at), int), len(rows)),), rng)
        for row, shot in zip(rows[at], bits, strict=True):
            high[row].append(~shot)
    for row, wins, losses in zip([2, 5], *tally.against_leader(np.array([2, 5])), strict=True):
        shots = np.array(high[row])
        leader = shots[:, [shots.sum(axis=0).argmax()]]
        assert_array_equal([wins, losses], [(leader & ~shots).sum(0), (~leader & shots).sum(0)])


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
