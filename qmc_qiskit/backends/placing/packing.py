"""From a transpiled experiment to the one that is sent: fused, and copied onto its regions."""

from collections.abc import Sequence
from dataclasses import replace

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qmc_qiskit.backends.experiments import Experiment, Region
from qmc_qiskit.backends.placing.runs import FusedRuns, can_fuse


def packed(experiment: Experiment, regions: Sequence[Region], target: Target) -> Experiment:
    """An experiment that lies on the first of the regions, run on all of them at once.

    The copies share their parameters, so a job carries no more values than for one.
    """
    fused = fused_runs(experiment, target)
    circuit = experiment.circuit if fused is None else fused.circuit
    if len(regions) > 1:
        circuit = copied(circuit, regions[0], regions)
    return replace(
        experiment, circuit=circuit, angles=fused, regions=tuple(regions), single=experiment.circuit
    )


def fused_runs(experiment: Experiment, target: Target) -> FusedRuns | None:
    fusable = can_fuse(experiment.circuit, set(target.operation_names))
    return FusedRuns(experiment.circuit) if fusable else None


def copied(circuit: QuantumCircuit, source: Region, regions: Sequence[Region]) -> QuantumCircuit:
    """A circuit that lies on `source`, on each of the regions. Their bits follow one another."""
    n_bits = circuit.num_clbits
    result = QuantumCircuit(circuit.num_qubits, n_bits * len(regions))
    steps = [step for step in circuit.data if step.name != "barrier"]
    for index, region in enumerate(regions):
        pairs = zip(source.qubits, region.qubits, strict=True)
        qubits = {circuit.qubits[old]: result.qubits[new] for old, new in pairs}
        bits = dict(zip(circuit.clbits, result.clbits[index * n_bits :], strict=False))
        for step in steps:
            moved = [qubits[qubit] for qubit in step.qubits], [bits[bit] for bit in step.clbits]
            result.append(step.replace(qubits=moved[0], clbits=moved[1]), copy=False)
    return result
