"""Every change can be undone, and edits outlast a change of the source and a crash."""

import json
import shutil

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.gui.user import write_images

NAMES = [f"{kind}/{number}.png" for kind in ("cat", "dog") for number in range(6)]


@pytest.fixture
def pets(tmp_path):
    return write_images(tmp_path / "pets", NAMES)


def classes(user):
    return dict(zip(user.analysis.files(), user.analysis.classes.texts(), strict=True))


def test_every_change_of_the_analysis_is_undone_and_redone(user):
    def resize():
        user.press("Ctrl+I")
        user.choose(user.dialog.sizing, "Width")
        user.enter(user.dialog.wide, 32)

    def tick(name):
        user.tab("Prepare")
        user.click(getattr(user.view("Preparation and features"), name))
        user.tab("Explore")

    toolbar, states = user.window.toolbar, [user.analysis]
    changes = {
        "Normalise": lambda: tick("normalize"),
        "Align": lambda: tick("align"),
        "k": lambda: user.enter(toolbar.k, 3),
        "Threshold": lambda: user.enter(toolbar.threshold, 90),
        "Method": lambda: user.choose(toolbar.method, "2DPCA"),
        "Distance": lambda: user.choose(user.view("Dendrogram").distance, "Columns"),
        "Linkage": lambda: user.choose(user.view("Dendrogram").linkage, "Single"),
        "Clusters": lambda: user.enter(user.view("Dendrogram").clusters, 5),
        "Exclude 1 image": lambda: user.exclude(4),
        "Import Settings": resize,
    }
    for text, change in changes.items():
        change()
        assert user.window.commands["undo"].text() == f"&Undo {text}"
        states.append(user.analysis)
    toolbar.k.setFocus()
    for keys, expected in (("Ctrl+Z", states[-2::-1]), ("Ctrl+Shift+Z", states[1:])):
        for state in expected:
            user.press(keys)
            assert (user.analysis.settings, user.analysis.k) == (state.settings, state.k)
            assert user.analysis.variance_kept == pytest.approx(state.variance_kept)


