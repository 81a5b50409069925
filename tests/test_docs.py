"""The manual's examples run, page by page."""

import pytest
from manual import PAGES, examples, run_examples


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_examples(page, ibm, iris, unrendered, request):
    if page.name == "gpu.md":
        request.getfixturevalue("gpu")(call=float("inf"))  # The interpreter is too slow for a fit.
    run_examples(page, ibm, iris)
