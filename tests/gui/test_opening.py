"""Every way to open a source, bad input, and actions during an opening."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from engine.saved import opening
from gui import system_check
from gui.dialogs.notices import NoticesDialog
from tests.gui.user import pixels, write_images

NAMES = [f"{kind}/{number}.png" for kind in ("cat", "dog") for number in range(4)]


@pytest.fixture
def pets(tmp_path):
    return write_images(tmp_path / "pets", NAMES)


def test_sources_open_from_the_dialog_the_examples_and_the_recent_list(user, pets):
    user.press("Ctrl+O")
    user.name_file(pets)
    assert user.title == "pets - EigenLens"
    assert user.window.status.rule.text() == "Classes from the folder names"
    user.menu("Examples", "Points")
    assert not user.analysis.has_images
    user.menu("File", "Open Recent", str(pets))
    assert user.analysis.classes.counts() == {"cat": 4, "dog": 4}


def test_a_dropped_array_and_a_chosen_table_both_open(user, tmp_path):
    np.save(tmp_path / "stack.npy", np.random.default_rng(0).integers(0, 256, (6, 5, 4, 3), np.uint8))
    user.drop(tmp_path / "stack.npy")
    assert user.analysis.description == "6 images, no classes, 4x5 colour"
    assert user.view("Projection").color_by.currentText() == "By cluster"
    (tmp_path / "flowers.csv").write_text("length;width;species\n1,5;2;a\n2;3,5;a\n4;1;b\n5;0,5;b\n")
    user.press("Ctrl+Shift+O")
    user.name_file(tmp_path / "flowers.csv")
    assert user.analysis.description == "4 rows, 2 classes, 2 columns"
    assert all(panel.filled for panel in user.panels())


@pytest.mark.parametrize(
    ("kind", "words"),
    [("missing", "not"), ("empty", "no images"), ("one", "one image"), ("same", "identical")],
)
def test_bad_input_gets_a_message_and_the_analysis_stays(user, tmp_path, kind, words):
    folder, before = tmp_path / "bad", user.analysis
    if kind != "missing":
        folder.mkdir()
    for number in range({"one": 1, "same": 3}.get(kind, 0)):
        write_images(folder, [f"{number}.png"])
    user.drop(folder)
    assert words in user.problem
    assert user.analysis is before
    assert user.title == "hands - EigenLens"
    user.press("Esc")
    assert not user.problem


def test_a_bad_first_source_leaves_a_window_that_says_what_to_do(start, tmp_path, pets):
    user = start(tmp_path / "nowhere")
    assert "nowhere" in user.problem
    assert "Open a folder" in user.view("Images").message.text()
    user.drop(pets)
    assert not user.problem and all(panel.filled for panel in user.panels())


@pytest.mark.parametrize("method", ["pca", "2dpca", "2d2pca"])
def test_two_images_fill_every_tab(start, tmp_path, method):
    user = start(write_images(tmp_path / "two", ["a.png", "b.png"]), method=method)
    assert all(panel.filled for panel in user.panels())
    for name in user.window.pages.section_names:
        user.tab(name)
        pixels(user.window)
        assert all(panel.filled or panel.message.text() for panel in user.panels())


def test_skipped_files_are_one_click_from_the_notice(user, pets):
    (pets / "cat/broken.png").write_bytes((pets / "cat/0.png").read_bytes()[:60])
    write_images(pets, ["dog/large.png"], (24, 20))
    user.drop(pets)
    assert user.window.status.notice.text() == "1 skipped, 1 resized"
    user.click(user.window.status.notice)
    table = user.window.findChild(NoticesDialog).table.cells
    assert table.cell(0, 0) == "cat/broken.png" and table.cell(0, 1)


def test_import_settings_show_what_was_found_and_change_it(start, pets, tmp_path):
    (tmp_path / "mine.csv").write_text(
        "file,class,site\n" + "".join(f"{n},{n[4]},{'xy'[i % 2]}\n" for i, n in enumerate(NAMES))
    )
    user = start(pets)
    user.press("Ctrl+I")
    form = user.dialog
    assert [form.facts[name].text() for name in ("Sizes", "Depth", "Classes")] == [
        "10x12 (8)",
        "8-bit (8)",
        "cat (4), dog (4)",
    ]
    user.choose(form.sizing, "Width")
    user.enter(form.wide, 5, Qt.Key.Key_Tab)
    user.choose(form.color, "Colour")
    user.choose(form.fit, "Scale and pad")
    user.choose(form.background, "Black")
    user.choose(form.rule, "A labels file")
    user.name_file(tmp_path / "mine.csv")
    user.answer("Apply")
    assert user.analysis.description == "8 images, 4 classes, 5x12 colour"
    assert not user.analysis.dataset.pixels[:, 0].any()
    user.choose(user.view("Projection").color_by, "By site")
    assert user.view("Projection").chart.legend.item(1).text() == "y"


def test_names_are_not_read_as_html(start, tmp_path):
    folder = tmp_path / "a&b[*]"
    user = start(
        write_images(folder, [f"{name}/{n}.png" for name in ("<img src=x>", "$x$", "グー") for n in range(2)])
    )
    legend, tiles = user.view("Projection").chart.legend, user.view("Images").tiles
    assert {legend.item(index).text() for index in range(3)} == {"<img src=x>", "$x$", "グー"}
    assert any("&lt;img src=x&gt;" in legend.item(index).toolTip() for index in range(3))
    user.click_tile(tiles, user.analysis.files().index("<img src=x>/0.png"))
    assert "&lt;img" in user.view("Reconstruction").name.toolTip()
    assert user.window.windowHandle().title() == "a&b[*] - EigenLens"


def test_a_stale_result_never_shows(user, pets, tmp_path, gate):
    reached, release = gate("fit")
    user.drop(write_images(tmp_path / "slow", NAMES[:3]), wait=False)
    user.until(reached.is_set)
    user.drop(pets)
    release.set()
    user.until(lambda: not user.state.worker.started)
    user.settle()
    assert user.title == "pets - EigenLens" and len(user.analysis) == 8


def test_cancel_responds_while_a_stage_is_blocked(user, pets, gate):
    (reached, release), before, status = gate("fit"), user.analysis, user.window.status
    user.drop(pets, wait=False)
    user.until(lambda: reached.is_set() and status.cancel.isVisible())
    assert status.stage.text()
    user.click(status.cancel)
    assert user.analysis is before and not status.cancel.isVisible()
    user.enter(user.window.toolbar.k, 4)
    assert user.analysis.k == (4,)
    release.set()


def test_the_other_views_do_not_wait_for_the_tree(start, gate):
    reached, release = gate("build_tree")
    user = start("example:hands", wait=False)
    user.until(lambda: reached.is_set() and sum(panel.filled for panel in user.panels()) == 5)
    user.press("Esc")
    release.set()
    user.click(user.view("Dendrogram").remedy)
    assert user.view("Dendrogram").filled


def test_the_grid_fills_while_loading_goes_on(start, pets, monkeypatch):
    release, read = threading.Event(), opening.read_source

    def slowly(settings, progress, preview):
        preview(dataset := read(settings, progress))
        assert release.wait(60)
        return dataset

    monkeypatch.setattr(opening, "read_source", slowly)
    user = start(pets, wait=False)
    user.until(lambda: user.view("Images").filled)
    assert user.view("Images").tiles.count == 8 and user.analysis is None
    assert pixels(user.view("Images").tiles)[10:50, 10:50].std() > 30
    release.set()


def test_closing_in_mid_run_waits_for_the_worker(start, gate):
    reached, release = gate("fit")
    user = start("example:hands", wait=False)
    user.until(reached.is_set)
    threading.Timer(0.05, release.set).start()
    user.window.close()
    assert not any(thread.name.startswith("worker") for thread in threading.enumerate())
    QApplication.processEvents()
    assert user.analysis is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display or Qt's libraries")
def test_without_a_display_the_message_says_what_to_do():
    kept = {
        name: value
        for name, value in os.environ.items()
        if "DISPLAY" not in name and name != "QT_QPA_PLATFORM"
    }
    main = Path(__file__).parents[2] / "main.py"
    done = subprocess.run([sys.executable, main], env=kept, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "no display" in done.stderr and "eigenlens analyze" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display or Qt's libraries")
def test_a_missing_library_is_named_with_its_package(monkeypatch):
    monkeypatch.setitem(system_check.REQUIRED_LIBRARIES, "libabsent.so.1", "libabsent1")
    assert system_check.find_problem().endswith("sudo apt install libabsent1")
