import base64
import io
import os
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from PIL import Image

from engine.analysis.clustering.distance_matrix import compute_distance_matrix
from engine.analysis.components.histogram import bin_scores
from engine.analysis.components.principal_axes import compute_covariance, compute_principal_axes
from engine.analysis.options import View
from engine.analysis.tool import available_figures, make_figure
from engine.core.catalog import ANALYZE_COMMAND
from engine.core.parallel import core_count
from engine.errors import Cancelled, InputError
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import ContactSheet, Drawing, Tile
from engine.figures.matplotlib.figure import compose_figure
from engine.figures.matplotlib.fonts import find_fallback_fonts
from engine.figures.options import FigureOptions
from engine.figures.rendering import render
from engine.figures.resolve import resolve_drawing
from engine.figures.workers import PAINTER_MODULE
from engine.pipeline import run
from engine.settings import Settings
from engine.version import __version__
from tests.made import ODD, lettering, made, selecting


def render_file(drawing, *options):
    return next(render([drawing], FigureOptions(*options)))


def render_pixels(drawing, dpi=100):
    return np.asarray(Image.open(io.BytesIO(render_file(drawing, "png", dpi))).convert("RGB"))


@pytest.mark.parametrize("size", [(1.5, 1.5), (3.3, 2.5), (12, 2), (2, 9)])
def test_nothing_is_clipped_with_long_names(size):
    analysis = made(
        (16, 6, 6), [f"a rather long name for class number {n} " * 2 for n in range(8)], method="2dpca"
    )
    for name in available_figures(analysis, ANALYZE_COMMAND):
        assert lettering(make_figure(name, analysis, selecting(*range(12))), size)


@pytest.mark.parametrize("count", [40, 100])
def test_the_legend_names_every_class(count):
    names = [f"person {n}" for n in range(count)]
    assert set(names) <= set(lettering(make_figure("scatter", made((200, 4, 4), names), View())))


def test_an_overfull_legend_says_how_many_entries_are_left_out():
    texts = lettering(make_figure("scatter", made((300, 4, 4), [f"c{n}" for n in range(300)]), selecting(0)))
    shown = sum(bool(re.fullmatch(r"c\d+", text)) for text in texts)
    assert f"+{300 - shown}" in texts and any(text.startswith("Sel") for text in texts)


def test_special_characters_in_names_are_drawn_literally():
    drawing = make_figure("scatter", made((10, 4, 4), ODD), View())
    assert {name.replace("\x07", "\ufffd") for name in ODD} <= set(lettering(drawing))
    assert ElementTree.fromstring(render_file(drawing, "svg")).tag.endswith("svg")


def test_japanese_is_drawn_with_a_system_font():
    def drawing(name):
        return Drawing(ContactSheet((Tile(np.zeros((1, 1, 3), np.uint8), (name,)),)))

    if not find_fallback_fonts(drawing("グー")):
        pytest.skip("the system has no Japanese font")
    # Without a font, every katakana letter would be drawn as the same box.
    assert not np.array_equal(render_pixels(drawing("グー")), render_pixels(drawing("パー")))
    assert render_file(drawing("グー"), "pdf").startswith(b"%PDF")


def test_a_png_has_the_chosen_size_and_dpi_and_names_the_software():
    image = Image.open(
        io.BytesIO(render_file(make_figure("ccr", made((9, 4, 4)), View()), "png", 300, (3.3, 2.3)))
    )
    assert image.size == (990, 690) and round(image.info["dpi"][0]) == 300
    assert image.info["Software"] == f"EigenLens {__version__}"


def test_pixels_are_crisp_in_every_format():
    board = np.repeat(np.indices((4, 4)).sum(axis=0)[..., None] % 2 * 255, 3, axis=2).astype(np.uint8)
    drawing = Drawing(ContactSheet((Tile(board),)))
    assert set(np.unique(render_pixels(drawing))) == {0, 255}
    embedded = re.search(rb'base64,([^"]+)"', render_file(drawing, "svg"))[1]
    image = np.asarray(Image.open(io.BytesIO(base64.b64decode(embedded))).convert("L"))
    assert set(np.unique(image)) == {0, 255} and len(image) > 200
    assert b"/Interpolate true" not in render_file(drawing, "pdf")


def test_the_scatter_follows_the_view_options():
    analysis = made((30, 4, 4), clusters=2)
    x, y = analysis.scores[:, 2], analysis.scores[:, 1]
    drawing = make_figure("scatter", analysis, View(x=2, color_by="cluster", scatter_range=((0, 9), (-9, 9))))
    points = resolve_drawing(drawing).plots[0].first(d.Points)
    assert np.array_equal(points.x, x[x >= 0]) and np.array_equal(points.y, y[x >= 0])
    assert {analysis.coordinates.label(2), "Cluster"} <= set(lettering(drawing))
    assert analysis.clustering.tree.description in drawing.note
    plot = render_pixels(drawing)[:, :500].reshape(-1, 3)
    for color in palette.rgb(palette.colors(2, True)[:2]):
        assert (np.abs(plot - (0.9 * color + 25.5)).max(axis=1) < 3).sum() > 50


def test_a_zoom_outside_the_data_still_gives_a_figure():
    view = View(
        scatter_range=((50, 60), (50, 60)),
        thumbnails=True,
        tree_range=(90, 99),
        scree_range=(90, 99),
        scree_log=True,
    )
    for name in ("scatter", "dendrogram", "scree"):
        assert lettering(make_figure(name, made((9, 4, 4)), view))


