"""Helpers for tests in several folders: small analyses, and a check of the text in figures."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.core.dataset import Column, Dataset, Labels, SavedThumbnails
from engine.core.setting_types import Region
from engine.figures.matplotlib.figure import compose_figure
from engine.figures.options import FigureOptions
from engine.figures.resolve import resolve_drawing
from engine.pipeline import analyse, cluster, needs_tree, run
from engine.settings import Settings
from tests.drawn import leaf, photograph


def selecting(*samples, current=0, **view):
    """Return a View in which these samples are selected."""
    return View(selection=Selection.of(samples, current), **view)


def without_originals(analysis):
    """Return the analysis as if it had been opened from a saved file whose images are missing."""
    return replace(
        analysis,
        dataset=replace(analysis.dataset, saved_thumbnails=SavedThumbnails(None, analysis.dataset.pixels)),
    )


# These names contain characters that are special in HTML or in matplotlib's text.
ODD = ["$x$", "_first", "<b>a&b</b>", "a--b\x07", "$\\frac{"]


def made(shape, names=("a", "b", "c"), columns=(), pixels=None, **settings):
    """Analyse random samples of this shape, or else `pixels`. The classes in `names` are assigned in turn."""
    random = np.random.default_rng(0)
    if pixels is None:
        pixels = random.normal(size=shape) if len(shape) == 2 else random.integers(0, 256, shape, np.uint8)
    classes = [names[row % len(names)] for row in range(shape[0])]
    files = tuple(f"{name}/{row}.png" for row, name in enumerate(classes))
    dataset = Dataset(
        "set", pixels, files, feature_names=columns, labels=Labels("source", "", Column.from_texts(classes))
    )
    analysis = analyse(Settings("set", **settings), dataset=dataset)
    return cluster(analysis) if needs_tree(analysis) else analysis


def lettering(drawing, size=None, **style):
    """Return a figure's texts, after checking that they have one size, fit the page and do not overlap."""
    drawn, original, options = [], Text.draw, FigureOptions("png", 72, size, **style)

    def spy(self, renderer):
        original(self, renderer)
        if self.get_visible() and self.get_text().strip():
            assert self.get_fontsize() == options.points >= 6
            drawn.append((self.get_text(), self.get_window_extent(renderer)))

    with (
        compose_figure(resolve_drawing(drawing, options), options) as figure,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(Text, "draw", spy)
        figure.draw_without_rendering()
        page = figure.bbox.padded(0.5)
    for text, box in drawn:
        assert page.contains(*box.min) and page.contains(*box.max), f"{drawing.name}: {text!r} is clipped"
    shrunk = [
        (text, box.expanded(0.95, 0.6) if box.width > box.height else box.expanded(0.6, 0.9))
        for text, box in drawn
    ]
    for (text, box), (other, second) in itertools.combinations(shrunk, 2):
        assert not box.overlaps(second), f"{drawing.name}: {text!r} lies on {other!r}"
    return [text for text, _ in drawn]


# Each function makes a small analysis of a different kind, for tests that must hold for all of them.
KINDS = {
    "colour 2dpca": lambda: made((12, 6, 9, 3), method="2dpca", distance="columns", linkage="average"),
    "prepared 2d2pca": lambda: made(
        (9, 9, 8), method="2d2pca", normalize=True, region=Region("ellipse", 0, 0, 8, 8)
    ),
    "two unlabelled, no tree": lambda: made((2, 4, 4), [""], linkage="none"),
    "one row of pixels": lambda: made((4, 1, 40), ["", "a"], threshold=1),
    "table": lambda: made((12, 3), ODD, columns=("$a$", "long name " * 9, "_c")),
    "silhouettes": lambda: made(
        (18, 30, 40),
        pixels=np.array(
            [photograph(leaf(0.3 + n / 60, (20, 15), 12, 9 * n, (40, 30)), dust=0) for n in range(18)]
        ),
        features="silhouette",
    ),
    "two classes by fisher": lambda: made((12, 6, 5), ("a", "b"), method="fisher"),
    "table by nmf": lambda: made(
        (12, 3), pixels=np.random.default_rng(0).random((12, 3)), method="nmf", k=2, skip=1
    ),
    "recording by ica": lambda: run(Settings("example:cells", every=10, size="8x8", method="ica", k=3)),
    "one column": lambda: made((5, 1), [""]),
}
