"""Checks for every view option. A new option fails them until EXAMPLES has a value for it."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import engine
from engine import notebook
from engine.analysis.option_values import apply_options
from engine.analysis.options import VIEW_OPTIONS, View
from engine.analysis.selection import Selection
from engine.commands.arguments import get_view_options, parse
from engine.errors import InputError
from engine.saved.container import DamagedFileError
from engine.saved.opening import open_source
from engine.saved.view import SAVED_KEYS, read_view, write_view
from engine.saved.writing import save

# Each option has a value other than its default, and the command-line arguments that give that value.
EXAMPLES = {
    "x": (2, ""),
    "y": (0, ""),
    "component": (2, "--component 3"),
    "color_by": ("extra:site", "--color-by site"),
    "selection": (Selection.of([7, 1], 7), "--select b/1.png --select a/1.png"),
    "thumbnails": (True, "--thumbnails"),
    "ellipses": (True, "--ellipses"),
    "against": ("age", "--against age"),
    "overlay": ("age", "--overlay age"),
    "paths": (True, "--paths"),
    "equal": (False, "--no-equal-scales"),
    "projections": (False, "--no-projections"),
    "scree_log": (True, "--log-scree"),
    "duplicate_threshold": (0.6, "--duplicate-threshold 0.6"),
    "map": (True, ""),
    "tree_range": ((1.0, 5.5), ""),
    "scree_range": ((1.0, 4.0), ""),
    "grid_class": ("b", ""),
    "grid_where": ("site=x", ""),
    "grid_sort": ("extra:age", ""),
    "color_map": ("gray", ""),
    "columns": ((3, 2), ""),
    "within": ("site", "--within site"),
    "train_per_class": (2, "--train-per-class 2"),
    "leave_one_out": (True, "--leave-one-out"),
    "hold_out": ("site", "--hold-out site"),
    "false_alarms": (0.2, "--false-alarms 0.2"),
}
COMMANDS = {
    "figures": "analyze set",
    "tests": "analyze set",
    "evaluate": "evaluate set",
    "project": "project a.eigenlens new",
}
RELEASED_KEYS = """
scatter_axes scatter_x_range scatter_y_range scatter_thumbnails color_by tree_range grid_class grid_sort
color_map component scree_log scree_range table_columns selected current grid_where ellipses within map
against overlay paths equal
"""
TOY_DECLARATION = '    dot_size: int = option(4, COUNT, "of the dots")\n'
TOY_PROGRAM = """
from engine import analyze, notebook
from engine.errors import InputError
from engine.saved.container import DamagedFileError
from engine.saved.opening import open_source
from main import main

assert main("analyze set --out out --figures none --dot-size 9 --save new.eigenlens".split()) == 0
print("saved", open_source("new.eigenlens", {}).view.dot_size)
print("older file", open_source("older.eigenlens", {}).view.dot_size)
notebook.make_figure = lambda name, analysis, view: print("notebook", view.dot_size) or exit()
try:
    analyze("set").figure("scatter", dot_size=0)
except InputError as error:
    print(error)
analyze("set").figure("scatter", dot_size=7)
"""


@pytest.fixture
def result(tmp_path, write_set):
    folder = write_set(tmp_path / "set")
    rows = [f"{kind}/{n}.png,{'xy'[n % 2]},{1.5 * n}\n" for kind in "abc" for n in range(6)]
    (folder / "sheet.csv").write_text("file,site,age\n" + "".join(rows))
    return engine.analyze(folder, k=4)


def view_with(*names):
    return View(**{name: EXAMPLES[name][0] for name in names})


@pytest.mark.parametrize("name", VIEW_OPTIONS)
def test_the_command_line_sets_this_option_and_no_other(name, result):
    declared, words = VIEW_OPTIONS[name], EXAMPLES[name][1]
    assert view_with(name) != View()
    assert bool(words) == bool(declared.help)
    given = get_view_options(parse(f"{COMMANDS[declared.section]} --out out {words}".split()))
    assert apply_options(View(), given, result.analysis) == (view_with(name) if words else View())


@pytest.mark.parametrize("name", [name for name in VIEW_OPTIONS if name != "selection"])
def test_an_option_is_a_notebook_keyword_and_refuses_nonsense(name, result, monkeypatch):
    class DrawnError(Exception):
        pass

    def describe(_name, _analysis, view):
        raise DrawnError(view)

    monkeypatch.setattr(notebook, "make_figure", describe)
    with pytest.raises(DrawnError) as drawn:
        result.figure("scatter", **{name: EXAMPLES[name][0]})
    assert drawn.value.args[0] == view_with(name)
    with pytest.raises(InputError, match=f"The option {name} cannot be used"):
        result.figure("scatter", **{name: -1.5})


def test_the_saved_options_survive_saving_and_the_others_return_to_their_defaults(result, tmp_path):
    zoom = ((-1.0, 1.0), (-2.0, 2.0))
    save(result.analysis, replace(view_with(*VIEW_OPTIONS), scatter_range=zoom), tmp_path / "a.eigenlens")
    expected = replace(view_with("x", "y", "selection", *SAVED_KEYS), scatter_range=zoom)
    assert open_source(str(tmp_path / "a.eigenlens"), {}).view == expected


def test_the_released_keys_are_still_written():
    assert write_view(View()).keys() >= set(RELEASED_KEYS.split())


@pytest.mark.parametrize("name", SAVED_KEYS)
def test_a_missing_key_gives_the_default_and_a_wrong_value_is_refused(name, result):
    stored, model = json.loads(json.dumps(write_view(view_with(name)))), result.analysis.model
    del stored[SAVED_KEYS[name]]
    assert read_view(stored, 18, model) == View()
    with pytest.raises(DamagedFileError, match=SAVED_KEYS[name]):
        read_view(stored | {SAVED_KEYS[name]: -1.5}, 18, model)


def test_saved_choices_without_a_meaning_are_dropped(result):
    unusable = {"grid_sort": "new", "color_map": "new", "component": 99, "tree_range": [5, 1], "new": 1}
    assert read_view(write_view(View()) | unusable, 18, result.analysis.model) == View(grid_sort="name")


def test_a_new_option_needs_only_its_declaration(result, tmp_path):
    """Declare an option in a copy of the engine, and use it in a command, a saved file and a notebook."""
    root = Path(engine.__file__).parent.parent
    for package in ("engine", "resources"):
        shutil.copytree(root / package, tmp_path / package)
    shutil.copy(root / "main.py", tmp_path)
    options = tmp_path / "engine/analysis/options.py"
    source = options.read_text("utf-8")
    options.write_text(source.replace("    ellipses:", TOY_DECLARATION + "    ellipses:"), "utf-8")
    result.save(tmp_path / "older.eigenlens")

    ran = subprocess.run([sys.executable, "-c", TOY_PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines()[-4:] == [
        "saved 9",
        "older file 4",
        "The option dot_size cannot be used: 0 is not a whole number of at least 1.",
        "notebook 7",
    ]
