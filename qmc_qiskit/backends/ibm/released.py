"""Going on with a call that format 1 of the journal recorded.

Such a call's jobs must be split, placed, calibrated and read as they were then, or the ones that
IBM already has would not be recognised and would be paid for again.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qmc_qiskit.backends.ibm.submitting import Handle, Submitter
from qmc_qiskit.backends.mitigation import CALIBRATION_SHOTS, ReadoutCalibration
from qmc_qiskit.backends.results import Evaluation, Outcomes
from qmc_qiskit.backends.sampling.decoding import Decoder
from qmc_qiskit.backends.sampling.jobs import Finished, Job
from qmc_qiskit.backends.sampling.pipeline import PrimitiveTraits


def released_traits(traits: PrimitiveTraits, n_bases: int) -> PrimitiveTraits:
    """A result's size has no bound, and a job leaves no room for the calibration."""
    return replace(
        traits,
        terms=traits.terms._replace(limits=traits.terms.limits._replace(result_bits=2**62)),
        count_executions=lambda job: traits.count_executions(job._replace(pubs=job.pubs[:n_bases])),
        decoder=ReleasedDecoder,
    )


class ReleasedDecoder(Decoder):
    """Rounds mitigated values as the first release did: all bits count, and the order is fixed.

    The journal knows a fit's next job by the bytes of its angles, which follow from these values.
    """

    def __call__(self, result: Finished, n_bindings: int, shots: int | None) -> Evaluation:
        decoded = super().__call__(result, n_bindings, shots)
        for index, inverse in enumerate(decoded.inverse_readout or ()):
            basis = self.bases[index]
            ordered = Outcomes.of_entries(*decoded.outcomes[index].entries(), n_bindings)
            factors = basis.corrected_factors(inverse)
            scores = np.ones((len(basis.terms), len(ordered.bits)))
            for bit, column in enumerate(ordered.bits.T.astype(np.intp)):
                scores *= factors[:, bit, column]
            decoded.values[:, basis.terms] = ordered.weights @ scores.T / ordered.totals
        return decoded


@dataclass
class SeparateCalibration:
    """An executor that serves all jobs of a call from one calibration job."""

    submitter: Submitter
    calibration: ReadoutCalibration

    def submit(self, job: Job) -> tuple[Handle, Finished]:
        calibrated = self._calibrated
        return self.submitter.submit(job._replace(pubs=job.pubs[:-2])), calibrated

    def collect(self, handle: tuple[Handle, Finished]) -> Finished:
        job_id, arrays = self.submitter.collect(handle[0])
        moved = {f"bits{len(arrays) + i}": handle[1].arrays[f"bits{i}"] for i in (0, 1)}
        return Finished(job_id, arrays | moved)

    @cached_property
    def _calibrated(self) -> Finished:
        pubs = self.calibration.pubs(CALIBRATION_SHOTS)
        identity = np.outer([0, 1], np.add(self.calibration.qubits, 1))
        job = Job("sampler", pubs, CALIBRATION_SHOTS, 2 * CALIBRATION_SHOTS, identity)
        return self.submitter.collect(self.submitter.submit(job, in_sequence=False))
