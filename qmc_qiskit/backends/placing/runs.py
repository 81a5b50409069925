"""Sending each run of one-qubit gates as a single gate, whose angles NumPy computes.

The transpiler cannot merge rotations whose angles are not yet known. On IBM's devices RZ is
virtual, and any run equals RZ SX RZ SX RZ, which has two pulses (McKay et al., arXiv:1612.00858).

A run's matrix is [[a, -conj(b)], [b, conj(a)]], and is carried here as its first column (a, b).
"""

import math
from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression, ParameterVector, Qubit
from qiskit.circuit.library import RZGate, SXGate
from qiskit.transpiler import Target

from qmc_qiskit.backends.placing.linear_angles import LinearAngles
from qmc_qiskit.checks import Array

# Where |a| or |b| is this small, its phase is ill-conditioned. The matrix hardly depends on that
# phase, but the noise between the two pulses does, so its share of a derivative has no bound.
NO_PHASE = 0.01
# The products of so many parameter sets stay in the processor's cache.
CACHED_SETS = 512


class _EulerRuns(NamedTuple):
    """R runs of L rotations about Z each, with a fixed matrix before, between and after them.

    Attributes:
        fixed: Shape (L + 1, 2, R, 1). The fixed matrices' a and b.
        rotations: Shape (L, R). Which of the linear angles each rotation takes.
        outputs: Shape (3, R). The parameters of the three RZ gates that stand for each run.
    """

    fixed: Array
    rotations: Array
    outputs: Array

    def products(self, linear: Array) -> list[tuple[Array, Array, Array]]:
        """After each rotation: its phase, and a and b once the next fixed matrix has acted too."""
        (a, b), stages = self.fixed[0], []
        for rotation, (fixed_a, fixed_b) in zip(self.rotations, self.fixed[1:], strict=True):
            phase = np.exp(-0.5j * linear[rotation])
            a, b = a * phase, b * phase.conj()
            a, b = fixed_a * a - fixed_b.conj() * b, fixed_b * a + fixed_a.conj() * b
            stages.append((phase, a, b))
        return stages

    def euler_angles(self, linear: Array) -> Array:
        """Shape (3, R, B). The three RZ angles, in the order in which they act."""
        _, a, b = self.products(linear)[-1]
        arg_a, arg_b, theta = np.angle(a), np.angle(b), 2 * np.arctan2(np.abs(b), np.abs(a))
        return np.array([-arg_a - arg_b, theta + math.pi, arg_b - arg_a + math.pi])

    def add_pull_back(self, linear: Array, cotangent: Array, by_linear: Array) -> None:
        """Carry the (3, R, B) gradient of those angles back to the rotations."""
        stages, (first, middle, last) = self.products(linear), cotangent
        _, a, b = stages[-1]

        def by_entry(entry: Array, by_length: Array, by_phase: Array) -> Array:
            length = np.abs(entry)
            across = by_phase / np.where(length > NO_PHASE, length, np.nan)
            return np.exp(1j * np.angle(entry)) * (by_length + 1j * across)

        by_a = by_entry(a, -2 * middle * np.abs(b), -first - last)
        by_b = by_entry(b, 2 * middle * np.abs(a), last - first)
        for index in reversed(range(len(stages))):
            (fixed_a, fixed_b), phase = self.fixed[index + 1], stages[index][0]
            passed_a = fixed_a.conj() * by_a + fixed_b.conj() * by_b
            passed_b = fixed_a * by_b - fixed_b * by_a
            by_a, by_b = passed_a * phase.conj(), passed_b * phase
            a, b = stages[index - 1][1:] if index else self.fixed[0]
            by_linear[self.rotations[index]] += 0.5 * (by_a.conj() * a - by_b.conj() * b).imag


