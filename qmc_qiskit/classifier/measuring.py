"""One call of `measure`: fixed shots, or sequential rounds."""

from typing import TYPE_CHECKING

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.backends import Work
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier.measurement import Measurement
from qmc_qiskit.losses import CrossEntropy
from qmc_qiskit.model import QuantumModel
from qmc_qiskit.shots import sequential
from qmc_qiskit.training.metrics import winners
from qmc_qiskit.training.state import stream

if TYPE_CHECKING:
    from qmc_qiskit.classifier.estimator import QuantumClassifier


def workload(
    model: QuantumModel, n_rows: int, confidence: float | None, counts: bool
) -> list[Work]:
    """The evaluations of a measurement, if no row stops early."""
    if confidence is None:
        return [Work(n_rows, model.request(outcomes=counts))]
    checks.share("confidence", confidence)
    return sequential.rounds(model, n_rows)


def measure(
    clf: "QuantumClassifier", inputs: Array, seed: int, confidence: float | None, counts: bool
) -> Measurement:
    model, weights = clf.model_, clf.weights_
    temperature = clf.loss.temperature if isinstance(clf.loss, CrossEntropy) else clf.temperature
    checks.positive("temperature", temperature)
    work = workload(model, len(inputs), confidence, counts)
    request, decided = work[0].request, None
    identity = (inputs, weights, model.request(), confidence)
    with model.call(identity, work, seed) as seed:
        rng = stream(seed, "shots")
        if confidence is None:
            result = model.evaluate(inputs, weights, request, rng)
            shots = np.full(len(inputs), model.runner.executions([Work(1, request)]))
        else:
            result, shots, decided = sequential.measure(
                model, inputs, weights, work, confidence, rng
            )
    errors, bases = result.standard_errors, model.runner.bases if request.shots or counts else ()
    return Measurement(
        classes=clf.classes_,
        indices=winners(result.values, stream(seed, "ties") if request.shots else None),
        values=np.ascontiguousarray(result.values),
        standard_errors=np.zeros(result.values.shape) if errors is None else errors,
        total_shots=shots,
        temperature=temperature,
        observables=model.observables,
        backend=model.runner.name,
        mitigation=model.mitigation,
        job_ids=result.job_ids,
        layout=model.runner.layout,
        bases=[{"classes": list(b.classes), "qubits": list(b.qubits)} for b in bases],
        counts=result.outcomes if counts else None,
        decided=decided,
    )
