"""Running a circuit on Aer with all of its bindings in one call."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qmc_qiskit import checks
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.sampling.jobs import draw_seed
from qmc_qiskit.backends.sampling.simulated import Shots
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


def sampled_bits(
    simulator: Any, circuit: QuantumCircuit, values: Array, shots: int, rng: np.random.Generator
) -> Array:
    """The classical bits of every shot, shape (B, shots, m), sorted by outcome within a row."""
    if simulator.options.method in ("automatic", "statevector"):
        width = len({q for step in circuit.data if step.name != "barrier" for q in step.qubits})
        way_out = "Use fewer qubits, or a real device."
        checks.fits_in_memory(16 << width, f"The state of {width} qubits", way_out)
    runs = []
    for block in np.split(values, range(BINDINGS_PER_RUN, len(values), BINDINGS_PER_RUN)):
        runs += bound_results(simulator, circuit, block, shots=shots, seed_simulator=draw_seed(rng))
    n_bytes = -(-circuit.num_clbits // 8)
    outcomes = b"".join(
        int(key, 16).to_bytes(n_bytes, "little") * count
        for run in runs
        for key, count in run["counts"].items()
    )
    packed = np.frombuffer(outcomes, np.uint8).reshape(len(runs), shots, n_bytes)
    return np.unpackbits(packed, axis=2, count=circuit.num_clbits, bitorder="little").view(bool)


def measuring(circuit: QuantumCircuit, qubits: list[int]) -> QuantumCircuit:
    """The gates of a circuit, followed by measurements of just these qubits."""
    measured = QuantumCircuit(circuit.num_qubits, len(qubits))
    for step in circuit.data:
        if step.name not in ("measure", "barrier"):
            measured.append(step.operation, [circuit.find_bit(q).index for q in step.qubits])
    measured.measure(qubits, range(len(qubits)))
    return measured


@dataclass(frozen=True)
class AerShots:
    """The shots of one `AerSimulator`, with whatever options and noise it has."""

    simulator: Any
    name = "aer"

    def prepare(self, circuit: QuantumCircuit, qubits: list[int]) -> Shots:
        return partial(sampled_bits, self.simulator, measuring(circuit, qubits))
