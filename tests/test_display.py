"""Results in a notebook."""

import dataclasses
import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from qmc_qiskit import Device, Estimate, IBMRuntime, Journal
from qmc_qiskit.plots.saving import ShownFigure
from qmc_qiskit.shots import compare, plan_shots

MARKUP = "<b>&"


def cells(result):
    rows = ElementTree.fromstring(result._repr_html_()).iter("tr")
    return [[cell.text for cell in row] for row in rows]


def test_a_notebook_shows_the_facts_of_the_terminal(iris, trained):
    X, clf = iris[0][::15], trained(backend=Device("fake_manila"))
    run = dataclasses.replace(clf.measure(X), classes=np.array([MARKUP, "b", "c"]))
    found = dataclasses.replace(compare(clf, X, clf.measure(X)), measurement=run)
    for result in (Estimate(MARKUP), plan_shots(clf, X), found):
        shown = [" ".join(row).split() for row in cells(result)]
        assert shown == [line.split() for line in repr(result).splitlines()]
    assert f"value_{MARKUP}" in cells(run)[0]


def test_a_journal_shows_its_budgets_and_jobs(iris, trained, ibm):
    (journal := Journal()).set_budget(30, MARKUP)
    assert [f"budget {MARKUP}", "30.0 of 30 QPU seconds left"] in cells(journal)
    assert cells(journal)[-1] == ["jobs", "0"]
    run = trained(backend=IBMRuntime("ibm_calm"), shots=8).measure(iris[0][:2])
    assert {*run.job_ids, "ibm_calm"} < set(cells(journal)[-1])


def test_a_figure_shows_itself_without_pyplot():
    picture = Image.open(io.BytesIO(ShownFigure((2, 1), dpi=50)._repr_png_()))
    assert (picture.format, picture.size) == ("PNG", (100, 50))
