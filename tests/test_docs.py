"""The manual's examples run, page by page."""

import pytest
from manual import PAGES, examples, run_examples


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, ibm, iris):
    run_examples(page, ibm, iris)
