"""The examples in the docstrings run, and print what they show."""

import doctest
import importlib

import pytest
from support import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "qmc_qiskit").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(name), verbose=False)
    assert attempted > 0
    assert failed == 0
