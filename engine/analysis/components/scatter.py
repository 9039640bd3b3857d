"""The scatter plot of the samples' scores on two components."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.data.ordering import choose_series, ordered_samples_by_class
from engine.analysis.options import View
from engine.analysis.plotting.coloring import (
    MAX_CATEGORIES,
    SCATTER_SIZE,
    Coloring,
    choose_coloring,
    selected_entry,
)
from engine.analysis.plotting.thumbnails import sample_tiles
from engine.analysis.tool import TableColumns, tool_without_computation
from engine.core.dataset import Array, Column
from engine.core.outputs import ColumnBlock
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences, padded_range
from engine.figures.resolve import indices_in_range
from engine.methods.permutation import SIGNIFICANCE_LEVEL
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

MAX_GRID_COMPONENTS = 4  # The scatter grid plots this many components against each other.
SCORE_HEADER_PATTERN = r"(,pc\d+)+"
TOOL = tool_without_computation(name="scatter")


@TOOL.figure("scatter", "Projection scatter")
def scatter_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    return draw_scatter(analysis, view)


def draw_scatter(
    analysis: Analysis,
    view: View,
    marks: Sequence[d.Marks] = (),
    entries: Sequence[d.LegendEntry] = (),
    coordinates: Coordinates | None = None,
) -> d.Drawing:
    """Draw the scatter with any extra marks, in a range that includes those marks.

    Pass `coordinates` to plot other points than the analysis's scores.
    """
    coordinates = coordinates or analysis.coordinates
    colors = choose_coloring(analysis, view.color_by)
    x, y = coordinates.column(view.x), coordinates.column(view.y)
    # While the t-SNE map is shown, `scatter_range` belongs to the map. Ignore it when plotting the scores.
    if view.map and coordinates is analysis.coordinates:
        view = replace(view, scatter_range=None)
    x_range, y_range = view.scatter_range or (
        padded_range(np.concatenate([[x.min(), x.max()], *(mark.x for mark in marks)])),
        padded_range(np.concatenate([[y.min(), y.max()], *(mark.y for mark in marks)])),
    )
    points, selected = colors.points(x, y, view)
    thumbnail_layers = (
        [d.Pictures(sample_tiles(analysis, View(color_by=view.color_by), np.arange(len(x))))]
        if view.thumbnails
        else []
    )
    axes = d.Axis(coordinates.label(view.x), x_range), d.Axis(coordinates.label(view.y), y_range)
    n_visible = len(indices_in_range(points, x_range, y_range)) if view.scatter_range else len(x)
    zoomed = f"Zoomed to {n_visible:,} of {analysis.format_count(len(x))}" if n_visible < len(x) else ""
    shows_ellipses = view.ellipses and can_show_ellipses(analysis, colors)
    means = (
        analysis.cached_call("ellipses", _ellipses, x, y, colors.groups, colors.colors)
        if shows_ellipses
        else ()
    )
    explanation = "Ringed dots are the means, and ellipses their 95% confidence regions" if means else ""
    if means and is_recording(analysis):
        explanation += ", if the frames are independent"
    equal_scale_height = SCATTER_SIZE[0] * (y_range[1] - y_range[0]) / (x_range[1] - x_range[0])
    paths = _paths(analysis, view, x, y) if view.paths else []
    if paths:
        each = " of each class" if analysis.has_classes else ""
        explanation = join_sentences(
            explanation, f"Lines join the samples{each} by {choose_series(analysis, view).title}"
        )
    return d.Drawing.of(
        d.Plot((*paths, points, *thumbnail_layers, *means, selected, *marks), *axes, equal=view.equal),
        colors.legend(*selected_entry(view), *entries, symbols=True),
        (
            SCATTER_SIZE[0],
            min(SCATTER_SIZE[1], max(2.8, equal_scale_height + 0.5)) if view.equal else SCATTER_SIZE[1],
        ),
        note=join_sentences(coordinates.note, colors.note, explanation, zoomed),
        brief=join_sentences(coordinates.note, explanation),
    )


@TOOL.figure("scatter_grid", "Components against each other", lambda analysis: analysis.coordinates.count > 2)
def scatter_grid_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    """Draw a scatter plot for each pair of components, in a triangular grid.

    With equal scales, all axes span ranges of the same length.
    """
    coordinates = analysis.coordinates
    colors = choose_coloring(analysis, view.color_by)
    count = min(coordinates.count, MAX_GRID_COMPONENTS)
    gap = d.Plot((), d.Axis(kind="bare"), d.Axis(kind="bare"))
    ranges = [padded_range(coordinates.column(axis)) for axis in range(count)]
    half = max(high - low for low, high in ranges) / 2
    ranges = [(sum(limits) / 2 - half, sum(limits) / 2 + half) for limits in ranges] if view.equal else ranges

    def plot(x: int, y: int) -> d.Plot:
        x_axis, y_axis = (
            d.Axis(coordinates.label(axis), ranges[axis], numbered=outer)
            for axis, outer in ((x, y == count - 1), (y, x == 0))
        )
        points = colors.points(coordinates.column(x), coordinates.column(y), view)
        return d.Plot(points, x_axis, y_axis, equal=view.equal)

    plots = tuple(plot(x, y) if x < y else gap for y in range(1, count) for x in range(count - 1))
    return d.Drawing(
        d.Panels(plots, count - 1, (6.0, 5.8)),
        colors.legend(*selected_entry(view), symbols=True),
        note=join_sentences(coordinates.note, colors.note),
        brief=join_sentences(coordinates.note),
    )


def can_show_ellipses(analysis: Analysis, colors: Coloring) -> bool:
    """Return whether confidence ellipses make sense for the coloured groups.

    Ellipses would mislead for clusters, and for classes that were used to fit the method. Such groups look
    different even in random data.
    """
    return not (colors.scale or colors.title in ("", "Cluster") or analysis.method.needs_classes)


def _paths(analysis: Analysis, view: View, x: Array, y: Array) -> list[d.Line]:
    """Return one line per class. Each line joins the samples of its class in order."""
    colors = palette.colors(len(analysis.classes.names))
    line_colors = (
        colors
        if choose_coloring(analysis, view.color_by).title == "Class"
        else (palette.UNLABELLED,) * len(colors)
    )
    return [
        d.Line(x[run], y[run], line_colors[code], thin=True)
        for code, run in ordered_samples_by_class(analysis, view)[:MAX_CATEGORIES]
    ]


def _ellipses(x: Array, y: Array, groups: Column, colors: tuple[str, ...]) -> tuple[d.Layer, ...]:
    """Return layers that mark each group's mean.

    A group with four or more samples also gets a Hotelling ellipse.
    """
    layers = list[d.Layer]()
    angles = np.linspace(0, 2 * np.pi, 73)
    for code in np.flatnonzero(groups.sizes[:-1])[:MAX_CATEGORIES].tolist():
        points = np.stack([x, y])[:, groups.codes == code]
        mean = points.mean(axis=1, keepdims=True)
        count = points.shape[1]
        if count > 3:
            # The quantile of F with 2 and n − 2 degrees of freedom has a closed form.
            radius = np.sqrt((count - 1) / count * (SIGNIFICANCE_LEVEL ** (-2 / (count - 2)) - 1))
            variances, axes = np.linalg.eigh(np.cov(points))
            rim = mean + radius * (axes * np.sqrt(variances.clip(0))) @ np.stack(
                [np.cos(angles), np.sin(angles)]
            )
            layers.append(d.Line(rim[0], rim[1], colors[code]))
        layers += [
            d.Marks(mean[0], mean[1], "dot", colors[code]),
            d.Marks(mean[0], mean[1], "ring", colors[code]),
        ]
    return tuple(layers)


def score_block(analysis: Analysis, points: Array) -> ColumnBlock:
    """Return the first k columns of `points` as table columns with the titles pc1, pc2 and so on."""
    points = points[:, : analysis.k[-1]]
    return ColumnBlock([f"pc{axis + 1}" for axis in range(points.shape[1])], points)


@TOOL.table("scores", "file,class,cluster", SCORE_HEADER_PATTERN)
def scores_table(analysis: Analysis, view: View, _: None) -> TableColumns:
    clusters = analysis.clustering.clusters.texts() if analysis.clustering else [""] * len(analysis)
    return (
        analysis.files(),
        analysis.classes.texts(),
        clusters,
        score_block(analysis, analysis.coordinates.points),
    )