class FusedRuns:
    """The `ParameterMap` of a transpiled circuit in which only RZ gates have parameters.

    Its fused `circuit` has plain parameters, each of which belongs to one RZ gate.
    """

    def __init__(self, circuit: QuantumCircuit):
        self._columns = [parameter.index for parameter in circuit.parameters]
        self._angles: list[ParameterExpression] = []
        self._kept: list[tuple[int, int]] = []  # A new parameter, and the linear angle it takes.
        self._fused: dict[int, list[tuple[list[Array], list[int], range]]] = defaultdict(list)
        # A qubit stands for an RZ with the next new parameter. Growing their vector is slow.
        self._steps: list[CircuitInstruction | Qubit] = []
        self._n_parameters = 0
        runs: dict[Qubit, list[CircuitInstruction]] = defaultdict(list)
        for step in circuit.data:
            if len(step.qubits) == 1 and (step.is_standard_gate() or step.matrix is not None):
                runs[step.qubits[0]].append(step)
                continue
            for qubit in step.qubits:
                self._append_run(runs.pop(qubit, []), qubit)
            self._steps.append(step)
        for qubit, run in runs.items():
            self._append_run(run, qubit)
        self.circuit = circuit.copy_empty_like()
        new = iter(ParameterVector("turn", self._n_parameters))
        for one in self._steps:
            is_new = isinstance(one, Qubit)
            self.circuit._append(CircuitInstruction(RZGate(next(new)), (one,)) if is_new else one)
        self._steps.clear()
        self._linear = LinearAngles(self._angles, circuit.parameters)
        self._copied = np.array(self._kept, dtype=np.intp).reshape(-1, 2).T
        self._groups = []
        for group in self._fused.values():
            fixed, rotations, outputs = map(np.array, zip(*group, strict=True))
            matrices = np.moveaxis(fixed, 0, 2)[..., None]
            self._groups.append(_EulerRuns(matrices, rotations.T, outputs.T))

    def __call__(self, gate_angles: Array) -> Array:
        """The (B, P) values of the new parameters, for (B, G) gate angles."""
        linear = self._linear(gate_angles[:, self._columns])
        values = np.empty((self._n_parameters, len(gate_angles)))
        values[self._copied[0]] = linear[self._copied[1]]
        for runs, start in product(self._groups, range(0, len(gate_angles), CACHED_SETS)):
            sets = slice(start, start + CACHED_SETS)
            values[runs.outputs, sets] = runs.euler_angles(linear[:, sets])
        return values.T

    def pull_back(self, gate_angles: Array, cotangent: Array) -> Array:
        """Map the (B, P) gradient of those values to that of the gate angles.

        It is NaN for the gates of a run that is within `NO_PHASE` of a pole of its angles.
        """
        linear = self._linear(gate_angles[:, self._columns])
        by_linear, by_gate = np.zeros_like(linear), np.zeros_like(gate_angles)
        by_linear[self._copied[1]] = cotangent.T[self._copied[0]]
        for runs in self._groups:
            runs.add_pull_back(linear, cotangent.T[runs.outputs], by_linear)
        by_gate[:, self._columns] = self._linear.pull_back(by_linear)
        return by_gate

    def _append_run(self, run: list[CircuitInstruction], qubit: Qubit) -> None:
        n_pulses = sum(step.name != "rz" for step in run)
        if n_pulses <= 2 or not any(step.is_parameterized() for step in run):
            for step in run:
                if step.is_parameterized():
                    self._kept.append((self._n_parameters, self._add_linear_angle(step)))
                    self._n_parameters += 1
                self._steps.append(qubit if step.is_parameterized() else step)
            return
        fixed, rotations, first = [np.eye(2)], [], self._n_parameters
        for step in run:
            if step.is_parameterized():
                rotations.append(self._add_linear_angle(step))
                fixed.append(np.eye(2))
            else:
                fixed[-1] = step.matrix @ fixed[-1]
        columns = [matrix[:, 0] / np.sqrt(np.linalg.det(matrix) + 0j) for matrix in fixed]
        self._fused[len(rotations)].append((columns, rotations, range(first, first + 3)))
        pulse = CircuitInstruction(SXGate(), (qubit,))
        self._steps += [qubit, pulse, qubit, pulse, qubit]
        self._n_parameters += 3

    def _add_linear_angle(self, step: CircuitInstruction) -> int:
        self._angles.append(step.params[0])
        return len(self._angles) - 1


def fuse_runs(circuit: QuantumCircuit, target: Target) -> FusedRuns | None:
    """`None` if the device would not take the fused form of a transpiled circuit."""
    with_parameters = {step.name for step in circuit.data if step.is_parameterized()}
    can_fuse = {"rz", "sx"} <= set(target.operation_names) and with_parameters <= {"rz"}
    return FusedRuns(circuit) if can_fuse else None
