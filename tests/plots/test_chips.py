from dataclasses import replace

import pytest
from matplotlib.figure import Figure
from qiskit_ibm_runtime.fake_provider import FakeFez

from qmc_qiskit import Device, plots


def marked(source):
    """By the legend's label, the numbers that are written on its dots or at its lines' ends."""
    ax = plots.chip(source, ax=Figure().subplots())
    numbers = {tuple(text.get_position()): int(text.get_text()) for text in ax.texts}
    return {
        label: {frozenset(numbers[tuple(end)] for end in line) for line in drawn.get_segments()}
        if hasattr(drawn, "get_segments")
        else {numbers[tuple(point)] for point in drawn.get_offsets()}
        for drawn, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }


def test_copies_measured_qubits_and_broken_couplers(trained):
    clf = trained(backend=Device("fake_fez", copies=3))
    shown, (sent,) = marked(clf), clf.model_.circuits()
    qubits = [(step.name, sent.find_bit(q).index) for step in sent.data for q in step.qubits]
    assert shown["copy"] == {qubit for _, qubit in qubits}
    assert shown["measured"] == {qubit for name, qubit in qubits if name == "measure"}
    dead = {frozenset(pair) for pair, gate in FakeFez().target["cz"].items() if gate.error == 1}
    assert shown["broken coupler"] >= dead != set()
    assert len(shown["broken coupler"]) < 20


def test_a_copy_that_disagrees_is_marked(iris, trained):
    result = trained(backend=Device("fake_fez", copies=2)).measure(iris[0][:2])
    good, bad = result.copies
    result = replace(result, copies=(good, replace(bad, disagrees=True)))
    shown = marked(result)
    assert (shown["copy"], shown["copy that disagrees"]) == (set(good.qubits), set(bad.qubits))
    assert [len(shown["measured"] & set(copy.qubits)) for copy in result.copies] == [3, 3]
    assert "broken coupler" not in marked(replace(result, backend="ibm_fez"))


def test_a_simulator_has_no_chip(iris, trained):
    for source in (trained(), trained().measure(iris[0])):
        with pytest.raises(ValueError, match="lies on no chip"):
            plots.chip(source)
