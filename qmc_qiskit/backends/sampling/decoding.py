"""From a job's arrays to values. It needs no backend, so stored results decode anywhere."""

from dataclasses import dataclass

import numpy as np

from qmc_qiskit.backends import mitigation
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.results import Evaluation, Outcomes, shot_variance
from qmc_qiskit.backends.sampling.jobs import Finished, unpacked
from qmc_qiskit.checks import Array
from qmc_qiskit.observables import Basis


@dataclass(frozen=True, eq=False)
class Decoder:
    """Reads the results of jobs that were built for one set of experiments.

    Attributes:
        bases: The basis of each PUB.
        calibration_bits: Per basis, its bits in the calibration PUBs, if the jobs carry any.
        estimator_mitigates: Whether the Estimator does more than average its shots. Its own
            errors are then taken where they are larger than those of shot noise.
    """

    bases: tuple[Basis, ...]
    calibration_bits: list[list[int]] | None = None
    estimator_mitigates: bool = False

    def __call__(self, result: Finished, n_bindings: int, shots: int | None) -> Evaluation:
        """The values of one job.

        Raises:
            BackendError: The job took too few shots, or its readout cannot be mitigated.
        """
        if "evs0" in result.arrays:
            evaluation = self._estimated(result.arrays, shots)
        else:
            evaluation = self._counted(result.arrays, n_bindings, shots or 0)
        evaluation.job_ids = (result.job_id,)
        return evaluation

    def _estimated(self, arrays: dict[str, Array], shots: int | None) -> Evaluation:
        order = np.argsort([k for basis in self.bases for k in basis.terms])
        values, reported = (
            np.concatenate([arrays[f"{name}{i}"] for i in range(len(self.bases))])[order].T
            for name in ("evs", "stds")
        )
        if not shots:
            return Evaluation(values)
        one = np.ones(1)
        variance = shot_variance(np.clip(values, -1, 1), one, shots * one, -one, one)
        errors = np.sqrt(variance / shots)
        return Evaluation(values, np.fmax(errors, reported) if self.estimator_mitigates else errors)

    def _counted(self, arrays: dict[str, Array], n_bindings: int, shots: int) -> Evaluation:
        outcomes = []
        for index, basis in enumerate(self.bases):
            n_bits = len(basis.qubits)
            bits = unpacked(arrays[f"bits{index}"], n_bits).reshape(n_bindings, -1, n_bits)
            if bits.shape[1] < shots:
                raise BackendError(
                    f"The sampler took {bits.shape[1]} shots where {shots} were asked."
                )
            outcomes.append(Outcomes.of_shots(bits))
        inverse = self._inverse_readout(arrays)
        return Evaluation.of_outcomes(self.bases, outcomes, sampled=True, inverse_readout=inverse)

    def _inverse_readout(self, arrays: dict[str, Array]) -> list[Array] | None:
        if self.calibration_bits is None:
            return None
        n_bits = 1 + max(map(max, self.calibration_bits))
        zeros, ones = (unpacked(arrays[f"bits{len(self.bases) + i}"], n_bits) for i in (0, 1))
        inverse = mitigation.inverted(mitigation.assignment_matrices(zeros, ones))
        return [inverse[bits] for bits in self.calibration_bits]
