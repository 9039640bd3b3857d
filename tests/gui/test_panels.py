"""The six main panels: what they draw, and how they are linked."""

import gc
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, QRect
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTextBrowser
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA

from engine import pipeline
from engine.figures import drawing as d
from engine.figures.palette import CLASS_COLORS, CLUSTER_COLORS, MARKER
from gui.canvas.layer_painters import place_thumbnails
from tests.gui.user import ALT, CTRL, SHIFT, captions, count_color, labels, pixels, write_images

SIX = ["Images", "Projection", "Reconstruction", "Cumulative contribution", "Dendrogram", "Eigenimages"]


def reference(user, k=None):
    x = user.analysis.dataset.pixels.reshape(len(user.analysis), -1) / 255
    return x, PCA(k, svd_solver="full").fit(x)


@pytest.mark.parametrize("size", [(1440, 900), (1280, 680)])
def test_a_first_start_shows_the_clothes_in_six_filled_panels(start, size):
    user = start(size=size)
    assert user.title == "clothes - EigenLens"
    assert user.window.size().toTuple() == size
    assert user.window.status.description.text() == "500 images, 5 classes, 28x28 grey"
    assert [panel.title for panel in user.panels() if panel.filled] == SIX
    for panel in user.panels():
        assert user.window.rect().contains(QRect(panel.mapTo(user.window, QPoint()), panel.size()))
        assert panel.width() > 220 and panel.height() > 200
    scatter, tree = pixels(user.view("Projection").plot), pixels(user.view("Dendrogram").plot)
    assert all(count_color(scatter, code) > 300 for code in CLASS_COLORS[:5])
    assert all(count_color(tree, code) > 30 for code in CLASS_COLORS[:5])
    assert not any(count_color(tree, code) for code in CLUSTER_COLORS)
    assert count_color(pixels(user.view("Cumulative contribution").plot), MARKER) > 100
    assert count_color(pixels(user.view("Eigenimages").tiles), "#8073ac") > 100


def test_the_orl_faces_open_with_the_reference_values(start, data):
    user = start(data / "orl")
    assert labels(user.view("Cumulative contribution")) == ["44 components reach 80%", "35 above noise"]
    legend = user.view("Projection").chart.legend
    assert [legend.item(index).text() for index in range(legend.count())] == [f"s{n}" for n in range(1, 41)]
    assert legend.viewport().rect().contains(legend.visualItemRect(legend.item(39)))
    user.click(legend.viewport(), legend.visualItemRect(legend.item(39)).center())
    assert user.selected == list(range(390, 400))


def test_a_click_in_the_grid_draws_that_reconstruction(user):
    user.click_tile(user.view("Images").tiles, 5)
    view, k = user.view("Reconstruction"), user.analysis.k[0]
    x, pca = reference(user, k)
    rebuilt = pca.inverse_transform(pca.transform(x))[5]
    rmse = np.sqrt(np.mean((x[5] - rebuilt) ** 2))
    assert view.name.text().startswith(user.analysis.file(5))
    assert view.chart.note.text() == f"RMSE {rmse:.4f}, PSNR {-20 * np.log10(rmse):.1f} dB"
    assert captions(view.strip) == ["k = 1", "k = 3", f"k = {k}", "all 41"]
    row, drawn = view.chart.image_rows, pixels(view.chart.image_rows)
    for place, expected in zip(row.tile_rectangles(), (x[5], rebuilt), strict=False):
        centres = (np.arange(64) + 0.5) / 64 * place.width()
        shown = drawn[np.ix_((place.top() + centres).astype(int), (place.left() + centres).astype(int))]
        assert np.corrcoef(shown[..., 0].ravel(), expected)[0, 1] > 0.98


def test_keys_and_modifiers_in_the_grid(user):
    tiles = user.view("Images").tiles
    user.click_tile(tiles, 1)
    user.click_tile(tiles, 3, SHIFT)
    user.click_tile(tiles, 2, CTRL)
    assert user.selected == [1, 3]
    user.press("Down")
    user.press("Right")
    assert user.selected == [3 + tiles.columns]
    user.press("End")
    assert user.view("Reconstruction").name.text().startswith(user.analysis.file(41))
    assert tiles.viewport().rect().contains(tiles.box(41).center().toPoint())


