"""Tests of the classic PCA figures, and of the rules that hold for a figure of any size."""

import csv
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.hierarchy import linkage
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.components import build_up
from engine.analysis.options import View
from engine.analysis.tool import available_figures, make_figure
from engine.core.catalog import ANALYZE_COMMAND
from engine.core.progress import silent
from engine.errors import InputError
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.color_maps import signed_to_rgb
from engine.figures.matplotlib.fonts import find_fallback_fonts
from engine.figures.options import PRESETS, FigureOptions
from engine.figures.rendering import render
from main import main
from tests.made import lettering, made, selecting

COLUMN = {"size": PRESETS["column"].size, "text": PRESETS["column"].text}


@pytest.fixture(scope="module")
def clothes():
    return analyze("example:clothes", k=5).analysis


def draw_with_texts(name, analysis, view=None, **style):
    drawing = make_figure(name, analysis, (view or View()).with_figure_options(FigureOptions(**style)))
    return drawing, lettering(drawing, **style)


def test_the_build_up_has_scikit_learns_weights_and_sums(clothes):
    x = clothes.dataset.pixels.reshape(500, -1) / 255
    pca = PCA(5, svd_solver="full").fit(x)
    weights, view = pca.transform(x)[7], selecting(current=7)
    drawing, texts = draw_with_texts("build_up", clothes, view)
    terms = [tile.caption for tile in drawing.tiles[2:7]]
    assert [one[1] for one in terms] == [f"× PC{n}" for n in range(1, 6)] and {"k = 0", "≈ mean"} <= set(
        texts
    )
    np.testing.assert_allclose(
        [float(one[0].replace("−", "-").replace(" ", "")) for one in terms], weights, 5e-3
    )
    found = build_up.prepare_build_up(clothes, view, silent)
    for count in range(6):
        np.testing.assert_allclose(
            found.partial_sum(count), pca.mean_ + weights[:count] @ pca.components_[:count], atol=1e-6
        )


@pytest.mark.parametrize("method", ["2dpca", "2d2pca", "fisher", "nmf", "ica"])
def test_the_terms_of_each_method_add_up_to_its_reconstruction(method):
    analysis = made((18, 6, 6), method=method, k=2, skip=1)
    found = build_up.prepare_build_up(analysis, View(), silent)
    np.testing.assert_allclose(
        found.partial_sum(1), analysis.model.rebuild(analysis.scores[:1])[0], atol=1e-9
    )


def test_several_images_are_each_rebuilt_at_several_values_of_k(clothes):
    drawing, texts = draw_with_texts("reconstruction", clothes, selecting(3, 200), ks=("all", "0", "3", "1"))
    assert [tile.caption[0] for tile in drawing.tiles[5:]] == [
        clothes.file(200),
        "k = 0",
        "k = 1",
        "k = 3",
        "all 499",
    ]
    x = clothes.dataset.pixels.reshape(500, -1) / 255
    pca = PCA(3, svd_solver="full").fit(x)
    assert (
        f"RMSE {np.sqrt(np.mean((pca.inverse_transform(pca.transform(x))[200] - x[200]) ** 2)):.4f}" in texts
    )
    np.testing.assert_allclose(drawing.tiles[9].pixels(), drawing.tiles[5].pixels(), atol=1)


def test_a_small_figure_keeps_all_requested_eigenimages_but_may_drop_others(clothes):
    drawing, texts = draw_with_texts("eigenimages", clothes, tiles=50)
    assert len(drawing.tiles) == 51 and "PC50" in texts
    assert "fit." not in " ".join(draw_with_texts("eigenimages", clothes, tiles=50, **COLUMN)[1])
    texts = draw_with_texts("eigenimages", analyze("example:clothes", k=50).analysis, **COLUMN)[1]
    shown = 1 + sum(text.startswith("PC") for text in texts)
    assert 10 < shown < 51 and f"Only {shown} of these 51" in " ".join(texts)


def test_eigenvectors_and_projections_of_a_table_agree_with_scikit_learn(tmp_path):
    x = load_iris().data
    pca, analysis = PCA().fit(x), analyze(x).analysis
    assert f"{pca.components_[0, 2]:.3f}" in lettering(make_figure("eigenvectors", analysis, View()))
    np.savetxt(tmp_path / "t.csv", x, delimiter=",", header="a,b,c,d", comments="")
    assert (
        main(["analyze", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), "--figures", "none"]) == 0
    )
    rows = list(csv.reader((tmp_path / "out/eigenvectors.csv").read_text("utf-8-sig").splitlines()))[1:]
    scaled = pca.components_ * pca.explained_variance_[:, None] ** 0.5
    np.testing.assert_allclose(
        np.array([row[3:] for row in rows], float).T, [pca.components_.ravel(), scaled.ravel()], atol=1e-8
    )
    assert not make_figure("axes", analysis, View()).plots[0].first(d.Line)
    lines, first = (
        make_figure("axes", analyze(x[:, 2:]).analysis, View()).plots[0].first(d.Line),
        PCA(1).fit(x[:, 2:]),
    )
    expected = np.hstack([x[:, 2:], first.inverse_transform(first.transform(x[:, 2:]))])
    np.testing.assert_allclose(np.c_[lines.x, lines.y].reshape(-1, 4), expected)


