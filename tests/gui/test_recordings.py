"""Time courses, paths, playing, skipping and the further methods, in the window."""

import numpy as np
import tifffile
from PySide6.QtCore import QPoint

from engine.figures import drawing as d
from tests.export.test_images import reconstruct_by_svd


def lines(view):
    return [layer for layer in view.plot.shown.layers if isinstance(layer, d.Line)]


def test_time_courses_follow_the_scores_and_the_selection(start):
    user = start("example:cells")
    user.choose(user.window.toolbar.method, "ICA")
    user.tab("Time Courses")
    view, scores = user.view("Time courses"), user.analysis.scores
    assert view.plot.shown.x.label == "time (s)" and len(view.plot.shown.first(d.Thumbnails).images) == 6
    for line, own in zip(lines(view), scores.T, strict=True):
        np.testing.assert_allclose(line.x, np.arange(300) / 10)
        assert np.corrcoef(line.y, own)[0, 1] > 1 - 1e-9
    user.choose(view.overlay, "cell 3")
    assert np.corrcoef(lines(view)[0].y, user.analysis.columns["cell 3"].numbers)[0, 1] > 1 - 1e-9
    user.click_at(view.plot, 12, -1)
    assert abs(user.selected[0] - 120) <= 1
    user.drag(view.plot, [(4.95, 0), (7, 0), (9.95, 0)])
    assert set(range(51, 99)) <= set(user.selected) <= set(range(49, 101))
    user.choose(view.against, "cell 1")
    dots = view.plot.shown.first(d.Points)
    user.click_at(view.plot, dots.x[299], dots.y[299])
    assert user.selected == [user.analysis.columns["cell 1"].numbers.argmax()]


def test_paths_join_each_class_in_order(start):
    user = start("example:faces", where="expression=neutral")
    view = user.view("Projection")
    user.click(view.paths)
    assert len(lines(view)) == 8 and "each class by light" in view.chart.note.text()
    np.testing.assert_array_equal(lines(view)[1].x, user.analysis.scores[7:14, 0])


def test_play_shows_every_frame_of_the_selection_in_turn(start):
    user, seen = start("example:cells"), []
    user.state.shown.select([4, 5, 9])
    user.settle()
    view = user.view("Reconstruction")
    view.redrawn.connect(lambda _: seen.append(view.name.text()))
    user.click(view.play, wait=False)
    user.until(lambda: "cells#9" in seen and seen[-1] == "cells#4")
    user.click(view.play)
    assert list(dict.fromkeys(seen)) == ["cells#4", "cells#5", "cells#9"] and user.selected == [4, 5, 9]
    assert [tile.caption[0] for tile in view.chart.drawing.tiles][::2] == ["Original", "Difference"]


def test_a_tick_in_the_gallery_skips_a_component(start):
    user = start("example:faces", k=10)
    tiles, before = user.view("Eigenimages").tiles, user.analysis.errors
    user.click(tiles.viewport(), tiles.box(1).topRight().toPoint() + QPoint(-11, 11))
    assert (
        user.analysis.skipped == (0,) and (user.analysis.errors > before).all() and tiles.tiles.tile(1).faint
    )
    tiles.setFocus()
    for key in ("Home", "Right", "Right", "Space", "Left", "Space"):
        user.press(key, tiles)
    assert user.analysis.skipped == (1,)
    user.press("Ctrl+Z")
    assert user.analysis.skipped == (0, 1)


def test_fisherfaces_refit_with_the_classes_and_nmf_with_k(start):
    user = start("example:faces")
    user.choose(user.window.toolbar.method, "Fisher")
    assert user.analysis.k == (7,) and "Held-out" in user.view("Projection").chart.note.text()
    user.give_class(0, 3, "someone else")
    assert user.analysis.k == (8,)
    user.choose(user.window.toolbar.method, "NMF")
    user.enter(user.window.toolbar.k, 9)
    assert user.analysis.model.n_eigenvalues == (9,) and user.window.toolbar.slider.maximum() == 50


def test_the_mouse_goes_from_opening_to_a_denoised_stack_and_a_figure(start, data, tmp_path):
    user = start(data / "calcium/mouse.tif")
    user.click(user.view("Cumulative contribution").to_floor)
    user.tab("Time Courses")
    user.choose(user.view("Time courses").overlay, "runningSpeed")
    user.press("Ctrl+E")
    user.choose(user.dialog.format, "SVG")
    user.click(user.dialog.images["rebuilt"])
    user.enter(user.dialog.folder, tmp_path / "out")
    expected = reconstruct_by_svd(tifffile.imread(data / "calcium/mouse.tif"), user.analysis.k[0])
    rebuilt = tifffile.imread(tmp_path / "out/rebuilt.tif")
    assert rebuilt.dtype == np.int16 and np.abs(rebuilt - expected).max() <= 0.5001
    assert "runningSpeed" in (tmp_path / "out/time_course.svg").read_text("utf-8")
