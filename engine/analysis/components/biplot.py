"""The biplot: a scatter of a table's rows, with an arrow for the loadings of each column."""

import numpy as np

from engine.analysis.components.scatter import SCORE_HEADER_PATTERN, score_block
from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE, choose_coloring, selected_entry
from engine.analysis.plotting.column_plots import column_names
from engine.analysis.tool import TableColumns, tool_without_computation
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences, padded_range
from engine.pipeline.result import Analysis

MAX_ARROWS = 12
TOOL = tool_without_computation(lambda analysis: not analysis.has_images, name="biplot")


@TOOL.figure("biplot", "Biplot")
def biplot_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    """Draw the biplot.

    Both axes have the same scale, so projecting a row on to a column's arrow estimates the row's value in
    that column.
    """
    coordinates = analysis.coordinates
    colors = choose_coloring(analysis, view.color_by)
    axes = analysis.model.axes
    x, y = coordinates.column(view.x), coordinates.column(view.y)
    loadings = np.stack(
        [axes[index] if index < len(axes) else np.zeros(axes.shape[1]) for index in (view.x, view.y)], axis=1
    )
    lengths = np.hypot(*loadings.T)
    names = column_names(analysis)
    longest = np.argsort(-lengths, kind="stable")[:MAX_ARROWS]
    stretch = float(f"{0.85 * np.hypot(x, y).max() / (lengths.max() or 1):.2g}") or 1
    tips = stretch * loadings[longest]
    x_range = padded_range(np.r_[x.min(), x.max(), tips[:, 0]], 0.12)
    y_range = padded_range(np.r_[y.min(), y.max(), tips[:, 1]], 0.12)
    layers: list[d.Layer] = [d.Rule(0), d.Rule(0, True), *colors.points(x, y, view)]
    placed: list[tuple[Array, float]] = []
    for column, tip in zip(longest.tolist(), tips, strict=True):
        # If arrows nearly coincide, stack their labels so that the labels do not overlap.
        near = [rise for other, rise in placed if np.hypot(*(other - tip)) < 0.1 * stretch * lengths.max()]
        placed.append((tip, max(near, default=-7) + 9))
        offset = float(np.copysign(3, tip[0])), float(np.copysign(placed[-1][1], tip[1]))
        layers += [d.Arrow((0, 0), tuple(tip)), d.Label(tip[0], tip[1], names[column], offset)]
    plot = d.Plot(
        tuple(layers),
        d.Axis(coordinates.label(view.x), x_range),
        d.Axis(coordinates.label(view.y), y_range),
        equal=True,
    )
    arrows_note = (
        f"The {len(longest)} longest of {len(names):,} are shown" if len(longest) < len(names) else ""
    )
    note = join_sentences(f"Arrows are the columns' loadings, times {stretch:g}", arrows_note, colors.note)
    return d.Drawing.of(plot, colors.legend(*selected_entry(view), symbols=True), SCATTER_SIZE, note=note)


@TOOL.table("loadings", "column", SCORE_HEADER_PATTERN)
def loadings_table(analysis: Analysis, view: View, _: None) -> TableColumns:
    return column_names(analysis), score_block(analysis, analysis.model.axes.T)
