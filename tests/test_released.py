"""What the first release stored opens whole.

The examples of the latest release's manual still run.
"""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from manual import PAGES, examples, run_examples
from numpy.testing import assert_allclose
from released_calls import DATA

from qmc_qiskit.interop import ImageClassifier
from qmc_qiskit.studies import run_study


@pytest.mark.parametrize("name", ["train", "device", "curves", "plateau"])
def test_a_study_keeps_all_its_cells(name, unrendered):
    folder = shutil.copytree(DATA / "format_1_study" / name, name)
    stored, cells = pd.read_csv(f"{folder}/table.csv"), os.listdir(f"{folder}/cells")
    result = run_study(DATA / "format_1_study" / f"{name}.toml", folder, jobs=1)
    assert result.n_reused == len(cells)
    pd.testing.assert_frame_equal(pd.read_csv(f"{folder}/table.csv")[stored.columns], stored)


def test_an_image_model_predicts_as_it_did():
    clf = ImageClassifier.load(DATA / "format_1_image_model.qmc")
    wanted = json.loads((DATA / "format_1_image_model.json").read_text())
    images = np.random.default_rng(0).random((12, 16, 16))
    assert_allclose(clf.expectations(images), wanted, atol=1e-5)
    assert clf.classes_.tolist() == list("abc")


def runs_in_today_s_manual(page):
    """A page's examples build on each other, so today's page must begin with all of them."""
    released = examples(page)
    return any(examples(other)[: len(released)] == released for other in PAGES)


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in sorted(DATA.glob("manual_*/*.txt")) if not runs_in_today_s_manual(page)],
    ids=lambda page: f"{page.parent.name}/{page.stem}",
)
def test_the_examples_of_a_released_manual_run(page, ibm, iris, unrendered):
    run_examples(page, ibm, iris)
