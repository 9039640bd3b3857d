import re
from pathlib import Path

import pytest

from engine.commands.arguments import COMMANDS
from main import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["command-line.md", "saved-analyses.md"])
def test_the_commands_that_a_page_shows_run(page, tmp_path, monkeypatch, eigenlens):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^eigenlens (.+)$", (DOCS / page).read_text("utf-8"), re.MULTILINE)
    assert lines
    for line in lines:
        eigenlens(line)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    option = re.compile(r"--[a-z][a-z-]+[a-z]")
    shown = set(option.findall(capsys.readouterr().out))
    assert "--out" in shown and shown <= set(option.findall((DOCS / "command-line.md").read_text("utf-8")))