def test_the_grid_filters_sorts_and_zooms(user):
    grid, (x, pca) = user.view("Images"), reference(user, user.analysis.k[0])
    user.choose(grid.sort, "By PC2")
    assert grid.tiles.order.tolist() == np.argsort(pca.transform(x)[:, 1]).tolist()
    user.choose(grid.filter, "rock")
    user.choose(grid.sort, "By error")
    errors = np.square(x - pca.inverse_transform(pca.transform(x))).sum(axis=1)
    assert grid.tiles.order.tolist() == (14 + np.argsort(-errors[14:28])).tolist()
    columns = grid.tiles.columns
    user.wheel(grid.tiles.viewport(), -1, CTRL)
    assert grid.tiles.columns > columns


def test_scatter_hover_click_lasso_and_zoom(user):
    view, (x, pca) = user.view("Projection"), reference(user)
    plot, scores = view.plot, pca.transform(x)
    assert plot.axes["bottom"].labelText == f"PC1 ({pca.explained_variance_ratio_[0]:.1%})"
    sample = int(scores[:, 0].argmax())
    user.hover(plot, *scores[sample, :2])
    assert view.picking.card.isVisible() and view.picking.card.lines[0] == user.analysis.file(sample)
    user.click_at(plot, *scores[sample, :2])
    assert user.selected == [sample] == [user.view("Images").tiles.order[user.view("Images").tiles.current]]
    user.press("Left", plot)
    assert scores[user.selected[0], 0] < scores[sample, 0]

    (left, _), (bottom, top) = np.array(plot.box.viewRange()) * 0.985
    ordered = np.sort(scores[:, 0])
    right = ordered[10 + np.diff(ordered[10:30]).argmax() :][:2].mean()
    outline = [(left, top), (right, top), (right, bottom), (left, bottom)]
    user.drag(plot, outline)
    assert user.selected == np.flatnonzero(scores[:, 0] < right).tolist()
    user.click_at(plot, *scores[user.selected[0], :2], ALT)
    assert len(user.selected) == np.sum(scores[:, 0] < right) - 1

    user.wheel(plot.viewport(), 2)
    assert user.state.shown.view.scatter_range[0][0] > left
    user.press("Home", plot)
    assert plot.box.viewRange()[0][0] < left


def test_scatter_axes_colouring_and_thumbnails(user):
    view = user.view("Projection")
    user.enter(view.up, 5)
    assert view.plot.axes["left"].labelText.startswith("PC5")
    user.choose(view.color_by, "By cluster")
    assert (
        count_color(pixels(view.plot), CLUSTER_COLORS[0])
        > 100
        > count_color(pixels(view.plot), CLASS_COLORS[0])
    )
    user.click(view.thumbnails)
    pixels(view.plot)
    places = [place for _, place in place_thumbnails(view.plot.shown, view.plot.frame())]
    assert len(places) > 10
    assert not any(a.intersects(b) for index, a in enumerate(places) for b in places[:index])

    def inside():
        origin = view.plot.mapFromScene(view.plot.box.mapToScene(places[-1].center()))
        return pixels(view.plot)[origin.y() - 8 : origin.y() + 8, origin.x() - 8 : origin.x() + 8]

    picture = inside()
    user.press("Ctrl+A")
    assert len(user.selected) == 42 and np.abs(inside() - picture).max() < 8


