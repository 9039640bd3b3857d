"""Subsets, assigned classes, saving, and edits that must never be lost."""

import shutil
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from engine import pipeline
from engine.analysis.quality import outliers
from engine.saved.writing import save
from gui.session import state
from tests.gui.user import SHIFT, write_images

NAMES = [f"{number}.bmp" for number in range(12)]


@pytest.fixture
def flat(tmp_path):
    return write_images(tmp_path / "work" / "flat", NAMES)


def test_subsets_and_exclusion_reread_nothing(user, monkeypatch):
    monkeypatch.setattr(pipeline, "read_source", None)
    user.press("Ctrl+U")
    form = user.dialog
    form.classes.setCurrentRow(0)
    QTest.keyClick(form.classes, Qt.Key.Key_Space)
    user.click(form.limited)
    user.enter(form.limit, 5)
    assert user.window.status.description.text() == "10 of 42 images, 2 classes, 64x64 grey"
    tiles = user.view("Images").tiles
    user.click_tile(tiles, 2)
    user.click_tile(tiles, 6, SHIFT)
    user.menu("Analysis", "Analyse Only")
    assert user.analysis.rows.tolist() == [16, 17, 18, 28, 29] and user.selected == list(range(5))
    user.click_tile(tiles, 0)
    user.press("Del")
    assert user.analysis.rows.tolist() == [17, 18, 28, 29]
    user.press("Ctrl+A")
    user.press("Del")
    assert "At least two are needed" in user.problem and len(user.analysis) == 4
    user.click(user.window.status.whole)
    assert len(user.analysis) == 42 and not user.problem
    for count in (4, 5, 10, 42):
        user.press("Ctrl+Z")
        assert len(user.analysis) == count


def test_assigned_classes_can_be_undone_exported_and_read_again(start, flat):
    originals = {path: path.read_bytes() for path in flat.iterdir()}
    user = start(flat)
    user.give_class(0, 3, "=rock")
    user.give_class(4, 9, "paper")
    assert user.analysis.classes.counts() == {"=rock": 4, "paper": 6}
    user.press("Ctrl+Z")
    assert user.analysis.classes.counts() == {"=rock": 4}
    user.press("Ctrl+Shift+Z")
    assert user.view("Projection").chart.legend.item(1).text() == "paper"
    user.menu("File", "Export Labels")
    user.name_file(flat / "labels.csv")
    user.press("Ctrl+Q")
    assert not user.window.isVisible()
    assert start(flat).analysis.classes.texts() == ["=rock"] * 4 + ["paper"] * 6 + [""] * 2
    assert all(path.read_bytes() == content for path, content in originals.items())


def test_unsaved_edits_are_not_lost_without_a_question(start, flat, tmp_path):
    user = start(flat)
    user.give_class(0, 3, "rock")
    user.menu("Examples", "Hands")
    user.answer("Cancel")
    user.press("Ctrl+Q")
    user.answer("Cancel")
    assert user.window.isVisible() and user.analysis.classes.counts() == {"rock": 4}
    user.drop(tmp_path / "nowhere")
    user.answer("Discard")
    assert user.problem and user.window.documents.unsaved
    user.press("Ctrl+Q")
    user.answer("Save Analysis")
    user.name_file(tmp_path / "kept")
    assert not user.window.isVisible()
    assert start(tmp_path / "kept.eigenlens").analysis.classes.counts() == {"rock": 4}


def test_a_save_that_fails_keeps_the_window_open(start, flat, tmp_path):
    user = start(flat)
    user.press("Ctrl+S")
    (tmp_path / "gone").mkdir()
    user.name_file(tmp_path / "gone/a.eigenlens")
    shutil.rmtree(tmp_path / "gone")
    user.give_class(0, 3, "rock")
    user.press("Ctrl+Q")
    user.answer("Save Analysis")
    assert "cannot be written" in user.problem and user.window.isVisible() and user.window.documents.unsaved


def test_a_saved_analysis_reopens_as_it_was_and_offers_to_locate_its_images(
    start, flat, tmp_path, monkeypatch
):
    user = start(flat)
    user.enter(user.view("Projection").up, 4)
    user.enter(user.window.toolbar.k, 5)
    assert user.title == "flat - EigenLens"
    user.give_class(2, 4, "rock")
    assert user.title == "flat* - EigenLens"
    user.press("Ctrl+S")
    user.name_file(flat.parent / "a.eigenlens")
    assert user.title == "a - EigenLens"
    quality = user.view("Reconstruction").chart.note.text()

    flat.rename(tmp_path / "moved")
    monkeypatch.setattr(pipeline, "fit", None)
    again = start(flat.parent / "a.eigenlens")
    assert not again.analysis.has_originals and all(panel.filled for panel in again.panels())
    assert (again.selected, again.state.shown.view.y, again.analysis.k) == ([2, 3, 4], 3, (5,))
    assert again.view("Reconstruction").chart.note.text() == quality
    again.give_class(0, 1, "paper")
    shutil.copytree(tmp_path / "moved", tmp_path / "changed")
    write_images(tmp_path / "changed", ["5.bmp"], seed=1)
    again.click(again.window.banner.remedy)
    again.name_file(tmp_path / "changed")
    again.menu("File", "Locate Images")
    again.name_file(tmp_path / "moved")
    assert again.analysis.has_originals and not again.problem
    assert again.analysis.classes.counts() == {"paper": 2, "rock": 3} and again.window.documents.unsaved