def test_the_grid_and_the_reconstructions_follow_the_view_options():
    analysis = made((30, 4, 4))
    tiles = make_figure("images", analysis, View(grid_class="b", grid_sort="error")).body.tiles
    expected = sorted(range(1, 30, 3), key=lambda sample: -analysis.errors[sample])
    assert [tile.caption[0] for tile in tiles] == [analysis.file(sample) for sample in expected]
    sheet = make_figure("reconstruction", analysis, selecting(*range(5, 20))).body
    assert [tile.caption[0] for tile in sheet.tiles[: sheet.columns]] == analysis.files(np.arange(5, 15))
    assert sheet.tiles[10].caption[0] == f"RMSE {analysis.errors[5]:.4f}"
    assert make_figure("reconstruction", analysis, selecting(current=7)).body.tiles[0].caption == (
        analysis.file(7),
    )


def test_the_marker_and_the_notes_are_printed():
    analysis = made((20, 6, 6, 3), method="2dpca")
    assert analysis.model.spectrum.marker_label(0.8) in lettering(make_figure("ccr", analysis, View()))
    for name, words in {
        "scatter": "Principal coordinates",
        "dendrogram": "Ward linkage, Euclidean",
        "eigenimages": "Each axis",
    }.items():
        assert words in " ".join(lettering(make_figure(name, analysis, View())))


def test_a_dense_scatter_makes_a_small_file():
    drawing = make_figure("scatter", made((70_000, 3), linkage="none"), View())
    assert len(render_file(drawing, "svg")) < 4e6


def test_histogram_distances_and_covariance_agree_with_numpy_and_scipy():
    from scipy.cluster.hierarchy import leaves_list
    from scipy.spatial.distance import cdist

    analysis = made((60, 3))
    scores, values = analysis.scores[:, 0], analysis.dataset.pixels
    bins = bin_scores(scores, analysis.classes)
    assert np.array_equal(bins.counts[1], np.histogram(scores[1::3], bins.edges)[0])
    heat, order = compute_distance_matrix(analysis, View()), leaves_list(analysis.clustering.tree.linkage)
    np.testing.assert_allclose(
        heat.distances, cdist(analysis.scores[order], analysis.scores[order]), atol=1e-9
    )
    assert list(compute_distance_matrix(analysis, View(), most=7).samples[[0, -1]]) == list(order[[0, -1]])
    np.testing.assert_allclose(compute_covariance(analysis), np.cov(values.T))
    variances, vectors = np.linalg.eigh(np.cov(values.T))
    arrow = compute_principal_axes(analysis, View(columns=(2, 0))).arrows[0]
    np.testing.assert_allclose(abs(arrow), abs(2 * variances[-1] ** 0.5 * vectors[[2, 0], -1]))


@pytest.mark.parametrize(
    "wrong",
    [
        {"dpi": 10**6},
        {"dpi": 0},
        {"size": (900, 4)},
        {"size": (np.nan, 4)},
        {"size": (50, 50)},
        {"format": "gif"},
    ],
)
def test_options_outside_their_limits_are_refused(wrong):
    with pytest.raises(InputError):
        FigureOptions(**wrong)


def painter_processes():
    children = psutil.process_iter(["ppid", "cmdline"])
    return [
        one
        for one in children
        if one.info["ppid"] == os.getpid() and PAINTER_MODULE in str(one.info["cmdline"])
    ]


def test_a_child_draws_the_same_file_and_ends_on_cancel():
    drawing, cancelling = make_figure("scatter", run(Settings("example:points")), View()), False

    def progress(*_):
        if cancelling:
            raise Cancelled

    files = render([drawing, replace(drawing, name="again")], FigureOptions("svg"), progress, apart=True)
    assert next(files) == render_file(drawing, "svg") and len(painter_processes()) == 1
    cancelling = True
    with pytest.raises(Cancelled):
        next(files)
    assert not painter_processes()


def test_several_children_draw_the_same_files_in_order():
    analysis, options = run(Settings("example:hands")), FigureOptions(dpi=50)
    names = "images", "scatter", "eigenimages", "ccr", "scree", "reconstruction"
    drawings, seen = [make_figure(name, analysis, View()) for name in names], set()
    files = list(render(drawings, options, lambda *_: seen.add(len(painter_processes())), apart=True))
    assert files == list(render(drawings, options))
    assert max(seen) == min(2, core_count()) and not painter_processes()


def test_a_png_holds_what_matplotlib_draws():
    drawing, options = make_figure("scatter", run(Settings("example:points")), View()), FigureOptions(dpi=70)
    with compose_figure(resolve_drawing(drawing, options), options) as figure:
        figure.savefig(plain := io.BytesIO(), format="png")
    ours = Image.open(io.BytesIO(next(render([drawing], options))))
    np.testing.assert_array_equal(np.asarray(ours), np.asarray(Image.open(plain).convert("RGB")))
    assert ours.info["Title"] == drawing.title and ours.info["dpi"] == pytest.approx((70, 70), abs=0.02)


def test_a_child_that_dies_gives_a_message():
    drawing = Drawing(ContactSheet(()), title="Title")
    with pytest.raises(InputError, match="Title"):
        list(
            render([drawing], FigureOptions(), lambda *_: [p.kill() for p in painter_processes()], apart=True)
        )


def test_the_child_does_not_outlive_a_crash_and_the_parent_needs_no_matplotlib():
    script = """
import os, sys, psutil
from engine.figures.drawing import Drawing, ContactSheet
from engine.figures.options import FigureOptions
from engine.figures.rendering import render
files = render([Drawing(ContactSheet(()))] * 2, FigureOptions(), apart=True)
next(files)
print(psutil.Process().children()[0].pid, "matplotlib" in sys.modules, flush=True)
sys.stdin.read()
os._exit(1)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        pid, imported = parent.stdout.readline().split()
        child = psutil.Process(int(pid))
    assert imported == b"False"
    for _ in range(200):
        if not psutil.wait_procs([child], 0.05)[1] or child.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("the child is still running")
