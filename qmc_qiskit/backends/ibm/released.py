"""Going on with a call that format 1 of the journal recorded.

Such a call's jobs must be split, placed and calibrated as they were then, or the ones that IBM
already has would not be recognised and would be paid for again.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qmc_qiskit.backends.ibm.submitting import Handle, Submitter
from qmc_qiskit.backends.mitigation import CALIBRATION_SHOTS, ReadoutCalibration
from qmc_qiskit.backends.sampling.jobs import Finished, Job
from qmc_qiskit.backends.sampling.pipeline import PrimitiveTraits


def released_traits(traits: PrimitiveTraits, n_bases: int) -> PrimitiveTraits:
    """No bound on a result's size, and no room in a job for the calibration."""
    return replace(
        traits,
        limits=traits.limits._replace(result_bits=2**62),
        count_executions=lambda job: traits.count_executions(job._replace(pubs=job.pubs[:n_bases])),
    )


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
        return self.submitter.collect(self.submitter.submit(job))