def test_a_drag_is_one_undo_step(user):
    slider, before = user.window.toolbar.slider, user.analysis.k
    user.press("Home", slider)
    user.drag_through(slider, [QPoint(x, slider.height() // 2) for x in range(6, 200, 20)])
    assert user.analysis.k[0] > 5
    for k in ((1,), before):
        user.press("Ctrl+Z", user.view("Images").tiles)
        assert user.analysis.k == k


def test_edits_and_their_history_follow_a_renamed_folder(start, pets):
    user = start(pets)
    user.give_class(0, 1, "kitten")
    user.exclude(2)
    user.click_tile(user.view("Images").tiles, 3)
    (pets / "cat").rename(pets / "tiger")
    user.press("F5")
    assert [classes(user).get(f"tiger/{n}.png") for n in range(4)] == ["kitten", "kitten", None, "tiger"]
    assert user.analysis.files(user.selected) == ["tiger/4.png"] and user.window.documents.unsaved
    user.press("Ctrl+Z")
    assert len(user.analysis) == 12 and classes(user)["tiger/0.png"] == "kitten"
    user.press("Ctrl+Z")
    assert set(classes(user).values()) == {"dog", "tiger"} and not user.window.documents.unsaved
    user.press("Ctrl+Shift+Z")
    assert classes(user)["tiger/1.png"] == "kitten"


def test_an_edit_that_cannot_be_placed_is_listed_and_can_be_given_by_name(start, pets):
    user = start(pets)
    user.give_class(0, 1, "kitten")
    user.press("F5")
    assert not user.problem and not user.window.commands["unplaced"].isEnabled()
    (pets / "cat/0.png").unlink()
    write_images(pets, ["cat/1.png"], seed=9)
    user.press("F5")
    assert "2 edits cannot be placed" in user.problem and "kitten" not in classes(user).values()
    user.click(user.window.banner.remedy)
    assert user.dialog.table.cells.cell(1, 0) == "cat/1.png"
    user.answer("Apply by Name")
    assert classes(user)["cat/1.png"] == "kitten"
    user.menu("Edit", "Unplaced")
    user.answer("Forget")
    assert not user.analysis.settings.unplaced and not user.problem
    user.press("Ctrl+Z")
    assert [edit.file for edit in user.analysis.settings.unplaced] == ["cat/0.png"]


def test_a_failed_change_does_not_discard_a_waiting_change(start, pets, gate):
    user = start(pets)
    reached, release = gate("fit")
    user.exclude(2, wait=False)
    user.until(reached.is_set)
    user.press("Ctrl+A", wait=False)
    user.press("Del")
    release.set()
    assert "At least two" in user.problem and user.analysis.settings.exclude == ("cat/2.png",)
    user.press("Ctrl+Z")
    assert len(user.analysis) == 12 and not user.state.history.done


def test_a_cancelled_step_can_be_redone(start, pets, gate):
    user = start(pets)
    reached, release = gate("fit")
    user.exclude(2, wait=False)
    user.until(reached.is_set)
    user.press("Esc")
    release.set()
    assert len(user.analysis) == 12
    user.press("Ctrl+Shift+Z")
    assert len(user.analysis) == 11


@pytest.mark.parametrize("then", ["F5", "a bad source"])
def test_an_edit_that_is_still_being_fitted_is_not_dropped(start, pets, gate, then):
    user = start(pets)
    reached, release = gate("fit")
    user.exclude(2, wait=False)
    user.until(reached.is_set)
    if then == "F5":
        user.press("F5")
    else:
        user.drop(pets / "nowhere", wait=False)
        user.answer("Discard")
        assert "does not exist" in user.problem
    release.set()
    assert user.analysis.settings.exclude == ("cat/2.png",)


def crash(tmp_path):
    (journal,) = (tmp_path / "recovery").glob("*.json")
    shutil.copy(journal, journal.with_name("crashed.json"))


@pytest.mark.parametrize("saved", [False, True])
def test_recovery_follows_the_samples(start, pets, tmp_path, monkeypatch, saved):
    monkeypatch.setattr("gui.shell.recovery.MAX_IN_MEMORY_BYTES", 100)  # This imitates a large set.
    user = start(pets)
    if saved:
        user.save_as(tmp_path / "a.eigenlens")
    user.give_class(0, 1, "kitten")
    user.exclude(2)
    user.exclude(2)
    crash(tmp_path)
    (pets / "cat/2.png").unlink()
    (pets / "cat").rename(pets / "tiger")
    again = start("example:points")
    again.answer("Restore")
    assert [classes(again).get(f"tiger/{n}.png") for n in (0, 1, 3, 4)] == ["kitten", "kitten", None, "tiger"]
    assert "cat/2.png (excluded)" in again.problem and again.window.documents.unsaved
    assert again.title == f"{'a' if saved else 'pets'}* - EigenLens"


def test_recovery_keeps_the_edits_until_the_source_is_located(start, pets, tmp_path):
    start(pets).exclude(2)
    crash(tmp_path)
    pets.rename(tmp_path / "moved")
    again = start("example:points")
    again.answer("Restore")
    assert "offered again" in again.problem and (tmp_path / "recovery/crashed.json").exists()
    again.click(again.window.banner.remedy)
    again.name_file(tmp_path / "moved")
    assert again.analysis.settings.exclude == ("cat/2.png",) and not again.problem


def test_recovery_does_not_overwrite_a_later_save_unasked(start, pets, tmp_path):
    user = start(pets)
    user.save_as(tmp_path / "a.eigenlens")
    user.exclude(2)
    crash(tmp_path)
    user.give_class(0, 1, "kitten")
    user.press("Ctrl+S")
    again = start("example:points")
    again.answer("Restore")
    again.press("Ctrl+S")
    assert "changed by another window" in again.dialog.text()
    again.answer("Cancel")


@pytest.mark.parametrize(
    ("name", "count", "edited"),
    [("hyperstack", 14, "x"), ("masks", 15, "mask"), ("table", 11, "c"), ("labels_file", 23, "z")],
)
def test_recovery_files_of_format_1_are_restored(start, stored, tmp_path, monkeypatch, name, count, edited):
    monkeypatch.chdir(stored)
    (tmp_path / "recovery").mkdir()
    shutil.copy(stored / f"{name}.json", tmp_path / "recovery")
    if name == "masks":
        (stored / "scans/malignant/malignant (1).png").unlink()  # This is the excluded image.
    user = start("example:points")
    user.answer("Restore")
    assert len(user.analysis) == count and user.analysis.classes.counts()[edited] == 1


@pytest.mark.parametrize("name", ["ica", "silhouettes", "dicom", "inverted", "nifti", "table"])
def test_recovery_files_of_format_2_are_restored(start, unpack_release, tmp_path, monkeypatch, name):
    monkeypatch.chdir(home := unpack_release("663a8e0"))
    expected = json.loads((home / "expected.json").read_bytes())[name]
    (tmp_path / "recovery").mkdir()
    shutil.copy(home / f"{name}.json", tmp_path / "recovery")
    user = start("example:points")
    user.answer("Restore")
    assert (user.analysis.files(), user.analysis.classes.texts()) == (expected["files"], expected["classes"])
    assert user.analysis.settings.reader_version == (2 if name in ("inverted", "nifti") else 3)
    if name != "dicom":  # No reader version gives that release's wrong values.
        assert user.analysis.model.spectrum.eigenvalues == pytest.approx(expected["eigenvalues"])


def test_undo_in_a_half_typed_number_takes_back_only_the_typing(user):
    box = user.window.toolbar.k
    user.enter(box, 5)
    box.selectAll()
    QTest.keyClicks(box, "7")
    user.press("Ctrl+Z")
    assert user.analysis.k == (5,) and box.cleanText() != "7"
