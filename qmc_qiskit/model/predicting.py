"""One prediction of a fitted model, with fixed shots or in sequential rounds, and its price."""

import warnings

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.backends import Estimate, Work
from qmc_qiskit.checks import Array
from qmc_qiskit.model import sequential
from qmc_qiskit.model.copies import CopyWarning, compared
from qmc_qiskit.model.evaluator import Evaluator
from qmc_qiskit.model.execution import Execution
from qmc_qiskit.model.fitted import FittedModel
from qmc_qiskit.model.measurement import Measurement
from qmc_qiskit.model.quantum_model import QuantumModel
from qmc_qiskit.model.randomness import stream


def measure(
    model: FittedModel,
    execution: Execution,
    inputs: Array,
    seed: int,
    confidence: float | None,
    counts: bool,
) -> Measurement:
    """Label encoded rows, as `QuantumClassifier.measure` describes it."""
    evaluator, weights = model.evaluator(execution), model.parameters.circuit
    work = _workload(evaluator, len(inputs), confidence, counts)
    request, decided = work[0].request, None
    with evaluator.call((inputs, weights, evaluator.request(), confidence), work, seed) as seed:
        rng = stream(seed, "shots")
        if confidence is None:
            result = evaluator.evaluate(inputs, weights, request, rng)
            shots = np.full(len(inputs), evaluator.total_shots(1, request))
        else:
            result, shots, decided = sequential.measure(
                evaluator, inputs, weights, work, confidence, rng
            )
        # A call that goes on may run elsewhere than a new one would.
        backend, layout, regions = evaluator.name, evaluator.layout, evaluator.regions
    bases = evaluator.bases if request.shots or counts else ()
    errors = (
        np.zeros(result.values.shape) if result.standard_errors is None else result.standard_errors
    )
    copies = compared(regions, result.values, result.copy_values, errors)
    if odd := [list(copy.qubits) for copy in copies if copy.disagrees]:
        warnings.warn(
            f"The copies on the qubits {', '.join(map(str, odd))} disagree with the others by more "
            "than shot noise and the calibration explain. The result's `copies` has their values.",
            CopyWarning,
            stacklevel=3,
        )
    return Measurement(
        classes=model.classes.copy(),
        indices=model.rule.winners(result.values, stream(seed, "ties") if request.shots else None),
        values=np.ascontiguousarray(result.values),
        standard_errors=errors,
        total_shots=shots,
        temperature=model.rule.temperature,
        observables=model.observables,
        backend=backend,
        mitigation=execution.mitigation,
        job_ids=result.job_ids,
        layout=layout,
        bases=[{"classes": list(b.terms), "qubits": list(b.qubits)} for b in bases],
        counts=result.outcomes if counts else None,
        decided=decided,
        simulator=result.simulator,
        copies=copies,
    )


def estimate(
    model: FittedModel, execution: Execution, n_rows: int, confidence: float | None
) -> Estimate:
    """The cost of `measure`, if no row stops early."""
    evaluator = model.evaluator(execution)
    return evaluator.estimate(_workload(evaluator, n_rows, confidence, counts=False))


def exact_winners(model: FittedModel, inputs: Array) -> Array:
    """The class index of each encoded row without noise or shots. It never costs anything."""
    exact = QuantumModel(model.circuit, model.observables, backend="native")
    return model.rule.winners(exact.expectations(inputs, model.parameters.circuit))


def _workload(
    evaluator: Evaluator, n_rows: int, confidence: float | None, counts: bool
) -> list[Work]:
    if confidence is None:
        return [Work(n_rows, evaluator.request(outcomes=counts))]
    checks.share("confidence", confidence)
    return sequential.rounds(evaluator, n_rows)
