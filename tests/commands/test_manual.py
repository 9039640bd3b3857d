import re
import subprocess
import sys
from pathlib import Path

import pytest

from engine.commands.arguments import COMMANDS
from main import main

DOCS = Path(__file__).parents[2] / "docs"


PAGES = [*sorted(DOCS.glob("*.md")), DOCS.parent / "README.md"]
COMMAND = re.compile(r"^(?:\.venv/bin/)?eigenlens ((?:analyze|evaluate|project) .+)$", re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if COMMAND.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_commands_that_a_page_shows_run(page, tmp_path, monkeypatch, eigenlens):
    monkeypatch.chdir(tmp_path)
    for line in COMMAND.findall(page.read_text("utf-8")):
        eigenlens(line, "--dpi", 40)
        assert any(Path(re.search(r"--out (\S+)", line)[1]).iterdir())


def test_the_notebook_page_runs_without_qt():
    code = "".join(re.findall(r"```python\n(.*?)```", (DOCS / "notebook.md").read_text("utf-8"), re.DOTALL))
    check = """
import sys
assert not any(name.startswith("PySide6") for name in sys.modules)
import numpy, sklearn.decomposition
pca = sklearn.decomposition.PCA(0.9).fit(analysis.dataset.pixels.reshape(42, -1) / 255)
assert numpy.allclose(a.scores, scores[:, :3]) and picture.shape == (64, 64) and len(rocks.files) == 14
assert scores.shape == (42, pca.n_components_) and len(classes) == 42
assert numpy.allclose(eigenimage, pca.components_[0].reshape(64, 64))
"""
    done = subprocess.run(
        [sys.executable, "-c", code + check], cwd=DOCS.parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") and "PSNR" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_links_only_to_what_exists(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    option = re.compile(r"--[a-z][a-z-]+[a-z]")
    shown = set(option.findall(capsys.readouterr().out))
    assert shown > {"--help", "--version"} and shown <= set(
        option.findall((DOCS / "command-line.md").read_text("utf-8"))
    )
