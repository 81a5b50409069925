"""The results of a call that the first release began are rounded as that release rounded them."""

import numpy as np
import pytest

from qmc_qiskit import PauliSet
from qmc_qiskit.backends.ibm.released import released_traits
from qmc_qiskit.backends.sampling.jobs import Finished
from qmc_qiskit.backends.sampling.pipeline import PrimitiveTraits


def plain_means(factors, bits):
    """The first release's arithmetic: outcomes in the order of their bytes, and every factor."""
    means = []
    for shots in bits:
        packed, counts = np.unique(np.packbits(shots, 1, "little"), axis=0, return_counts=True)
        outcomes = np.unpackbits(packed, 1, shots.shape[1], "little")
        scores, total = np.ones((len(outcomes), len(factors))), np.zeros(len(factors))
        for j, column in enumerate(outcomes.T):
            scores *= factors[:, j, column].T
        for count, score in zip(counts, scores, strict=True):
            total += count * score
        means.append(total / len(shots))
    return np.array(means)


@pytest.mark.parametrize("n_bits", [3, 10, 40])
def test_mitigated_values_keep_their_last_digits(n_bits):
    rng = np.random.default_rng(0)
    (basis,) = PauliSet.commuting(n_bits, n_bits).bases(n_bits)
    chances = {"bits0": 0.4, "bits1": 0.03, "bits2": 0.93}
    bits = {name: rng.random((4, 101, n_bits)) < chance for name, chance in chances.items()}
    arrays = {name: np.packbits(own, 2, "little")[:, :, ::-1] for name, own in bits.items()}
    decoder = released_traits(PrimitiveTraits(), 1).decoder((basis,), [list(range(n_bits))])
    result = decoder(Finished("job", arrays), 4, 101)
    factors = np.einsum("kmp,mpr->kmr", basis.factors, result.inverse_readout[0])
    assert np.array_equal(result.values, plain_means(factors, bits["bits0"]))
