"""The Data page, and columns in the other views, by real clicks and keys."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.gui.user import count_color, pixels


@pytest.fixture
def folder(tmp_path, write_set):
    root = write_set(tmp_path / "set")
    lines = [
        f"{kind}/{n}.png,{'xy'[n % 2]},{50 - n * 2.5},{'test' if n > 3 else 'train'}"
        for kind in "abc"
        for n in range(6)
    ]
    (root / "fish.csv").write_text("\n".join(["name,site,length,part", *lines]))
    for name in ("a/0_mask.png", "a/1_mask.png"):
        Image.new("L", (10, 12), 9).save(root / name)
    return root


def click_row(user, table, text):
    cells = table.cells
    index = next(cells.index(at, 0) for at in range(cells.rowCount()) if cells.cell(at, 0) == text)
    table.scrollTo(index)
    user.click(table.viewport(), table.visualRect(index).center())


def give_role(user, title, role):
    view = user.view("Columns")
    click_row(user, view.table, title)
    user.click(view.buttons[role])
    assert not user.problem


def roles(user):
    cells = user.view("Columns").table.cells
    return {cells.cell(at, 0): cells.cell(at, 2) for at in range(cells.rowCount())}


def test_roles_are_shown_chosen_and_undone(start, folder):
    user = start(folder)
    user.tab("Data")
    assert [roles(user)[title] for title in ("folder", "split", "site")] == ["class", "split", "column"]
    give_role(user, "site", "class")
    give_role(user, "length", "ignored")
    give_role(user, "split", "column")
    assert user.analysis.classes.counts() == {"x": 9, "y": 9} and user.analysis.split is None
    assert "length" not in user.view("Samples").table.cells.columns and roles(user)["length"] == "ignored"
    for _ in range(3):
        user.press("Ctrl+Z")
    assert roles(user)["folder"] == "class" and user.analysis.split and "length" in user.analysis.columns


def test_what_was_left_out_is_taken_back_with_a_click(start, folder):
    user = start(folder)
    user.exclude(5)
    user.tab("Data")
    view = user.view("Left out")
    assert [view.table.cells.cell(at, 1) for at in range(2)] == ["excluded", "a mask of a/0.png"]
    click_row(user, view.table, "a/1_mask.png")
    user.click(view.back)
    assert "a/1_mask.png" in user.analysis.files() and len(user.analysis) == 18
    user.click(view.all_back)
    assert len(user.analysis) == 20 and view.message.text() == "Nothing was left out."


def test_search_finds_and_selects(start, folder):
    user = start(folder)
    user.press("Ctrl+F")
    QTest.keyClicks(user.window.focusWidget(), "B/")
    user.settle()
    assert user.view("Images").tiles.tiles.samples.tolist() == list(range(6, 12))
    user.tab("Data")
    view = user.view("Samples")
    assert view.search.text() == "B/" and view.table.cells.rowCount() == 6
    click_row(user, view.table, "b/2.png")
    assert user.selected == [8]


def test_a_numeric_column_colours_sorts_and_filters_the_samples(start, folder):
    user = start(folder)
    scatter, grid = user.view("Projection"), user.view("Images")
    user.choose(scatter.color_by, "By length")
    assert (scatter.chart.key.bar.low, scatter.chart.key.bar.high) == (37.5, 50)
    yellow = grid.tiles.tiles.tile(0).color
    for widget in (scatter.plot, grid.tiles, user.view("Dendrogram").plot, scatter.chart.key):
        assert count_color(pixels(widget), yellow) > 5
    user.choose(grid.sort, "By length")
    user.choose(grid.filter, "site: y")
    assert grid.tiles.tiles.samples.tolist() == [5, 11, 17, 3, 9, 15, 1, 7, 13]


def test_a_subset_is_chosen_by_column_values(start, folder):
    user = start(folder)
    user.press("Ctrl+U")
    form = user.dialog.conditions
    user.choose(form.column, "site")
    form.values.setFocus()
    QTest.keyClick(form.values, Qt.Key.Key_Home)
    QTest.keyClick(form.values, Qt.Key.Key_Space)
    user.choose(form.column, "length")
    user.enter(form.low, "forty")
    assert "neither a number" in user.dialog.problem.text()
    user.enter(form.low, "40")
    assert user.state.settings.where == ("site=y", "length=40..") and len(user.analysis) == 6
    user.press("Ctrl+0")
    assert len(user.analysis) == 18


def test_the_axes_and_channels_of_a_stack_can_be_chosen(start, tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (8, 5, 2, 12, 10), np.uint8)
    values[:, :, 1] //= 16
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata={"axes": "TZCYX"})
    user = start(tmp_path / "a.tif")
    user.tab("Data")
    view = user.view("What was read")
    assert "run along T, with 10 channels each" in view.notes.text()
    user.enter(view.slices[1], "Z 3")
    assert np.array_equal(user.analysis.dataset.pixels, values[:, 3].transpose(0, 2, 3, 1))
    user.choose(view.along, "Z")
    user.enter(view.slices[0], "T 0")
    user.tab("Explore")
    grid, model = user.view("Images"), user.analysis.model
    assert len(user.analysis) == 5 and grid.note.text() == "Channel 1 is green, channel 2 is magenta."
    user.choose(grid.channel, "channel 2")
    assert np.array_equal(grid.tiles.tiles.tile(2).pixels()[..., 0], values[0, 2, 1] * 17)
    assert user.analysis.model is model and user.view("Eigenimages").result.aspect == 1.2


def test_an_array_is_chosen_from_a_list(start, tmp_path):
    random = np.random.default_rng(0)
    np.savez(tmp_path / "a.npz", raw=random.random((6, 8, 8)), smooth=random.random((7, 8, 8)))
    user = start(tmp_path / "a.npz")
    QTest.keyClick(user.dialog.focusWidget(), Qt.Key.Key_Down)
    user.answer("Open")
    assert len(user.analysis) == 7
    user.tab("Data")
    user.choose(user.view("What was read").array, "raw")
    assert len(user.analysis) == 6


def test_one_click_applies_the_hint_for_a_table(start, tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 4)) * (1, 1, 1, 500)
    lines = [f"r{n}," + ",".join(map(str, row)) for n, row in enumerate(values)]
    (tmp_path / "t.csv").write_text("\n".join(["name,a,b,c,d", *lines]))
    user = start(tmp_path / "t.csv")
    user.click(user.view("Eigenimages").hint.cure)
    assert user.analysis.settings.scale and not user.problem


def test_a_tables_columns_leave_and_join_the_features(start, tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 3))
    lines = [f"{n % 2}," + ",".join(map(str, row)) for n, row in enumerate(values)]
    (tmp_path / "t.csv").write_text("\n".join(["dose,a,b,c", *lines]))
    user = start(tmp_path / "t.csv")
    user.exclude(3)
    user.tab("Data")
    give_role(user, "dose", "class")
    give_role(user, "b", "column")
    assert user.analysis.dataset.feature_names == ("a", "c") and user.analysis.classes.counts() == {
        "0": 6,
        "1": 5,
    }
    give_role(user, "dose", "analysed")
    give_role(user, "b", "analysed")
    assert user.analysis.dataset.feature_names == ("dose", "a", "b", "c") and user.state.settings.exclude == (
        "t.csv#3",
    )


def test_a_source_that_needs_an_option_offers_it(start, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,,3\n,2,4\n5,6,\n")
    user = start(tmp_path / "t.csv")
    user.click(user.window.banner.remedy)
    assert len(user.analysis) == 3
