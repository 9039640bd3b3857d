"""The pages, the recipe line, the tour, and the export dialog."""

import numpy as np
from PySide6.QtCore import Qt, QUrl
from PySide6.QtWidgets import QApplication

from engine.analysis.recognition import cross_validation
from engine.figures.palette import CLASS_COLORS, CLUSTER_COLORS
from gui.dialogs.manual import Manual
from gui.theme import lighten_for_theme
from gui.views.header import Header
from tests.gui.user import captions, count_color, pixels, write_images


def test_keys_reach_and_maximise_the_sections_of_every_page(start):
    user = start("example:hands", (1366, 730))
    pages, seen = user.window.pages, []
    assert [pages.tabText(at) for at in range(pages.count())] == [
        "Data",
        "Explore",
        "Components",
        "Groups",
        "Review",
        "Predict",
    ]
    for _ in pages.section_names:
        user.press("Ctrl+Tab")
        seen.append(pages.current_section)
        before = user.panels()
        user.press("Ctrl+M")
        assert len(user.panels()) == 1 and user.panels()[0].width() > 1300
        user.press("Ctrl+M")
        assert user.panels() == before
    assert sorted(seen) == sorted(pages.section_names) and user.window.size().toTuple() == (1366, 730)


def test_a_step_of_the_recipe_opens_its_controls_or_is_removed_and_undone(start):
    user = start("example:hands", normalize=True, method="2dpca", k=3, limit=5)
    recipe = user.window.recipe
    whole = "15 of 42 images > first 5 of each > normalised > 2DPCA, k = 3"
    assert recipe.text == whole
    user.click(recipe.chips[2].name)
    assert user.view("Preparation and features").normalize.isChecked()
    user.click(recipe.chips[2].remove)
    user.click(recipe.chips[1].remove)
    assert recipe.text == "42 images > 2DPCA, k = 3" and not user.analysis.settings.normalize
    user.press("Ctrl+Z")
    user.press("Ctrl+Z")
    assert recipe.text == whole


def test_the_first_grid_has_every_class_and_one_colouring_holds_everywhere(start):
    user = start()
    grid, tree = user.view("Images").tiles, user.view("Dendrogram").plot
    assert len({user.analysis.classes.text_at(one) for one in grid.order[:5]}) == 5
    assert all(count_color(pixels(grid), code) > 100 for code in CLASS_COLORS[:5])
    user.choose(user.view("Projection").color_by, "By cluster")
    for part in (grid, tree, user.view("Projection").plot):
        assert count_color(pixels(part), CLUSTER_COLORS[0]) > 50
        assert not any(count_color(pixels(part), code) for code in CLASS_COLORS[:5])


def test_the_scatter_has_equal_scales_at_any_size_and_shows_every_point(start):
    user = start("example:points")
    view = user.view("Projection")
    for _ in range(3):
        frame = view.plot.frame()
        assert abs((frame.x(1) - frame.x(0)) / (frame.y(0) - frame.y(1)) - 1) < 0.02
        assert len(frame.visible_indices(view.plot.shown.layers[0])) == 100
        user.press("Ctrl+2")
        user.press("Ctrl+M")
    user.click(view.equal)
    frame = view.plot.frame()
    assert frame.y(0) - frame.y(1) > 1.5 * (frame.x(1) - frame.x(0))


def test_a_point_of_the_pairs_is_picked(user):
    user.tab("Pairs")
    user.click_at(user.view("Components against each other").grid.canvases[5], *user.analysis.scores[9, 2:4])
    assert user.selected == [9]


def test_play_builds_an_image_up_from_the_mean(start):
    user = start("example:hands", k=2)
    user.tab("Build-up")
    view = user.view("Term by term")
    assert captions(view.chart)[1].startswith("k = 0")
    user.click(view.play)
    user.until(lambda: not view.play.isChecked())
    user.settle()
    assert captions(view.chart)[1] == f"k = 2\nRMSE {user.analysis.errors[0]:.4f}"


