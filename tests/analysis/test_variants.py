"""Figures and sentences say which variant of a method, and which quantity, they show."""

import numpy as np
import pytest

from engine.analysis import compare, recognition
from engine.analysis.options import View
from engine.analysis.tool import make_figure
from engine.core.progress import silent
from engine.figures import drawing as d
from engine.pipeline.variants import name_components
from tests.made import lettering, made

SHAPE = (30, 10, 12)
COLUMN_DISTANCE_SETTINGS = {"method": "2dpca", "distance": "columns", "linkage": "average"}


def curve_names(analysis, size=None):
    texts = lettering(make_figure("accuracy", analysis, View()), size, notes=False)
    return [text.partition(":")[0] for text in texts if "PCA" in text and "% at" in text]


@pytest.mark.parametrize("size", [None, (7, 4)])
@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["PCA", "2DPCA", "(2D)²PCA"]),
        ({"skip": (1, 2, 3)}, ["PCA without PC1, PC2, PC3", "2DPCA", "(2D)²PCA"]),
        ({"k": 3, "skip": (5,)}, ["PCA without PC5", "2DPCA", "(2D)²PCA"]),  # The curve runs past k.
        (
            COLUMN_DISTANCE_SETTINGS | {"skip": (1, 2)},
            [
                "PCA",
                "2DPCA without Axis 1, Axis 2 (sum of column distances)",
                "(2D)²PCA (sum of column distances)",
            ],
        ),
    ],
)
def test_the_printed_legend_names_every_variant_in_full(settings, names, size):
    assert curve_names(made(SHAPE, **settings), size) == names


def test_consecutive_components_are_named_as_a_range():
    assert name_components("pca", [0, 1, 2, 3, 4, 8]) == "PC1 to PC5, PC9"
    assert made(SHAPE, skip=(1, 2, 3, 4, 5), k=9).k_text == "9 without PC1 to PC5"


def test_sentences_about_recognition_name_the_distance():
    analysis = made(SHAPE, **COLUMN_DISTANCE_SETTINGS)
    [section] = recognition.recognition_section(analysis, View(), silent)
    found = recognition.evaluate_view(analysis, View(), silent)
    for text in (section, recognition.headline(found), recognition.TOOL.caveat(found)):
        assert "2DPCA (sum of column distances)" in text
    assert not recognition.TOOL.caveat(recognition.evaluate_view(made(SHAPE), View(), silent))


def test_the_comparison_names_the_distance_of_each_tree():
    analysis = made(SHAPE, **COLUMN_DISTANCE_SETTINGS)
    assert [plot.y.label for plot in make_figure("compare_trees", analysis, View()).plots] == [
        "Euclidean distance",
        "Sum of column distances",
        "Sum of column distances",
    ]
    listing = compare.report(analysis, View(), compare.compare(analysis))[2]
    assert [row[0] for row in listing.rows][:2] == ["PCA", "2DPCA (sum of column distances)"]


@pytest.mark.parametrize("figure", ["compare", "compare_storage", "compare_trees"])
def test_the_comparison_says_that_it_skips_nothing(figure):
    assert "PCA includes PC1." in make_figure(figure, made(SHAPE, skip=(1,)), View()).note
    assert "skipped" not in make_figure(figure, made(SHAPE), View()).note


def test_the_confusion_matrix_explains_both_its_counts_and_its_colours():
    drawing = make_figure("confusion", made(SHAPE), View())
    [counts] = [layer for layer in drawing.plots[0].layers if isinstance(layer, d.Counts)]
    assert np.sum([int(text or 0) for text in counts.texts.ravel()]) == SHAPE[0]
    assert drawing.color_bar.label == "Colour: share of the true class"
    for text in (drawing.note, drawing.brief):
        assert text.startswith("Numbers are counts of test images.")
