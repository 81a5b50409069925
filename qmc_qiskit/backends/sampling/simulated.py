"""V2 primitives on top of a simulator's shots, with all bindings in one call.

Aer's own Estimator only adds Gaussian noise. Qiskit's `Backend...V2` pair really samples, but binds
and converts every circuit in Python, which takes several times as long as simulating it.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import (
    BaseEstimatorV2,
    BaseSamplerV2,
    BitArray,
    DataBin,
    PrimitiveJob,
    PrimitiveResult,
    PubResult,
    SamplerPubResult,
)

from qmc_qiskit.backends.experiments import measured_qubits
from qmc_qiskit.checks import Array

# From (B, P) values, a number of shots and a generator to the measured bits, (B, shots, m).
Shots = Callable[[Array, int, np.random.Generator], Array]


class ShotSource(Protocol):
    """A simulator that samples."""

    @property
    def name(self) -> str:
        """Which simulator has run."""

    def prepare(self, circuit: QuantumCircuit, qubits: list[int]) -> Shots:
        """Get ready to run a circuit's gates and measure these qubits."""


class SimulatedPrimitives:
    """Makes primitives for a source, and keeps what it has prepared for each circuit."""

    def __init__(self, source: ShotSource):
        self._source = source
        # The circuits are kept too, so that no other object can take their ids.
        self._prepared: dict[int, tuple[QuantumCircuit, Shots]] = {}

    def __call__(self, kind: str, rng: np.random.Generator) -> Any:
        def bits(circuit: QuantumCircuit, qubits: list[int], values: Array, shots: int) -> Array:
            if id(circuit) not in self._prepared:
                self._prepared[id(circuit)] = circuit, self._source.prepare(circuit, qubits)
            return self._prepared[id(circuit)][1](values, shots, rng)

        return SimulatedSampler(bits) if kind == "sampler" else SimulatedEstimator(bits)


class SimulatedSampler(BaseSamplerV2):
    """Takes PUBs of a circuit with one register, and (B, P) values."""

    def __init__(self, bits: Callable[..., Array]):
        self._bits = bits

    def run(self, pubs: Iterable[Any], *, shots: int) -> PrimitiveJob:
        return _job(self._run_pub, pubs, shots)

    def _run_pub(self, circuit: QuantumCircuit, values: Array, shots: int) -> PubResult:
        bits = self._bits(circuit, measured_qubits(circuit), values, shots)
        packed = np.packbits(bits, axis=2, bitorder="little")[:, :, ::-1]
        return SamplerPubResult(DataBin(c=BitArray(packed, bits.shape[2]), shape=(len(values),)))


class SimulatedEstimator(BaseEstimatorV2):
    """Takes PUBs of a circuit, a (k, 1) column of signed Z strings, and (B, P) values."""

    def __init__(self, bits: Callable[..., Array]):
        self._bits = bits

    def run(self, pubs: Iterable[Any], *, precision: float) -> PrimitiveJob:
        return _job(self._run_pub, pubs, math.ceil(precision**-2))

    def _run_pub(
        self, circuit: QuantumCircuit, column: Any, values: Array, shots: int
    ) -> PubResult:
        z = np.array([string.paulis.z[0] for (string,) in column])
        qubits = np.flatnonzero(z.any(axis=0))
        by_qubit = np.moveaxis(self._bits(circuit, qubits.tolist(), values, shots), 2, 0)
        odd = [np.logical_xor.reduce(by_qubit[own]).sum(axis=1) for own in z[:, qubits]]
        signs = np.array([string.coeffs.real for (string,) in column])
        evs = signs * (1 - 2 * np.array(odd) / shots)
        return PubResult(DataBin(evs=evs, stds=np.sqrt((1 - evs**2) / shots), shape=evs.shape))


def _job(run_pub: Callable[..., PubResult], pubs: Iterable[Any], shots: int) -> PrimitiveJob:
    results = PrimitiveResult([run_pub(*pub, shots) for pub in pubs])
    job = PrimitiveJob(lambda: results)
    job._submit()
    return job
