"""V2 primitives that sample on Aer with all bindings in one call.

Aer's own Estimator only adds Gaussian noise. Qiskit's `Backend...V2` pair really samples, but binds
and converts every circuit in Python, which takes several times as long as simulating it.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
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

from qmc_qiskit import checks
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.checks import Array

# Aer holds every bound circuit of a run in memory.
BINDINGS_PER_RUN = 2048


def bound_results(
    simulator: Any, circuit: QuantumCircuit, values: Array, **options: Any
) -> list[dict[str, Any]]:
    """Run a circuit on Aer once per row of `values`, and return the data of each run."""
    options = {"shots": 1} | options
    if circuit.num_parameters:
        binds = [dict(zip(circuit.parameters, values.T.tolist(), strict=True))]
        result = simulator.run(circuit, parameter_binds=binds, **options).result()
    else:
        result = simulator.run([circuit] * len(values), **options).result()
    if not result.success or len(result.results) != len(values):
        raise BackendError(f"Aer failed: {result.status}")
    return [experiment.data.to_dict() for experiment in result.results]


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for one run. Aer's streams for nearby seeds overlap, so they are spread widely."""
    return int(rng.integers(2**62))


def aer_primitive(simulator: Any, kind: str, rng: np.random.Generator) -> Any:
    """A `"sampler"` or an `"estimator"` that draws its seeds from `rng`."""
    return (AerSampler if kind == "sampler" else AerEstimator)(simulator, rng)


class _OnAer:
    def __init__(self, simulator: Any, rng: np.random.Generator):
        self._simulator, self._rng = simulator, rng

    def _counts(self, circuit: QuantumCircuit, values: Array, shots: int) -> list[dict[str, int]]:
        if self._simulator.options.method in ("automatic", "statevector"):
            width = len({q for step in circuit.data if step.name != "barrier" for q in step.qubits})
            way_out = "Use fewer qubits, or a real device."
            checks.fits_in_memory(16 << width, f"The state of {width} qubits", way_out)
        counts = []
        for block in np.split(values, range(BINDINGS_PER_RUN, len(values), BINDINGS_PER_RUN)):
            options = {"shots": shots, "seed_simulator": draw_seed(self._rng)}
            runs = bound_results(self._simulator, circuit, block, **options)
            counts += [data["counts"] for data in runs]
        return counts

    def _job(self, run_pub: Any, pubs: Iterable[Any], shots: int) -> PrimitiveJob:
        job = PrimitiveJob(lambda: PrimitiveResult([run_pub(*pub, shots=shots) for pub in pubs]))
        job._submit()
        return job


class AerSampler(_OnAer, BaseSamplerV2):
    """Takes PUBs of a circuit with one register, and (B, P) values."""

    def run(self, pubs: Iterable[Any], *, shots: int) -> PrimitiveJob:
        return self._job(self._run_pub, pubs, shots)

    def _run_pub(self, circuit: QuantumCircuit, values: Array, *, shots: int) -> PubResult:
        runs = self._counts(circuit, values, shots)
        width = -(-circuit.num_clbits // 8)
        outcomes = b"".join(int(key, 16).to_bytes(width) * n for c in runs for key, n in c.items())
        packed = np.frombuffer(outcomes, np.uint8).reshape(len(runs), shots, width)
        bits = BitArray(packed, circuit.num_clbits)
        return SamplerPubResult(DataBin(c=bits, shape=bits.shape))


class AerEstimator(_OnAer, BaseEstimatorV2):
    """Takes PUBs of a circuit, a (k, 1) column of signed Z strings, and (B, P) values."""

    def run(self, pubs: Iterable[Any], *, precision: float) -> PrimitiveJob:
        return self._job(self._run_pub, pubs, math.ceil(precision**-2))

    def _run_pub(
        self, circuit: QuantumCircuit, column: Any, values: Array, *, shots: int
    ) -> PubResult:
        z = np.array([string.paulis.z[0] for (string,) in column])
        qubits, measured = np.flatnonzero(z.any(axis=0)).tolist(), circuit.copy()
        measured.add_register(ClassicalRegister(len(qubits)))
        measured.measure(qubits, range(len(qubits)))
        runs = self._counts(measured, values, shots)
        masks = [sum(1 << j for j, qubit in enumerate(qubits) if row[qubit]) for row in z]
        odd = [
            [sum(n for key, n in c.items() if (int(key, 16) & mask).bit_count() & 1) for c in runs]
            for mask in masks
        ]
        signs = np.array([string.coeffs.real for (string,) in column])
        evs = signs * (1 - 2 * np.array(odd) / shots)
        return PubResult(DataBin(evs=evs, stds=np.sqrt((1 - evs**2) / shots), shape=evs.shape))
