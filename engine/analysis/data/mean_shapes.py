"""The mean shape of each class.

A pixel belongs to the mean shape if it lies inside at least half of the class's silhouettes. The outline of
these pixels is drawn.
"""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.plotting.thumbnails import truncation_note
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences, padded_range
from engine.pipeline.result import Analysis

MAX_MEAN_SHAPES = 12


@dataclass(frozen=True, eq=False)
class MeanShape:
    code: int  # The class code. If the set has no classes, the code is −1 and the mean is of the whole set.
    outline: Array  # The x and y of the closed outline in pixels, shape (n, 2).


def compute_mean_shapes(analysis: Analysis, _view: View, progress: Progress) -> tuple[MeanShape, ...]:
    from skimage.measure import find_contours

    samples = analysis.inputs
    classes = analysis.classes
    shapes = []
    for code in np.flatnonzero(classes.sizes[:-1])[:MAX_MEAN_SHAPES].tolist() or [-1]:
        members = np.flatnonzero(classes.codes == code)
        parts = iter_blocks(len(members), samples.block_rows, "Averaging the shapes", progress)
        mean = sum(samples.values(members[part]).sum(axis=0) for part in parts) / len(members)
        if lines := find_contours(np.pad(np.reshape(mean, samples.shape), 1), 0.5):
            shapes.append(MeanShape(code, max(lines, key=len)[:, ::-1] - 0.5))
    return tuple(shapes)


TOOL = Tool(
    compute_mean_shapes,
    lambda analysis, view: (analysis.inputs, analysis.classes),
    "Averaging the shapes…",
    lambda shapes: "" if shapes else "The shapes are too unlike to have a mean.",
    name="mean_shapes",
    applies_to=lambda analysis: analysis.feature_kind.has_outlines,
)


@TOOL.figure("mean_shapes", "Mean shapes")
def shapes_figure(analysis: Analysis, view: View, shapes: tuple[MeanShape, ...]) -> d.Drawing:
    colors = choose_coloring(analysis).colors if analysis.has_classes else (palette.SAMPLE_COLOR,)
    names = analysis.classes.names
    lines = tuple(d.Line(shape.outline[:, 0], shape.outline[:, 1], colors[shape.code]) for shape in shapes)
    x, y = (padded_range(np.concatenate([shape.outline[:, axis] for shape in shapes])) for axis in (0, 1))
    plot = d.Plot(lines, d.Axis(range=x, kind="bare"), d.Axis(range=y[::-1], kind="bare"), equal=True)
    entries = tuple(
        d.LegendEntry(
            f"{names[shape.code]} ({analysis.classes.sizes[shape.code]:,})", colors[shape.code], "line"
        )
        for shape in shapes
        if shape.code >= 0
    )
    count_note = truncation_note(MAX_MEAN_SHAPES, len(analysis.classes.counts()))
    note = join_sentences(
        "Half of the silhouettes reach to each line", count_note and f"{count_note} classes"
    )
    return d.Drawing.of(plot, d.Legend("Class", entries) if entries else None, note=note)


@TOOL.table("mean_shapes", "class,x,y")
def shapes_table(analysis: Analysis, view: View, shapes: tuple[MeanShape, ...]) -> TableColumns:
    names = [(*analysis.classes.names, "")[shape.code] for shape in shapes for _ in shape.outline]
    return names, np.concatenate([np.empty((0, 2)), *(shape.outline for shape in shapes)])
