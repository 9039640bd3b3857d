"""Each sample at its scores on two components."""

from collections.abc import Sequence

import numpy as np

from engine.analysis.coloring import SCATTER_SIZE, coloring, selected_entry
from engine.analysis.tiling import sample_tiles
from engine.analysis.tool import Columns, plain_tool
from engine.analysis.view import View
from engine.core.dataset import Array
from engine.core.outputs import Block
from engine.figures import drawing as d
from engine.figures.drawing import padded, sentences
from engine.figures.printing import within
from engine.pipeline.result import Analysis

SCORE_TITLES = r"(,pc\d+)+"
TOOL = plain_tool()


@TOOL.figure("scatter", "Projection scatter")
def scatter(analysis: Analysis, view: View, _: None) -> d.Drawing:
    return scatter_with(analysis, view)


def scatter_with(
    analysis: Analysis, view: View, marks: Sequence[d.Marks] = (), entries: Sequence[d.Entry] = ()
) -> d.Drawing:
    """The scatter with further marks, and a range that includes them."""
    coordinates, colors = analysis.coordinates, coloring(analysis, view.color_by)
    x, y = coordinates.column(view.x), coordinates.column(view.y)
    across, up = view.scatter_range or (
        padded(np.concatenate([[x.min(), x.max()], *(mark.x for mark in marks)])),
        padded(np.concatenate([[y.min(), y.max()], *(mark.y for mark in marks)])),
    )
    points, selected = colors.points(x, y, view)
    pictures = (
        [d.Pictures(sample_tiles(analysis, View(color_by=view.color_by), np.arange(len(x))))]
        if view.thumbnails
        else []
    )
    axes = d.Axis(coordinates.label(view.x), across), d.Axis(coordinates.label(view.y), up)
    seen = len(within(points, across, up)) if view.scatter_range else len(x)
    zoomed = f"Zoomed to {seen:,} of {analysis.counted(len(x))}" if seen < len(x) else ""
    return d.Drawing.of(
        d.Plot((points, *pictures, selected, *marks), *axes),
        colors.legend(*selected_entry(view), *entries, symbols=True),
        SCATTER_SIZE,
        note=sentences(coordinates.note, colors.note, zoomed),
        brief=coordinates.note,
    )


def score_block(analysis: Analysis, points: Array) -> Block:
    points = points[:, : analysis.k[-1]]
    return Block([f"pc{axis + 1}" for axis in range(points.shape[1])], points)


@TOOL.table("scores", "file,class,cluster", SCORE_TITLES)
def scores(analysis: Analysis, view: View, _: None) -> Columns:
    clusters = analysis.clustering.clusters.texts() if analysis.clustering else [""] * len(analysis)
    return (
        analysis.files(),
        analysis.classes.texts(),
        clusters,
        score_block(analysis, analysis.coordinates.points),
    )
