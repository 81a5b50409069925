"""The manual's examples run, page by page. Those for IBM go to the stand-in.

So do the examples of each released manual, which are kept in tests/data.
"""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, TESTS, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES += sorted((TESTS / "data").glob("manual_*/*.txt"))
BLOCK = re.compile(r'^```(python|console|toml)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


@pytest.mark.filterwarnings("ignore::qmc_qiskit.encoding.OutOfRangeWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples(page, ibm, iris):
    ibm.queues["ibm_fez"] = 3
    table = pd.DataFrame(iris[0], columns=list("abcd")).assign(species=iris[1], id=range(150))
    table[::3].to_csv("flowers.csv", index=False)
    namespace = {"__name__": "example"}
    for language, title, text in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "toml":
            Path(title).write_text(text)
        else:
            for command in re.findall(r"^\$ qmc-qiskit (.*)", text, re.M):
                result = cli(*shlex.split(command.partition(" > ")[0]))
                assert result.exit_code == 0, result.stderr
