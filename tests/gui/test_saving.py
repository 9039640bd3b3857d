"""A save holds the state of the moment when it was requested, and an export is never partial."""

import json
import threading

import pytest
from PySide6.QtTest import QTest

from engine.export import bundle
from engine.saved import writing
from engine.saved.opening import open_source
from tests.gui.user import write_images


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.eigenlens"


@pytest.fixture
def user(start, file):
    user = start(write_images(file.parent / "flat", [f"{number}.bmp" for number in range(12)]))
    user.save_as(file)
    return user


def held(path):
    return open_source(str(path), {}).analysis


def finish(user, release):
    release.set()
    user.settle()
    user.until(lambda: not user.state.worker.started)


def test_a_save_never_holds_a_source_that_was_opened_later(user, file, gate):
    user.tab("Prepare")
    reached, release = gate("fit")
    user.click(user.view("Preparation and features").align, wait=False)
    user.until(reached.is_set)
    user.press("Ctrl+S", wait=False)
    user.menu("Examples", "Points", wait=False)
    user.press("Ctrl+S", wait=False)
    finish(user, release)
    assert (held(file).dataset.name, held(file).settings.align) == ("flat", True)
    assert not user.analysis.has_images
    user.press("Ctrl+S")
    assert user.dialog.windowTitle() == "Save Analysis"
    user.dialog.reject()


def test_a_save_holds_what_came_before_it_and_nothing_after(user, file, gate):
    reached, release = gate("fit")
    user.exclude(3, wait=False)
    user.until(reached.is_set)
    user.press("Ctrl+S", wait=False)
    user.press("Up", user.window.toolbar.threshold, wait=False)
    finish(user, release)
    assert (held(file).settings.exclude, held(file).settings.threshold) == (("3.bmp",), 0.8)
    assert user.analysis.settings.threshold == 0.81 and user.window.documents.unsaved


def test_an_edit_made_during_a_save_is_still_unsaved(user, file, gate):
    reached, release = gate("save", writing)
    user.click_tile(user.view("Images").tiles, 3)
    user.press("Ctrl+S", wait=False)
    user.until(reached.is_set)
    user.press("Del", wait=False)
    user.press("Ctrl+Q", wait=False)
    finish(user, release)
    assert len(held(file)) == 12 and "Keep your edits?" in user.dialog.text()
    user.answer("Save Analysis")
    assert len(held(file)) == 11 and not user.window.isVisible()


def test_a_state_that_cannot_be_analysed_is_not_saved_as_another(user, file, gate):
    before, (reached, release) = file.read_bytes(), gate("choose_rows")
    user.press("Ctrl+A")
    user.press("Del", wait=False)
    user.until(reached.is_set)
    user.press("Ctrl+S", wait=False)
    user.until(lambda: "was not saved" in user.problem)
    finish(user, release)
    assert file.read_bytes() == before


@pytest.mark.parametrize("answer", ["Cancel", "Replace", "Save As"])
def test_a_window_asks_before_it_overwrites_another_windows_save(user, start, file, answer):
    other = start(file)
    other.give_class(0, 1, "theirs")
    other.press("Ctrl+S")
    other.press("Ctrl+S")
    assert other.dialog is None
    user.give_class(2, 4, "ours")
    user.press("Ctrl+S")
    assert "changed by another window" in user.dialog.text()
    user.answer(answer)
    if answer == "Save As":
        user.name_file(file.with_stem("b"))
        assert held(file.with_stem("b")).classes.counts() == {"ours": 3}
    assert held(file).classes.counts() == ({"ours": 3} if answer == "Replace" else {"theirs": 2})
    assert user.window.documents.unsaved == (answer == "Cancel")


def export(user, folder):
    user.press("Ctrl+E", wait=False)
    for box in list(user.dialog.figures.values())[1:]:
        user.click(box, wait=False)
    user.dialog.folder.selectAll()
    QTest.keyClicks(user.dialog.folder, str(folder))
    user.answer("Export", wait=False)


@pytest.mark.parametrize("answer", ["Cancel", "Wait", "Stop"])
def test_quitting_during_an_export_asks(user, tmp_path, gate, answer):
    reached, release = gate("render", bundle)
    export(user, tmp_path / "out")
    user.until(reached.is_set)
    user.press("Ctrl+Q", wait=False)
    assert "export has not finished" in user.dialog.text()
    threading.Timer(0.2, release.set).start()
    user.answer(answer)
    assert user.window.isVisible() == (answer == "Cancel")
    assert (tmp_path / "out").exists() == (tmp_path / "out/images.png").exists() == (answer != "Stop")


def test_an_export_holds_the_edit_that_was_made_just_before(user, tmp_path, gate):
    reached, release = gate("fit")
    user.exclude(3, wait=False)
    user.until(reached.is_set)
    export(user, tmp_path / "out")
    finish(user, release)
    assert json.loads((tmp_path / "out/summary.json").read_bytes())["n_samples"] == 11
    export(user, tmp_path / "out")
    user.settle()
    assert "replaced or removed: distances.csv, images.png" in user.dialog.text()
    user.answer("Cancel")


def test_a_saved_analysis_asks_about_changed_settings_too(user):
    user.enter(user.window.toolbar.k, 2)
    user.press("Ctrl+Q")
    assert "Keep your edits?" in user.dialog.text()
    user.answer("Cancel")
    user.press("Ctrl+Z")
    user.press("Ctrl+Q")
    assert not user.window.isVisible()


def test_the_quit_question_closes_when_the_export_ends(user, tmp_path, gate):
    reached, release = gate("render", bundle)
    export(user, tmp_path / "out")
    user.until(reached.is_set)
    user.press("Ctrl+Q", wait=False)
    release.set()
    user.until(lambda: not user.window.isVisible())
    assert user.dialog is None and (tmp_path / "out/images.png").exists()


def test_a_cancelled_save_says_so_and_leaves_the_file(user, file, gate):
    before, (reached, release) = file.read_bytes(), gate("save", writing)
    user.exclude(3)
    user.press("Ctrl+S", wait=False)
    user.until(reached.is_set)
    user.press("Esc", wait=False)
    finish(user, release)
    assert "Nothing was saved" in user.window.status.news.text()
    assert file.read_bytes() == before and user.title.endswith("* - EigenLens")
    assert "was not saved" in user.problem
    user.press("Ctrl+S")
    assert not user.problem and len(held(file)) == 11