def test_without_its_images_every_tab_works_or_says_why_not(start, flat, tmp_path):
    analysis = start(flat).analysis
    save(analysis, start(flat).state.shown.view, tmp_path / "a.eigenlens")
    flat.rename(tmp_path / "new")
    user = start(tmp_path / "a.eigenlens")
    for name in user.window.pages.section_names:
        user.tab(name)
        assert all(panel.filled or "fault" not in panel.message.text() for panel in user.panels())
    user.drop(tmp_path / "new")
    assert user.view("New images").tiles.count == 12
    user.press("End", user.window.toolbar.slider)
    user.press("Home", user.window.toolbar.slider)
    assert user.view("New images").tiles.count == 12
    assert user.analysis.k == (1,) and all(panel.filled for panel in user.panels())


def test_edits_are_offered_back_after_a_crash(start, flat, tmp_path):
    user = start(flat)
    user.give_class(0, 3, "rock")
    user.press("Del")
    assert start().dialog is None  # An open window's edits are not offered.
    (journal,) = (tmp_path / "recovery").glob("*.json")
    shutil.copy(journal, journal.with_name("crashed.json"))

    again = start()
    assert "flat" in again.dialog.text()
    again.answer("Restore")
    assert again.analysis.labels.classes.counts() == {"rock": 4} and len(again.analysis) == 8
    assert again.window.documents.unsaved and not journal.with_name("crashed.json").exists()
    again.press("Ctrl+Q")
    again.answer("Discard")
    assert list((tmp_path / "recovery").glob("*.json")) == [journal]


def test_changed_images_are_named_and_can_be_read_again(start, flat, tmp_path):
    user = start(flat)
    user.give_class(0, 3, "rock")
    user.press("Ctrl+S")
    user.name_file(tmp_path / "a.eigenlens")
    write_images(flat, ["5.bmp"], seed=1)
    again = start(tmp_path / "a.eigenlens")
    assert "5.bmp" in again.problem and not again.analysis.has_originals
    again.press("F5")
    assert again.analysis.has_originals and again.analysis.classes.counts() == {"rock": 4}
    assert again.analysis.model.spectrum.total != user.analysis.model.spectrum.total


def test_the_first_recovery_format_is_restored(start, tmp_path):
    (tmp_path / "recovery").mkdir()
    (tmp_path / "recovery/old.json").write_text(
        """{"format": 1, "source": "example:hands", "settings": {"size": "auto", "color": "auto",
        "fit": "crop",
        "background": "white", "labels": "auto", "class_edits": [["rock/01.png", "fist"]], "classes": [],
        "limit": null, "only": [], "exclude": ["paper/01.png"], "normalize": false, "align": false,
        "region": {"shape": "rect", "x": 2, "y": 2, "width": 50, "height": 60}, "method": "pca",
        "threshold": 0.8, "k": [4], "linkage": "ward", "distance": "euclidean", "clusters": null}}"""
    )
    user = start()
    user.answer("Restore")
    assert user.analysis.classes.counts() == {"fist": 1, "paper": 13, "rock": 13, "scissors": 14}
    assert (user.analysis.k, user.analysis.inputs.active_size) == ((4,), 3000)


def test_a_class_is_split_inside_its_own_subset_and_no_colour_changes(start):
    user = start("example:hands", classes=("rock",))
    color = user.view("Images").tiles.tiles.tile(13).color
    user.give_class(0, 3, "fist")
    assert user.analysis.classes.counts() == {"rock": 10, "fist": 4}
    assert user.view("Images").tiles.tiles.tile(13).color == color
    user.give_class(4, 13, "stone")
    user.click(user.window.status.whole)
    assert user.analysis.classes.counts() == {"paper": 14, "scissors": 14, "fist": 4, "stone": 10}


@pytest.fixture
def naming(user, monkeypatch, gate):
    """Exclude sample 3 as in a very large set, where a worker must first look up its file name."""
    monkeypatch.setattr(state, "MAX_SAMPLES_NAMED_ON_GUI_THREAD", 10)
    reached, release = gate("exclude_samples", state)
    user.exclude(3, wait=False)
    user.until(reached.is_set)
    assert not user.state.settings.exclude
    return release


def test_edits_apply_when_a_worker_looks_up_the_file_names(user, naming):
    name = user.analysis.file(3)
    naming.set()
    user.settle()
    assert user.analysis.settings.exclude == (name,)
    user.give_class(0, 1, "x")
    assert user.analysis.classes.counts()["x"] == 2


@pytest.mark.parametrize("then", ["undo", "another edit", "save", "quit"])
def test_a_pending_edit_is_finished_before_the_next_step(user, naming, tmp_path, then):
    name = user.analysis.file(3)
    threading.Timer(0.2, naming.set).start()
    if then == "undo":
        user.press("Ctrl+Z")
        assert len(user.analysis) == 42
        user.press("Ctrl+Shift+Z")
    elif then == "another edit":
        user.state.apply(k=3)
        user.settle()
        assert user.state.history.done[0].text == "Exclude 1 image"
    elif then == "save":
        assert user.state.snapshot().settings.exclude == (name,)
    else:
        user.press("Ctrl+Q")
        user.answer("Cancel")
    naming.set()
    user.settle()
    assert user.analysis.settings.exclude == (name,)


def test_long_jobs_on_a_large_sets_old_fit_wait_for_the_new_one(start, monkeypatch, gate):
    monkeypatch.setattr(state, "LARGE_SET_SAMPLES", 100)
    user, sizes, find = start(), [], outliers.find_outliers
    monkeypatch.setattr(outliers, "find_outliers", lambda *given: sizes.append(len(given[0])) or find(*given))
    reached, release = gate("analyse")
    user.exclude(3, wait=False)
    user.until(reached.is_set)
    user.window.pages.show_page("Findings")
    user.until(lambda: any(one.title == "Outliers" and one.message.text() for one in user.panels()))
    release.set()
    user.settle()
    assert sizes == [499] and user.view("Outliers").tiles.count == 499
