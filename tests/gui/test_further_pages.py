"""The views on the pages other than Explore."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from engine.analysis.plotting.column_plots import PALE_BAR_COLOR
from engine.core.setting_types import Region
from engine.export.spreadsheet import encode_csv
from engine.figures import drawing as d
from engine.figures.options import FigureOptions
from engine.figures.palette import CLASS_COLORS, MARKER, METHOD_COLORS
from engine.figures.rendering import render
from engine.pipeline import analyse
from engine.settings import Settings
from tests import toys
from tests.gui.user import SHIFT, captions, count_color, labels, pixels


@pytest.fixture(scope="module")
def hands():
    analysis = analyse(Settings("example:hands"))
    x = analysis.dataset.pixels.reshape(42, -1) / 255
    pca = PCA(analysis.k[0], svd_solver="full").fit(x)
    return x, pca, pca.transform(x)


def write_set(folder, source, change=lambda pixels, files: None):
    dataset = analyse(Settings(source)).dataset
    pictures, files = list(dataset.pixels), list(dataset.files)
    change(pictures, files)
    for picture, file in zip(pictures, files, strict=True):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / file)
    return folder


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("example:hands", {"normalize": True, "align": True, "region": Region("ellipse", 4, 4, 56, 56)}),
        ("example:hands", {"method": "2dpca", "distance": "columns", "color": "rgb"}),
        ("example:hands", {"method": "2d2pca", "labels": "none"}),
        ("example:points", {}),
        ("example:hands", {"method": "means"}),
        ("example:hands", {"features": "profile"}),
    ],
    ids=["prepared", "2dpca-colour", "2d2pca-unlabelled", "table", "added-method", "added-features"],
)
def test_every_view_draws_and_has_a_figure_or_says_why_not(start, source, settings, monkeypatch):
    toys.install(monkeypatch)
    user, drawn = start(source, (1280, 680), **settings), 0
    user.state.project(source)
    for name in user.window.pages.section_names:
        user.tab(name)
        assert user.window.size().toTuple() == (1280, 680)
        for panel in user.panels():
            if not panel.filled:
                assert panel.message.text().endswith(".") and "fault" not in panel.message.text()
                continue
            assert len(np.unique(pixels(panel))) > 20, panel.title
            figure, drawn = panel.figure(user.analysis), drawn + 1
            assert figure.describe or figure.table
            if figure.describe:
                assert next(render([figure.describe(None)], FigureOptions("png", 30))).startswith(b"\x89PNG")
            assert figure.table is None or b"," in b"".join(encode_csv(figure.table()))
    assert drawn >= 22


def test_the_method_selector_changes_every_panel(user):
    toolbar = user.window.toolbar
    user.choose(toolbar.method, "2DPCA")
    assert "Principal coordinates" in user.view("Projection").chart.note.text()
    assert labels(user.view("Cumulative contribution"))[0].endswith("axes reach 80%")
    gallery = user.view("Eigenimages")
    before = gallery.tiles.tiles.tile(1).pixels()
    user.click_tile(user.view("Images").tiles, 20)
    assert user.analysis.file(20) in gallery.note.text()
    assert not np.array_equal(before, gallery.tiles.tiles.tile(1).pixels())
    tree = user.view("Dendrogram")
    user.choose(tree.distance, "Columns")
    assert [tree.linkage.itemText(index) for index in range(4)] == ["Average", "Complete", "Single", "None"]
    assert "Average linkage, sum of column distances" in tree.chart.note.text()
    user.choose(toolbar.method, "(2D)")
    user.enter(toolbar.k, 5)
    user.enter(toolbar.rows, 3)
    assert captions(user.view("Reconstruction").chart)[1] == "k = 3×5"
    user.choose(toolbar.method, "PCA")
    assert "Euclidean" in tree.chart.note.text()


def test_an_added_method_and_kind_of_feature_are_offered_and_undone(start, monkeypatch):
    toys.install(monkeypatch)
    user = start("example:hands")
    user.choose(user.window.toolbar.method, "Class means")
    user.tab("Prepare")
    user.choose(user.view("Preparation and features").features, "Row means")
    assert user.analysis.model.axes.shape == (2, 64) and user.analysis.images.shape == (64, 64)
    pages = user.window.pages
    assert not {"Compare", "Build-up"} & set(pages.section_names)
    user.press("Ctrl+Z")
    assert user.analysis.model.axes.shape == (2, 64 * 64) and not user.problem
    user.tab("Compare")
    user.press("Ctrl+Shift+Z")
    assert pages.current_section == "Clusters"


def test_the_scree_plot_and_its_table(user, hands):
    user.tab("Scree")
    view = user.view("Scree plot")
    assert float(view.table.cells.cell(1, 0)) == pytest.approx(hands[1].explained_variance_[1], rel=1e-5)
    user.click(view.log)
    point = view.plot.widget_point(3, hands[1].explained_variance_[2])
    assert count_color(
        pixels(view.plot)[point.y() - 3 : point.y() + 4, point.x() - 3 : point.x() + 4], "#1c1f24"
    )
    user.click(view.table.viewport(), view.table.visualRect(view.table.cells.index(11, 0)).center())
    assert user.analysis.k == (12,)
    user.wheel(view.plot.viewport(), 3)
    assert np.ptp(user.state.shown.view.scree_range) < 30


def test_a_component_its_histogram_and_the_best_pair(user, hands):
    scores = PCA(41, svd_solver="full").fit_transform(hands[0])
    between = scores.reshape(3, 14, 41).mean(axis=1).var(axis=0) / scores.var(axis=0)
    user.tab("Components")
    view, histogram = user.view("Component"), user.view("Histogram of scores")
    shares, ends = user.view("Shares"), user.view("Extremes")
    user.click(shares.table.viewport(), shares.table.visualRect(shares.table.cells.index(1, 0)).center())
    assert (
        captions(view.chart)[:2] == ["PC2", "−3σ"]
        and view.chart.image_rows.tile_rectangles()[0].width() > 150
    )
    assert f"{between[1]:.1%} of it between classes" in view.name.text()
    assert (ends.lowest.order[0], ends.highest.order[0]) == (scores[:, 1].argmin(), scores[:, 1].argmax())
    assert all(count_color(pixels(histogram.plot), code) > 100 for code in CLASS_COLORS[:3])
    edges = histogram.plot.shown.first(d.Steps).edges
    user.click_at(histogram.plot, edges[:2].mean(), 1)
    assert user.selected == np.flatnonzero(scores[:, 1] < edges[1]).tolist()
    user.click(shares.best)
    assert user.view("Projection").plot.axes["left"].labelText.startswith(f"PC{np.argsort(-between)[1] + 1} ")


def test_the_probe_and_the_sliders_make_images_from_scores(user, hands):
    _, pca, scores = hands
    user.tab("Morph")
    user.drag(user.view("Probe").plot, [(0, 0), (1, 1), scores[20, :2]])
    plane, point = user.view("At the probe").result, user.state.shown.view.probe
    assert plane.nearest(point) == 20
    np.testing.assert_allclose(
        plane.image_at(user.analysis, point).ravel(),
        pca.mean_ + scores[20, :2] @ pca.components_[:2],
        atol=0.01,
    )
    editor = user.view("Edit the scores")
    user.press("Home", editor.sliders[0])
    edited = np.r_[-4 * scores[:, 0].std(ddof=1), scores[0, 1:]]
    expected = user.analysis.contrast.to_rgb(pca.inverse_transform(edited[None]).reshape(64, 64))
    np.testing.assert_allclose(editor.chart.drawing.tiles[2].pixels(), expected, atol=1)
    user.click(editor.reset)
    assert np.array_equal(*(tile.pixels() for tile in editor.chart.drawing.tiles[1:3]))


def test_a_distance_cell_shows_its_pair_and_neighbours(user, hands):
    distances, order = cdist(hands[2], hands[2]), np.argsort(user.analysis.clustering.tree.sample_positions)
    user.tab("Distances")
    view = user.view("Pairwise distances")
    user.click_at(view.plot, 30.5, 4.5)
    assert user.selected == sorted(order[[4, 30]])
    assert user.view("The pair").chart.note.text().endswith(f"{distances[order[4], order[30]]:.5g}")
    assert view.table.cells.cell(4, 30) == f"{distances[order[4], order[30]]:.5g}"
    assert (
        user.view("Nearest neighbours").tiles.order.tolist() == np.argsort(distances[order[4]])[:18].tolist()
    )


def test_a_cluster_mean_selects_its_members(user, hands):
    user.tab("Clusters")
    view = user.view("Cluster means")
    user.click_tile(view.tiles, 1)
    assert user.selected == np.flatnonzero(user.analysis.clustering.clusters.codes == 1).tolist()
    mean = user.analysis.contrast.to_rgb(hands[0][user.selected].mean(axis=0).reshape(64, 64))
    np.testing.assert_allclose(view.tiles.tiles.tile(1).pixels(), mean, atol=1)
    assert all(count_color(pixels(user.view("Make-up").plot), code) > 500 for code in CLASS_COLORS[:3])


def test_a_region_is_drawn_on_the_mean(user, hands):
    user.tab("Prepare")
    view = user.view("Region")
    user.drag(view.plot, [(10, 8), (20, 20), (50, 40)])
    assert user.analysis.settings.region == Region("rect", 10, 8, 40, 32)
    inside = hands[0].reshape(42, 64, 64)[:, 8:40, 10:50].reshape(42, -1)
    assert user.analysis.model.spectrum.eigenvalues[0] == pytest.approx(
        PCA().fit(inside).explained_variance_[0]
    )
    user.choose(view.outline, "Ellipse")
    assert user.analysis.inputs.active_size == pytest.approx(np.pi * 20 * 16, rel=0.02)
    user.click(view.clear)
    assert user.analysis.inputs.mask is None


def test_a_brightness_component_gets_a_hint_whose_button_normalises(start, tmp_path):
    def dim(pictures, files):
        gains = np.random.default_rng(0).uniform(0.3, 1, 42)
        pictures[:] = [
            ((255 - picture) * gain).astype(np.uint8) for picture, gain in zip(pictures, gains, strict=True)
        ]

    user = start(write_set(tmp_path / "dim", "example:hands", dim))
    hint = user.view("Eigenimages").hint
    assert hint.text.text().startswith("PC1 mostly follows brightness")
    user.click(hint.cure)
    assert user.analysis.settings.normalize and not hint.isVisible()
    user.tab("Prepare")
    view = user.view("Preparation and features")
    before, after = np.reshape([tile.pixels().mean() for tile in view.chart.drawing.tiles], (2, -1))
    assert np.ptp(after) < np.ptp(before) / 5


def test_findings_are_acted_on_and_undone(start, tmp_path):
    def plant(pictures, files):
        pictures += [np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8), pictures[7]]
        files += [files[0].replace("001", "noise"), files[7].replace(".png", " copy.png")]
        files[-3] = files[0].replace("001", "wrong")

    user = start(write_set(tmp_path / "planted", "example:clothes", plant))
    user.tab("Findings")
    outliers, suspects, copies = (user.view(title) for title in ("Outliers", "Suspect labels", "Duplicates"))
    user.click_tile(outliers.tiles, 0)
    assert "noise" in user.view("Where it differs").name.text()
    user.click(outliers.action)
    assert len(user.analysis) == 501
    user.press("Ctrl+Z")
    assert len(user.analysis) == 502
    wrong = next(sample for sample, file in enumerate(user.analysis.files()) if "wrong" in file)
    user.click_tile(suspects.tiles, suspects.tiles.order.tolist().index(wrong))
    user.click(suspects.action)
    assert user.analysis.classes.text_at(wrong) == user.analysis.classes.names[-1]
    assert len(copies.tiles.order) == 2
    user.click(copies.action)
    assert len(user.analysis) == 501 and copies.message.text().startswith("No copies were found")


def test_the_comparison_shows_each_method(user):
    user.tab("Compare")
    view = user.view("Side by side")
    assert [caption.split()[0].rstrip(",") for caption in captions(view.chart)] == [
        "Original",
        "PCA",
        "2DPCA",
        "(2D)²PCA",
    ]
    user.choose(view.basis, "Equal storage per image")
    assert captions(view.chart)[2].startswith("2DPCA\nk = 1\n64 numbers")
    assert user.view("The numbers").table.cells.cell(0, 0) == str(user.analysis.k[0])
    assert all(
        count_color(pixels(user.view("Error against storage").chart), code) > 100
        for code in METHOD_COLORS[:3]
    )


def test_recognition_and_its_mistakes(start):
    user = start("example:clothes")
    x, classes, train = (
        user.analysis.dataset.pixels.reshape(500, -1) / 255,
        np.arange(500) // 100,
        np.arange(500) % 100 < 20,
    )
    pca = PCA(0.8).fit(x[train])
    predicted = KNeighborsClassifier(1).fit(pca.transform(x[train]), classes[train]).predict(pca.transform(x))
    user.tab("Recognition")
    view = user.view("Accuracy against k")
    user.choose(view.split, "the first")
    user.enter(view.first, 20)
    assert (
        f"{np.mean((predicted == classes)[~train]):.1%} of 400 right at k = {pca.n_components_}"
        in view.headline.text()
    )
    first = np.flatnonzero(predicted != classes)[0]
    user.click_at(user.view("Confusion matrix").plot, predicted[first] + 0.5, classes[first] + 0.5)
    mistaken = np.flatnonzero((classes == classes[first]) & (predicted == predicted[first])).tolist()
    pairs = user.view("Mistakes").tiles.order.reshape(-1, 2)
    assert user.selected == mistaken == pairs[:, 0].tolist()
    assert set(classes[pairs[:, 1]]) == {predicted[first]}


def test_new_images_are_placed_named_and_flagged(user, hands, tmp_path):
    (tmp_path / "new").mkdir()
    Image.fromarray(user.analysis.dataset.pixels[20]).save(tmp_path / "new/a.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 70), np.uint8)).save(
        tmp_path / "new/b.png"
    )
    model = user.analysis.model
    user.press("Ctrl+N")
    user.name_file(tmp_path / "new")
    detail, plot = user.view("Its reconstruction and nearest matches"), user.view("In the projection").plot
    assert detail.name.text().endswith("predicted: rock") and detail.nearest.order[0] == 20
    point = plot.widget_point(*hands[2][20, :2])
    assert (
        count_color(pixels(plot)[point.y() - 17 : point.y() + 18, point.x() - 17 : point.x() + 18], MARKER)
        > 60
    )
    user.click_tile(user.view("New images").tiles, 1)
    assert "⚠ It is rebuilt badly" in detail.warning.text()
    assert user.view("New images").note.text().startswith("1 of 2 is flagged")
    user.press("Ctrl+A")
    user.press("Del")
    assert user.analysis.model is model and not user.problem


def test_projecting_a_folder_again_reads_its_files_again(user, tmp_path):
    (tmp_path / "new").mkdir()
    for count in (1, 2):
        Image.fromarray(user.analysis.dataset.pixels[count]).save(tmp_path / f"new/{count}.png")
        user.press("Ctrl+N")
        user.name_file(tmp_path / "new")
        assert len(user.view("New images").result) == count


def test_a_table_has_axes_covariance_loadings_and_bars(start):
    user = start("example:points")
    table, bars = user.analysis.dataset.pixels, user.view("Reconstruction").chart.canvas
    pca = PCA(1).fit(table)
    np.testing.assert_allclose(
        [bars.shown.first(d.Bars).heights, bars.shown.first(d.Marks).y],
        [table[0], pca.inverse_transform(pca.transform(table))[0]],
    )
    assert count_color(pixels(bars), PALE_BAR_COLOR) > 500 and count_color(pixels(bars), MARKER) > 50
    user.click_tile(user.view("Eigenimages").tiles, 1)
    np.testing.assert_allclose(
        user.view("Eigenimages").enlarged.chart.canvas.shown.first(d.Bars).heights, pca.components_[0]
    )
    user.press(Qt.Key.Key_Escape, user.view("Eigenimages").enlarged)
    user.tab("Axes")
    plot = user.view("Principal axes").plot
    origin, corner = plot.widget_point(0.4, 0.4), plot.widget_point(0.8, 0.8)
    assert abs((corner - origin).x() + (corner - origin).y()) <= 2
    along = plot.widget_point(*(pca.mean_ + 0.3 * pca.components_[0]))
    assert pixels(plot)[along.y() - 2 : along.y() + 3, along.x() - 2 : along.x() + 3].max(axis=2).min() < 60
    assert float(user.view("Mean and covariance matrix").table.cells.cell(1, 1)) == pytest.approx(
        np.cov(table.T)[0, 1]
    )


def test_a_list_keeps_its_position_after_an_exclusion(start):
    user = start()
    user.tab("Findings")
    view = user.view("Outliers")
    user.click_tile(view.tiles, 5)
    user.click_tile(view.tiles, 7, SHIFT)
    user.press("Del")
    assert len(user.analysis) == 497 and user.selected == [view.result.samples[5]]
    user.press("Right", view.tiles)
    assert user.selected == [view.result.samples[6]]
    user.wheel(view.tiles.viewport(), -6)
    place = next(at for at in range(400) if view.tiles.box(at).top() >= 0)
    user.click_tile(view.tiles, place)
    top = view.tiles.box(place).top()
    user.press("Del")
    assert place > 8 and (user.selected, view.tiles.box(place).top()) == ([view.result.samples[place]], top)
    user.press("Ctrl+Z")
    assert len(user.analysis) == 497 and view.tiles.order[view.tiles.current] == user.selected[0]
    assert view.tiles.box(view.tiles.current).intersects(view.tiles.viewport().rect())
    assert view.tiles.box(0).bottom() < 0
    user.press("Ctrl+Shift+A")
    user.enter(user.window.toolbar.k, 5)
    assert not user.selected
    user.press("Right", view.tiles)
    assert user.selected == [view.result.samples[0]]
