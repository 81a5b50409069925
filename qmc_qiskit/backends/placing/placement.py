"""The way from logical experiments to those that a device runs."""

from dataclasses import replace

import numpy as np
from qiskit.transpiler import Target

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.experiments import Experiment, compile_experiments, narrowed
from qmc_qiskit.backends.placing.options import TranspilerOptions
from qmc_qiskit.backends.placing.packing import copied, fused_runs, packed
from qmc_qiskit.backends.placing.regions import Costs, good_regions, ranked_regions
from qmc_qiskit.backends.placing.targets import is_device, working_part
from qmc_qiskit.backends.placing.transpiling import broken_parts, transpiled
from qmc_qiskit.backends.steps import Steps
from qmc_qiskit.circuits import LoweredCircuit
from qmc_qiskit.observables import Basis


def place(
    circuit: LoweredCircuit,
    bases: tuple[Basis, ...],
    target: Target | None,
    options: TranspilerOptions,
) -> list[Experiment]:
    """One experiment per basis, ready to run, all on one layout.

    On a device they hold only what can reach a measured bit, and lie on its best regions.

    Raises:
        BackendError: They do not fit, the user's layout or pass manager needs a broken part, or
            the device has no room for the copies.
    """
    if options.copies != 1 and not is_device(target):
        raise BackendError("Copies need a device with a coupling map and a calibration.")
    logical = compile_experiments(circuit, bases, prune=target is not None)
    if target is None:
        return transpiled(logical, target, options)
    if options.pass_manager is not None or not is_device(target):
        return _checked(transpiled(logical, target, options), target, options)
    routed = _routed(logical, target, options)
    fused = [fused_runs(experiment, target) or experiment for experiment in routed]
    pairs = zip(fused, routed, strict=True)
    costs = Costs.of([Steps.of(sent.circuit, one.measured_qubits) for sent, one in pairs], target)
    own = costs.region(costs.of_qubits)
    regions = good_regions(costs, target, own, keep_own=options.layout is not None)
    n_copies = len(regions) if options.copies == "auto" else int(options.copies)
    if n_copies > len(regions):
        raise BackendError(
            f"The device has good regions for {len(regions)} copies of this circuit, not for "
            f"{n_copies}. copies='auto' takes them all."
        )
    moved_to = dict(zip(own.qubits, regions[0].qubits, strict=True))
    layout = tuple(map(moved_to.get, routed[0].layout or ()))  # type: ignore[arg-type]
    on_first = [
        Experiment(copied(one.circuit, own, regions[:1]), one.basis, layout, room=len(regions))
        for one in routed
    ]
    return [packed(experiment, regions[:n_copies], target) for experiment in on_first]


def _routed(
    logical: list[Experiment], target: Target, options: TranspilerOptions
) -> list[Experiment]:
    """Transpile just the qubits in use. In the layout, the others are `None`."""
    width = logical[0].circuit.num_qubits
    kept = sorted({qubit for experiment in logical for qubit in experiment.active_qubits})
    narrow = [narrowed(experiment, kept) for experiment in logical]
    if options.layout is not None:
        if len(options.layout) != width:
            raise BackendError(f"The layout has {len(options.layout)} qubits, the circuit {width}.")
        own = replace(options, layout=[options.layout[qubit] for qubit in kept])
        routed = _checked(transpiled(narrow, target, own), target, options)
    else:
        # Qiskit often misses a long line that needs no routing, so ours is looked for first.
        costs = Costs.of([Steps.of(one.circuit, one.measured_qubits) for one in narrow], target)
        found = ranked_regions(costs, np.ones(target.num_qubits, dtype=bool))[0]
        options = replace(options, layout=found[0].tolist() if len(found) else None)
        routed = transpiled(narrow, target, options)
        if broken_parts((one.circuit for one in routed), target):
            routed = transpiled(narrow, working_part(target), replace(options, layout=None))
    starts = dict(zip(kept, routed[0].layout or (), strict=True))
    return [replace(one, layout=tuple(map(starts.get, range(width)))) for one in routed]


def _checked(
    experiments: list[Experiment], target: Target, options: TranspilerOptions
) -> list[Experiment]:
    if broken := broken_parts((one.circuit for one in experiments), target):
        chosen = f"layout {list(options.layout)}" if options.layout else "transpiled circuit"
        raise BackendError(
            f"The {chosen} needs {', '.join(broken)}, which the device's calibration shows as "
            "broken. Choose other qubits, or leave out layout and pass_manager."
        )
    return experiments
