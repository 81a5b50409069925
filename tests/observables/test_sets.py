import pytest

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
