"""Each class's mean shape: the line within which half of its silhouettes lie."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import coloring
from engine.analysis.plotting.thumbnails import first_of
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array
from engine.core.progress import Progress, blocks
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import padded, sentences
from engine.pipeline.result import Analysis

MOST = 12


@dataclass(frozen=True, eq=False)
class Shape:
    code: int  # of its class; −1 for the whole of a set without classes
    outline: Array  # (n, 2) x and y in pixels, closed


def mean_shapes(analysis: Analysis, _view: View, progress: Progress) -> tuple[Shape, ...]:
    from skimage.measure import find_contours

    samples, classes, shapes = analysis.samples, analysis.classes, []
    for code in np.flatnonzero(classes.sizes[:-1])[:MOST].tolist() or [-1]:
        members = np.flatnonzero(classes.codes == code)
        parts = blocks(len(members), samples.block_rows, "Averaging the shapes", progress)
        mean = sum(samples.values(members[part]).sum(axis=0) for part in parts) / len(members)
        if lines := find_contours(np.pad(np.reshape(mean, samples.shape), 1), 0.5):
            shapes.append(Shape(code, max(lines, key=len)[:, ::-1] - 0.5))
    return tuple(shapes)


TOOL = Tool(
    mean_shapes,
    lambda analysis, view: (analysis.samples, analysis.classes),
    "Averaging the shapes…",
    lambda shapes: "" if shapes else "The shapes are too unlike to have a mean.",
    name="mean_shapes",
    suits=lambda analysis: analysis.kind.has_outlines,
)


@TOOL.figure("mean_shapes", "Mean shapes")
def shapes_figure(analysis: Analysis, view: View, shapes: tuple[Shape, ...]) -> d.Drawing:
    colors, names = (
        coloring(analysis).colors if analysis.has_classes else (palette.PLAIN,),
        analysis.classes.names,
    )
    lines = tuple(d.Line(one.outline[:, 0], one.outline[:, 1], colors[one.code]) for one in shapes)
    x, y = (padded(np.concatenate([one.outline[:, axis] for one in shapes])) for axis in (0, 1))
    plot = d.Plot(lines, d.Axis(range=x, kind="bare"), d.Axis(range=y[::-1], kind="bare"), equal=True)
    entries = tuple(
        d.Entry(f"{names[one.code]} ({analysis.classes.sizes[one.code]:,})", colors[one.code], "line")
        for one in shapes
        if one.code >= 0
    )
    some = first_of(MOST, len(analysis.classes.counts()))
    note = sentences("Half of the silhouettes reach to each line", some and f"{some} classes")
    return d.Drawing.of(plot, d.Legend("Class", entries) if entries else None, note=note)


@TOOL.table("mean_shapes", "class,x,y")
def shapes_table(analysis: Analysis, view: View, shapes: tuple[Shape, ...]) -> Columns:
    names = [(*analysis.classes.names, "")[one.code] for one in shapes for _ in one.outline]
    return names, np.concatenate([np.empty((0, 2)), *(one.outline for one in shapes)])