def test_thumbnails_show_every_class_where_the_classes_overlap(start, tmp_path):
    user = start(write_images(tmp_path / "noise", [f"{'abc'[n // 100]}/{n}.png" for n in range(300)]))
    view = user.view("Projection")
    user.click(view.thumbnails)
    shown = np.array([sample for sample, _ in place_thumbnails(view.plot.shown, view.plot.frame())])
    assert np.bincount(shown // 100, minlength=3).min() >= len(shown) / 6 > 2


def test_dragging_the_threshold_and_k_updates_every_view_without_a_refit(user, monkeypatch):
    monkeypatch.setattr(pipeline, "fit", None)
    ccr, toolbar, (x, pca) = user.view("Cumulative contribution"), user.window.toolbar, reference(user)
    user.drag(ccr.plot, [(35, 0.8), (35, 0.7), (35, 0.6)])
    k = int(np.searchsorted(np.cumsum(pca.explained_variance_ratio_), 0.6)) + 1
    assert labels(ccr)[0] == f"{k} components reach 60%"
    assert (toolbar.k.value(), toolbar.threshold.value()) == (k, 60)
    user.drag(ccr.plot, [(k, 0.2), (15, 0.2), (25, 0.2)])
    assert captions(user.view("Reconstruction").chart)[1] == "k = 25"
    np.testing.assert_allclose(
        user.analysis.clustering.tree.linkage, hierarchy.linkage(pca.transform(x)[:, :25], "ward")
    )
    assert [user.view("Eigenimages").tiles.tiles.tile(index).faint for index in (25, 26)] == [False, True]
    user.press("End", toolbar.slider)
    assert user.view("Reconstruction").chart.note.text() == "RMSE 0, PSNR ∞"
    user.enter(toolbar.threshold, 90)
    assert user.analysis.k == (reference(user, 0.9)[1].n_components_,)


def test_the_dendrogram_cuts_selects_and_shows_thumbnails(user):
    view, (x, pca) = user.view("Dendrogram"), reference(user, user.analysis.k[0])
    user.choose(view.linkage, "Complete")
    linkage, tree = hierarchy.linkage(pca.transform(x), "complete"), user.analysis.clustering.tree
    assert "Complete linkage, Euclidean distance" in view.chart.note.text()
    low = linkage[-9:-7, 2].mean()
    user.drag(view.plot, [(0.3, user.analysis.clustering.height), (0.3, low * 0.7), (0.3, low)])
    assert abs(view.clusters.value() - 9) <= 1
    assert user.analysis.clustering.count == view.clusters.value()

    root = hierarchy.to_tree(linkage)
    user.click_at(view.plot, tree.x[root.right.id], (root.dist + root.right.dist) / 2)
    assert user.selected == sorted(root.right.pre_order())
    user.click_at(view.plot, 7.5, -0.02 * root.dist)
    user.press("Right", view.plot)
    assert user.selected == [hierarchy.leaves_list(linkage)[8]]

    floor = view.plot.widget_point(0, 0).y()
    user.wheel(view.plot.viewport(), 5)
    assert view.plot.widget_point(0, 0).y() < floor - 12
    under = pixels(view.plot)[view.plot.widget_point(0, 0).y() + 18 :, 70:-20]
    assert (under.max(axis=2) < 200).mean() > 0.2


def test_an_eigenimage_enlarges_and_goes_on_an_axis(user):
    gallery = user.view("Eigenimages")
    user.click_tile(gallery.tiles, 4)
    picture, (_, pca) = gallery.enlarged.chart.drawing.tiles[0].pixels().astype(int), reference(user)
    assert gallery.enlarged.windowTitle().startswith(f"PC4: {pca.explained_variance_ratio_[3]:.1%}")
    assert np.corrcoef((picture[..., 2] - picture[..., 0]).ravel(), pca.components_[3])[0, 1] > 0.6
    user.click(gallery.enlarged.to_y)
    assert user.view("Projection").plot.axes["left"].labelText.startswith("PC4")
    user.choose(gallery.color_map, "Grey")
    assert np.ptp(gallery.tiles.tiles.tile(1).pixels(), axis=2).max() == 0


def test_a_panel_maximises_and_the_layout_is_remembered_and_reset(start):
    user = start("example:hands")
    user.press("Ctrl+2")
    user.press("Ctrl+M")
    assert [panel.title for panel in user.panels()] == ["Projection"]
    user.press("Ctrl+M")
    docks, grid = user.window.pages.docks, user.view("Images")
    width, handle = grid.width(), QPoint(grid.width() + 2, 300)
    user.drag_through(docks, [handle, handle + QPoint(40, 0), handle + QPoint(120, 0)])
    assert grid.width() > width + 100
    sizes = [panel.size().toTuple() for panel in map(user.view, SIX)]
    user.press("Ctrl+M")
    user.press("Ctrl+Q")
    again = start("example:hands")
    np.testing.assert_allclose([panel.size().toTuple() for panel in map(again.view, SIX)], sizes, atol=3)
    again.menu("View", "Reset Layout")
    assert again.view("Images").width() == pytest.approx(width, abs=8)


def test_the_dark_theme_reaches_the_plots(user):
    user.menu("View", "Dark Theme")
    assert all(np.median(pixels(user.view(title))) < 80 for title in SIX[1::2][:2])
    user.menu("View", "Light Theme")
    assert np.median(pixels(user.view("Dendrogram"))) > 240


def test_help_explains_the_terms_and_about_gives_credit(user):
    for entry, words in (("Manual", "Cumulative contribution ratio"), ("About", "Fashion-MNIST")):
        user.menu("Help", entry)
        assert any(words in text.toPlainText() for text in user.window.findChildren(QTextBrowser))


@pytest.mark.parametrize("title", ["Dendrogram", "Projection"])
def test_hovering_just_as_a_smaller_set_arrives(user, title):
    def hover():
        if len(user.analysis) < 42 and not hovered:
            hovered.append(True)
            QTest.mouseMove(view.plot.viewport(), point)

    view, hovered = user.view(title), []
    place = (41.5, -0.01) if title == "Dendrogram" else user.analysis.coordinates.points[41, :2]
    point = view.plot.widget_point(*place)
    user.state.changed.connect(hover)
    user.press("Ctrl+U")
    user.click(user.dialog.limited)
    user.enter(user.dialog.limit, 1)
    assert hovered and len(user.analysis) == 3


def test_a_very_large_set_is_drawn_and_sorted_completely(start, monkeypatch):
    monkeypatch.setattr("gui.canvas.markers.MAX_POINTS_AS_SYMBOLS", 20)
    user = start()
    plot, tiles = user.view("Projection").plot, user.view("Images").tiles

    def inked():
        return (pixels(plot) != pixels(plot)[0, 0]).any(axis=2)

    at_once = inked()
    monkeypatch.setattr("gui.canvas.markers.MAX_POINTS_PER_PASS", 100)
    monkeypatch.setattr("gui.views.data.grid.SORTED_AT_ONCE", 100)
    for axis in ("3", "2"):
        user.enter(user.view("Projection").up, axis)
    user.until(lambda: np.array_equal(inked(), at_once))
    user.choose(user.view("Images").sort, "By error")
    assert tiles.order.tolist() == np.argsort(-user.analysis.errors, kind="stable").tolist()
    user.exclude(499)
    assert tiles.order.tolist() == np.argsort(-user.analysis.errors, kind="stable").tolist()


def test_deferred_painting_reaches_the_screen(start, monkeypatch):
    user = start()

    def complete():
        screen = user.window.screen().grabWindow(user.window.winId()).toImage()
        return screen == user.window.grab().toImage().convertToFormat(screen.format())

    view = user.view("Projection")
    user.click(view.thumbnails)
    at_once = pixels(view.plot)
    monkeypatch.setattr("gui.canvas.layer_painters.MAX_POINTS_PER_PASS", 100)
    for _ in range(2):
        user.click(view.thumbnails)
    user.until(lambda: np.array_equal(pixels(view.plot), at_once))
    for place in ("Pairs", "Clusters", "Explore"):
        user.tab(place)
        user.until(complete)


def test_hidden_views_release_the_earlier_fit_of_a_large_set(start, monkeypatch):
    monkeypatch.setattr("gui.views.panel.LARGE_SET_SAMPLES", 100)
    user = start()
    for place in ("One Component", "Pairs", "Clusters", "Findings"):
        user.tab(place)
    earlier = weakref.ref(user.analysis.model.scores)
    user.click_tile(user.view("Outliers").tiles, 0)
    user.click(user.view("Outliers").action)
    gc.collect()
    assert len(user.analysis) == 499 and earlier() is None
    user.tab("One Component")
    assert user.view("Extremes").lowest.order[0] == user.analysis.scores[:, 0].argmin()
    user.tab("Explore")
    assert user.view("Images").tiles.count == len(user.view("Projection").plot.shown.first(d.Points).x) == 499


def test_a_large_refit_frees_the_columns_that_are_not_shown(user, monkeypatch, gate):
    monkeypatch.setattr("gui.views.panel.LARGE_SET_SAMPLES", 10)
    monkeypatch.setattr("gui.session.state.LARGE_SET_SAMPLES", 10)
    for place in ("Pairs", "Explore"):
        user.tab(place)
    coordinates = user.analysis.coordinates
    columns = [weakref.ref(coordinates.column(axis)) for axis in range(4)]
    release = gate("analyse")[1]
    user.state.exclude([3])
    assert [column() is None for column in columns] == [False, False, True, True]
    assert coordinates.column(0) is columns[0]()
    release.set()


def test_a_comparison_is_released_before_a_large_refit(user, monkeypatch, gate):
    for module in ("gui.views.panel", "gui.session.state"):
        monkeypatch.setattr(f"{module}.LARGE_SET_SAMPLES", 10)
    user.tab("Trees")
    comparison = weakref.ref(user.view("Each method's tree").result)
    user.tab("Explore")
    reached, release = gate("fit")
    user.exclude(3, wait=False)
    user.until(reached.is_set)
    assert comparison() is None
    release.set()
    user.tab("Trees")
    assert len(user.view("Each method's tree").result.analysis) == 41


def test_a_new_step_in_the_recipe_resizes_no_view(user):
    resized = []

    class Watcher(QObject):
        def eventFilter(self, watched, event):
            resized.extend([watched.height()] * (event.type() == QEvent.Type.Resize))
            return False

    user.window.pages.installEventFilter(Watcher(user.window))
    user.exclude(3)
    assert "1 excluded" in user.window.recipe.text and not resized


def test_arrow_keys_go_to_the_nearest_point_ahead_however_far(start):
    user = start()
    plot = user.view("Projection").plot
    points, frame = plot.shown.first(d.Points), plot.frame()
    across, down = frame.x(points.x), frame.y(points.y)
    for _ in range(40):
        current = user.state.shown.view.selection.current
        ahead, aside = across - across[current], down - down[current]
        gaps = np.where((ahead > 0) & (np.abs(aside) <= ahead), np.hypot(ahead, aside), np.inf)
        user.press("Right", plot)
        assert user.state.shown.view.selection.current == (gaps.argmin() if gaps.min() < np.inf else current)


def test_the_ccr_axis_label_is_shortened_in_a_small_panel(start):
    user = start("example:hands", (1280, 680))
    view = user.view("Cumulative contribution")
    axis = view.chart.canvas.axes["left"]
    assert axis.labelText == "CCR"
    assert axis.mapRectFromItem(axis.label, axis.label.boundingRect()).center().y() == pytest.approx(
        axis.height() / 2, abs=2
    )
    user.press("Ctrl+4")
    user.press("Ctrl+M")
    assert axis.labelText == "Cumulative contribution ratio"
    user.press("Ctrl+M")
    assert user.window.pages.active_panel() is view


def test_explore_keeps_its_proportions_through_a_resize_on_another_page(start):
    user = start("example:hands")
    ccr, scatter = user.view("Cumulative contribution"), user.view("Projection")
    share = ccr.height() / scatter.height()
    user.tab("Components")
    user.window.resize(1280, 720)
    user.settle()
    user.tab("Explore")
    assert ccr.height() / scatter.height() == pytest.approx(share, rel=0.1)


def test_the_grid_keeps_its_first_image_in_the_top_row_at_any_width(start):
    user = start()
    tiles = user.view("Images").tiles
    user.wheel(tiles.viewport(), -30)
    first, columns = tiles.index_at(QPoint(1, 1)), tiles.columns
    user.press("Ctrl+1")
    for wide in (True, False):
        user.press("Ctrl+M")
        assert first > 20 and (tiles.columns > columns) == wide and tiles.box(first).top() == 0
    user.press("Ctrl+F")
    QTest.keyClicks(user.window.focusWidget(), "1")
    user.settle()
    assert tiles.count == 100 and tiles.box(0).top() == 0
