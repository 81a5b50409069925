import numpy as np
import pytest
from qiskit.quantum_info import PauliList

from qmc_qiskit import (
    PauliSet,
    ProjectorSet,
)


def test_named_sets():
    assert PauliSet.commuting(5, 3).labels == ("IIZ", "IZI", "ZII", "IZZ", "ZIZ")
    assert PauliSet.noncommuting(4, 2).labels == ("IX", "IY", "IZ", "XI")
    assert PauliSet.xyz(2, 3).labels == ("IXX", "IYY", "IZZ")
    assert (PauliSet.commuting(5, 3).locality, ProjectorSet(5).locality) == (2, 3)
    assert PauliSet.xyz(2, 2).groups() == ((0, 1, 2),)
    assert PauliSet.xyz(2, 2).groups(qubit_wise=True) == PauliSet.xyz(3, 3).groups()
    assert PauliSet.xyz(3, 3).groups() == ((0,), (1,), (2,))


@pytest.mark.parametrize("labels", [["ZI", "ZI"], ["II", "ZI"], ["Z", "ZI"], ["-Z"], [], "ZI"])
def test_bad_pauli_sets(labels):
    with pytest.raises(ValueError, match=r"duplicate|identity|one length|needs a list"):
        PauliSet(labels)


@pytest.mark.parametrize("qubit_wise", [False, True])
def test_the_groups_are_qiskits(qubit_wise):
    rng = np.random.default_rng(0)
    for width, size in rng.integers(2, [7, 40], (40, 2)):
        drawn = map("".join, rng.choice(list("IXYZ"), (size, width), p=[0.4, 0.2, 0.2, 0.2]))
        labels = [label for label in dict.fromkeys(drawn) if label != "I" * width]
        splits = [PauliList(labels).group_commuting(flag) for flag in (True, qubit_wise)]
        groups = [sorted(map(labels.index, one.to_labels())) for one in min(splits, key=len)]
        assert PauliSet(labels).groups(qubit_wise=qubit_wise) == tuple(sorted(map(tuple, groups)))