def test_moving_k_reads_recognition_off_its_curve(start, gate):
    user = start("example:clothes", limit=20)
    user.tab("Recognition")
    view = user.view("Accuracy against k")
    assert ("The whole set has k" in view.chance.text()) == (view.result.k != user.analysis.k)
    curve = view.result.curves[0]
    reached, release = gate("make_split", cross_validation)
    user.window.toolbar.k.setValue(3)
    user.until(lambda: reached.is_set() and "by the curve" in view.headline.text())
    assert view.filled and f"about {curve.accuracies[2]:.0%} at k = 3" in view.headline.text()
    release.set()
    user.settle()
    assert view.headline.text() == f"PCA: {curve.accuracies[2]:.1%} of 100 right at k = 3"
    assert "whole set" not in view.chance.text() and len(view.result.curves) == 3


def test_the_dark_theme_shows_every_marker_and_has_no_bright_areas(start, tmp_path):
    user = start(write_images(tmp_path / "set", [f"{kind}/{at}.png" for kind in range(8) for at in range(3)]))
    user.menu("View", "Dark")
    wine = lighten_for_theme(np.array([0x88, 0x22, 0x55], np.uint8))
    assert (
        wine.mean() > 130 and count_color(pixels(user.view("Projection").plot), "#" + bytes(wine).hex()) > 30
    )
    user.tab("Recognition")
    assert np.median(pixels(user.view("Confusion matrix").plot)) < 70
    user.menu("View", "Light")


def test_the_dialog_previews_remembers_and_takes_the_format_from_the_name(user, tmp_path):
    export = user.view("Reconstruction").parent().findChild(Header).export
    user.click(export)
    form = user.dialog
    assert form.ks.text() == "1, 3, k, all"
    user.choose(form.preset, "Journal")
    before = form.preview.image.copy()
    assert abs(before.width() / before.height() - 3.4 / 2.6) < 0.01 and "7 points" in form.measures.text()
    user.click(form.switches["notes"])
    assert form.preview.image != before
    user.answer("Export")
    user.name_file(tmp_path / "x.pdf")
    assert b"/MediaBox [ 0 0 244.8 187.2 ]" in (tmp_path / "x.pdf").read_bytes()
    user.click(export)
    assert user.dialog.preset.value == "column" and not user.dialog.switches["notes"].isChecked()
    user.enter(user.dialog.ks, "one", Qt.Key.Key_Tab)
    assert "list of up to 12" in user.dialog.problem.text()
    user.answer("Cancel")


def test_the_tour_skips_the_views_that_a_table_lacks(start):
    user = start("example:points")
    user.click(user.window.pages.overview.tour)
    tour, stops = user.window.tour, 0
    while tour.isVisible():
        assert user.window.rect().contains(tour.geometry()) and "Play" not in tour.text.text()
        user.press("Return", tour.next)
        stops += 1
    assert stops == 8 and not user.window.pages.overview.tour.isVisible()


def test_the_manual_is_searched_and_its_links_are_followed(user):
    user.press("F1")
    manual = user.window.findChild(Manual)
    user.enter(manual.search, "Westfall")
    assert manual.title == "Tests against chance" and manual.text.textCursor().selectedText() == "Westfall"
    user.enter(manual.search, "", Qt.Key.Key_Backspace)
    manual.text.anchorClicked.emit(QUrl("methods.md#large-trees"))
    assert manual.text.textCursor().block().text() == "Large trees"
    user.click(manual.back)
    assert manual.title == "Tests against chance"


def test_larger_text_and_full_screen(start):
    user, usual = start("example:hands", (1366, 730)), QApplication.font().pointSizeF()
    note = user.view("Dendrogram").chart.note
    before = note.fontMetrics().height()
    for _ in range(3):
        user.menu("View", "Larger")
    assert note.fontMetrics().height() > 1.5 * before and user.window.size().toTuple() == (1366, 730)
    for _ in range(3):
        user.press("Ctrl+-")
    assert QApplication.font().pointSizeF() == usual
    user.press("F11")
    assert user.window.isFullScreen()


def test_the_keys_reach_the_scatter_and_the_recipe(start):
    user = start("example:hands", normalize=True)
    user.press("Ctrl+2")
    user.press("+")
    assert user.state.shown.view.scatter_range
    user.window.recipe.chips[0].name.setFocus()
    for key in ("Tab", "Tab", "Space"):
        user.press(key)
    assert not user.analysis.settings.normalize
