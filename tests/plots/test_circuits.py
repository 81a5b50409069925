import pytest
from matplotlib.figure import Figure

from qmc_qiskit import Device, plots


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_logical_circuit_shows_every_upload(trained):
    ax = Figure().subplots()
    assert plots.circuit(trained(backend="fake_fez"), ax=ax) is ax
    assert sum("x[3]" in text for text in texts(ax)) == 5
    with pytest.raises(ValueError, match="basis must be from 0 to 0"):
        plots.circuit(trained(), basis=1)


def test_one_copy_is_drawn_without_idle_wires(trained):
    clf = trained(backend=Device("fake_fez", copies=3))
    first = clf.measure([[5, 3, 4, 1]]).copies[0]
    wires = {text for text in texts(plots.circuit(clf, transpiled=True)) if "q" in text}
    assert {text for text in wires if "sqrt" not in text} == {
        f"${{q}}_{{{qubit}}}$" for qubit in first.qubits
    }
