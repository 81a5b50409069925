"""A run's device, rebuilt from the calibration that its measurement holds."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target

from qmc_qiskit.backends import Device
from qmc_qiskit.backends.device import chip_name, fake_device
from qmc_qiskit.backends.noise.calibrated import Calibration
from qmc_qiskit.backends.placing.targets import error_of
from qmc_qiskit.backends.pricing import Terms
from qmc_qiskit.backends.provenance import DeviceCalibration
from qmc_qiskit.checks import Array
from qmc_qiskit.ibm.account import snapshot
from qmc_qiskit.ibm.runtime import PricedCalibration
from qmc_qiskit.model import Evaluator, Execution, FittedModel, Measurement


def recorded_device(result: Measurement, backend: Any) -> Device | None:
    """The qubits and couplers of a run as it found them, or `None` if it had no calibration.

    Args:
        result: The measurement.
        backend: The classifier's, which may know the device's prices. It is never contacted.
    """
    record = result.provenance and result.provenance.calibration
    if not record or not any(step["error"] for step in record["instructions"]):
        return None
    target, known = _target(record), _known_device(result.backend, backend)
    calibration = PricedCalibration(
        f"simulated {result.backend.removeprefix('simulated ')}",
        target,
        _misreads(record, target, known),
        terms=Terms.of(known),
    )
    options = result.origin and {
        "optimization_level": result.origin.optimization_level,
        "qubit_wise": result.origin.qubit_wise,
    }
    copies = len(result.copies) or 1
    return Device(calibration, layout=result.layout, copies=copies, **options or {})


def rehearsed(
    model: FittedModel, inputs: Array, result: Measurement, device: Device, scale: float
) -> Array:
    """Shape (N, copies, K). What each copy of the run gives at a scale, without shot noise."""
    backend = replace(device, exact=True, noise_scale=scale)
    execution = Execution(backend, mitigation=result.mitigation)
    evaluator = Evaluator(model.circuit, model.observables, execution)
    weights, rng = model.parameters.circuit, np.random.default_rng(0)
    exact = evaluator.evaluate(inputs, weights, evaluator.request(), rng)
    if exact.copy_values is None:
        return exact.values[:, None]
    # They are placed best first, and the calibration may have changed since the run's were.
    shared = [
        [len(set(copy.qubits).intersection(region.qubits)) for region in evaluator.regions]
        for copy in result.copies
    ]
    return exact.copy_values[:, np.argmax(shared, axis=1)]


def _target(record: DeviceCalibration) -> Target:
    """Each recorded qubit gets every gate of one qubit, with the worst figures if it lacks them."""
    times = {one["qubit"]: QubitProperties(one["t1"], one["t2"]) for one in record["qubits"]}
    by_qubit = [times.get(qubit, QubitProperties()) for qubit in range(max(times) + 1)]
    by_name: dict[str, dict[tuple[int, ...], Any]] = defaultdict(dict)
    for step in record["instructions"]:
        figures = InstructionProperties(step["duration"], step["error"])
        by_name[step["name"]][tuple(step["qubits"])] = figures
    if "rz" in by_name or "sx" in by_name:
        by_name.setdefault("rz", {(min(times),): InstructionProperties(0.0, 0.0)})
    target, gates = (
        Target(num_qubits=len(by_qubit), qubit_properties=by_qubit),
        get_standard_gate_name_mapping(),
    )
    for name, places in by_name.items():
        if gates[name].num_qubits == 1:
            worst = max(places.values(), key=lambda figures: figures.error or 0.0)
            places = {(qubit,): places.get((qubit,), worst) for qubit in times}
        elif name == "cz":
            places = {pair[::-1]: figures for pair, figures in places.items()} | places
        target.add_instruction(gates[name], places, name)
    return target


def _known_device(name: str, backend: Any) -> Any:
    """What is at hand of the device of that name."""
    if isinstance(backend, Device) and backend.name == name:
        return fake_device(name) if isinstance(backend.device, str) else backend.device
    return snapshot(f"ibm_{chip_name(name)}")


def _misreads(record: DeviceCalibration, target: Target, known: Any) -> dict[int, Any]:
    """A readout's two errors: as recorded, or as a device with the very same mean has them."""
    errors = {qubit: error_of(target, "measure", (qubit,)) for qubit in range(target.num_qubits)}
    misreads = {qubit: (error, error) for qubit, error in errors.items()}
    if known is not None:
        own = known if isinstance(known, Calibration) else Calibration.of(known)
        misreads |= {
            qubit: own.misreads[qubit]
            for qubit, error in errors.items()
            if error and error == error_of(own.target, "measure", (qubit,))
        }
    readouts = [step for step in record["instructions"] if "misreads" in step]
    return misreads | {step["qubits"][0]: tuple(step["misreads"]) for step in readouts}
