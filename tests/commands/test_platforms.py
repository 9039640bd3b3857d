"""Test the path conventions of each platform, and the installed command."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from engine.saved.opening import open_source
from engine.saved.schema import SavedPath

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
QUICK = "--figures none"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home" / "Quirin").mkdir(parents=True)
    for variable in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.setattr(getpass, "getuser", lambda: "Quirin")
    return home


def test_a_tilde_is_the_home_folder(pictures, eigenlens, home):
    shutil.move("set", home)
    own = f"~{os.sep}"
    eigenlens(f"analyze {own}set --out {own}results --save {own}a.eigenlens {QUICK}")
    eigenlens(f"project {own}a.eigenlens {own}set --out {own}new {QUICK}")
    assert (home / "results/scores.csv").exists() and (home / "new").exists() and not Path("~").exists()


@pytest.mark.parametrize("name", [r"a\0.png", r".\a\0.png", "./a/0.png", "set/a/0.png", r"{}/set/a/0.png"])
def test_a_sample_is_named_as_a_shell_completes_it(pictures, eigenlens, rows, name):
    name = name.format(Path.cwd())
    other = ("--assign", name.replace("0.png", "1.png"), "z", "--select", name.replace("0.png", "2.png"))
    eigenlens(f"analyze set --out out {QUICK} --exclude", name, *other)
    assert {"file": "a/1.png", "class": "z"}.items() <= rows(Path("out/scores.csv"))[0].items()
    assert json.loads(Path("out/summary.json").read_bytes())["settings"]["exclude"] == ["a/0.png"]


@on_windows
def test_long_paths(pictures, eigenlens, rows):
    here = rf"\\?\{Path.cwd()}"
    eigenlens(f"analyze {QUICK}", rf"{here}\set", "--out", rf"{here}\out", "--save", rf"{here}\a.eigenlens")
    assert len(rows(Path("out/scores.csv"))) == 24
    assert all(
        open_source(path, {}).analysis.has_originals for path in ("a.eigenlens", rf"{here}\a.eigenlens")
    )


@on_windows
def test_a_network_share_is_accessed_only_if_the_user_named_it(home):
    from engine.saved.source_paths import list_candidate_paths, trust_share

    source = Path(r"\\server.invalid\lab\set")
    place = SavedPath(relative=None, absolute=source.as_posix())
    assert source not in list_candidate_paths(place, home)
    trust_share(source.with_name("other"))
    assert source in list_candidate_paths(place, home)


@pytest.mark.parametrize("folder", ["home/Quirin/work", "media/Quirin/stick", "scratch/Quirin_2"])
def test_a_file_saved_elsewhere_does_not_name_the_user(pictures, eigenlens, home, folder):
    Path(folder).mkdir(parents=True)
    Path(folder, "mine.csv").write_text("file,class\na/0.png,x\nb/0.png,y\n")
    shutil.move("set", folder)
    eigenlens(f"analyze {folder}/set --labels {folder}/mine.csv --out out --save shared/a.eigenlens {QUICK}")
    with zipfile.ZipFile("shared/a.eigenlens") as archive:
        assert not any(b"Quirin" in archive.read(name) for name in archive.namelist())
    assert not eigenlens(f"analyze shared/a.eigenlens --refit --out again {QUICK}").count("missing")
    assert Path("again/scores.csv").read_bytes() == Path("out/scores.csv").read_bytes()


@pytest.mark.parametrize("module", ["main.py", "engine.py", "engine/__init__.py", "resources.py"])
def test_the_installed_command_does_not_import_the_users_modules(tmp_path, module):
    if not (command := shutil.which("eigenlens", path=sysconfig.get_path("scripts"))):
        pytest.skip("EigenLens is not installed in this environment")
    (tmp_path / module).parent.mkdir(exist_ok=True)
    (tmp_path / module).write_text("raise SystemExit('the user\\'s module ran')")
    line = [command, "analyze", "example:points", "--out", "out", *QUICK.split()]
    done = subprocess.run(line, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and (tmp_path / "out/scores.csv").exists()


@on_windows
def test_without_a_console_an_error_is_shown_in_a_dialog(monkeypatch):
    import ctypes

    from main import main_without_console

    shown = []
    monkeypatch.setattr(ctypes.windll.user32, "MessageBoxW", lambda _, text, *rest: shown.append(text))
    for name, value in (("stdout", None), ("stderr", None), ("argv", ["eigenlens-window", "--bogus"])):
        monkeypatch.setattr(sys, name, value)
    assert main_without_console() == 2 and "--bogus" in shown[0]