def test_the_trees_stand_side_by_side_and_name_their_methods():
    hands = analyze("example:hands")
    drawing = make_figure("compare_trees", hands.analysis, View())
    assert [plot.title.split(",")[0] for plot in drawing.plots] == ["PCA", "2DPCA", "(2D)²PCA"]
    np.testing.assert_allclose(
        drawing.plots[0].first(d.Branches).corners[:, 1, 1], linkage(hands.scores, "ward")[:, 2]
    )
    assert any(text.startswith("2DPCA") for text in lettering(drawing, **COLUMN))


def test_every_figure_states_its_recipe_and_has_a_legend_for_its_colours():
    analysis = made((12, 6, 6), method="2dpca", normalize=True, k=2, exclude="a/0.png")
    for name in (*available_figures(analysis, ANALYZE_COMMAND), "neighbours", "component", "outliers"):
        drawing = make_figure(name, analysis, View())
        assert drawing.recipe == "11 of 12 images > 1 excluded > normalised > 2DPCA, k = 2"
        stripes = {tile.color for tile in drawing.tiles if tile and tile.color}
        assert stripes <= {entry.color for entry in (drawing.legend.entries if drawing.legend else ())}


def test_each_switch_removes_its_part_of_the_figure(clothes):
    def printed_text(name, **style):
        return " ".join(draw_with_texts(name, clothes, selecting(9, 300), **style)[1])

    for name, switch, words in (
        ("reconstruction", "errors", "RMSE"),
        ("dendrogram", "notes", "Ward linkage"),
        ("scatter", "recipe", "PCA, k = 5"),
        ("scatter", "marks", "Selected"),
    ):
        assert words in printed_text(name) and words not in printed_text(name, **{switch: False})
    assert clothes.file(300) in printed_text("reconstruction", marks=False)
    assert "Mine" in printed_text("ccr", title="Mine") and "Scree plot" in printed_text("scree", title="")


def test_the_scatter_has_equal_scales_unless_told_otherwise():
    def stretch(**options):
        axes = analyze("example:points").figure("scatter", **options).axes[0]
        across, up = np.ptp(axes.transData.transform([(0, 0), (1, 1)]), axis=0)
        return up / across

    assert stretch() == pytest.approx(1) == stretch(size=(3.4, 2.6)) and stretch(equal=False) > 2


@pytest.mark.parametrize("size", [(3.4, 2.6), None])
def test_a_confusion_matrix_labels_every_column_or_none(size):
    names = [f"c{n}" for n in range(30)]
    texts = lettering(make_figure("confusion", made((90, 4, 4), names), View()), size)
    assert {texts.count(name) for name in names} == {0 if size else 2}


def test_classes_and_clusters_never_share_a_colour():
    assert not set(palette.colors(60)[:-1]) & {*palette.colors(60, clusters=True), palette.MARKER}


@pytest.mark.parametrize("name", ["plain", "グー"])
def test_svg_and_pdf_keep_text_editable(name):
    drawing = make_figure("scatter", made((6, 4, 4), [name, "other"]), View())
    if not name.isascii() and not find_fallback_fonts(drawing):
        pytest.skip("the system has no Japanese font")
    svg, pdf = (next(render([drawing], FigureOptions(form))) for form in ("svg", "pdf"))
    assert name in [one.text for one in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]
    assert b"/Type3" not in pdf and len(set(re.findall(rb"/BaseFont /\w+\+(\w+)", pdf))) == 1 + (
        not name.isascii()
    )


@pytest.mark.parametrize("wrong", [{"text": 5}, {"text": 30, "size": (3, 3)}, {"tiles": 501}])
def test_text_that_is_too_small_or_has_no_room_is_refused(wrong):
    with pytest.raises(InputError):
        FigureOptions(**wrong)


def test_the_command_line_has_the_dialogs_choices(tmp_path):
    words = (
        "analyze example:hands --preset slide --dpi 40 --draw component --draw reconstruction --k-list 1,all"
    )
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["component.png", "reconstruction.png"]
    with Image.open(tmp_path / "reconstruction.png") as image:
        assert image.size == (533, 300) and "beside its reconstructions" in image.info["Description"]


def test_the_last_term_is_drawn_with_its_weight_and_sign(clothes):
    found = build_up.prepare_build_up(clothes, selecting(current=7), silent)
    for count in range(1, 6):
        added, drawing = (
            (found.partial_sum(count) - found.partial_sum(count - 1)).reshape(28, 28),
            found.draw_stage(count),
        )
        assert np.array_equal(drawing.tiles[2].pixels(), signed_to_rgb(added, drawing.color_bar.high, "puor"))


def test_a_long_name_does_not_push_out_a_column():
    analysis = made((12, 6, 6), ["subject01.centerlight"], k=4)
    assert "all 11" in draw_with_texts("reconstruction", analysis, ks=("1", "3", "all"), **COLUMN)[1]
    assert "× PC2" in draw_with_texts("build_up", analysis, **COLUMN)[1]
