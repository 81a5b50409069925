import re

from support import ROOT


def test_ci_runs_the_readme_commands_in_their_order():
    commands = re.findall(r"```sh\n(python3 -m venv .*)\n```", (ROOT / "README.md").read_text())
    lines = (ROOT / ".ci" / "run").read_text().splitlines()
    assert len(commands) == 2
    assert [line for line in lines if line in commands] == commands
