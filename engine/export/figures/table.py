"""The figures of a table, whose samples are rows of numbers and no pictures."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from engine.analysis.reconstruction import reconstruct
from engine.dataset import Array
from engine.display import palette
from engine.display.principal_axes import EXPLANATION, column_names, principal_axes
from engine.display.samples import coloring, grid_order
from engine.display.view import View
from engine.export.figures import parts
from engine.export.figures.drawing import (
    INK,
    Arrow,
    Axis,
    Bars,
    Branches,
    Drawing,
    Entry,
    Label,
    Layer,
    Legend,
    Line,
    Marks,
    Panels,
    Plot,
    Points,
    Rule,
)
from engine.export.figures.pictures import grid_note
from engine.export.figures.plots import cluster_note, selection_rings
from engine.export.figures.titles import TITLES
from engine.result import Analysis, rank_text

MOST_LOADINGS = 6
MOST_ROWS = 300
MOST_BARS = 200
NEGATIVE, POSITIVE, PALE = "#e08214", "#6a559b", "#b9cfe4"


def axes(analysis: Analysis, view: View) -> Drawing:
    found, colors = (
        principal_axes(analysis, view.columns, (view.x, view.y)),
        coloring(analysis, view.color_by),
    )
    x, y = found.points.T
    rings, more = selection_rings(analysis, view, x, y)
    layers: list[Layer] = [Points(x, y, colors.groups.codes, colors.colors), *rings]
    for name, arrow in zip(found.arrow_names, found.arrows, strict=True):
        tip = found.mean + arrow
        layers.append(Arrow(tuple(found.mean), tuple(tip)))
        layers.append(Label(tip[0], tip[1], name, tuple(np.copysign(2, arrow))))
    layers.append(Marks(found.mean[:1], found.mean[1:], "dot"))
    original = Plot(tuple(layers), Axis(found.names[0]), Axis(found.names[1]), "Original columns", True)

    coordinates = analysis.coordinates
    x, y = coordinates.column(view.x), coordinates.column(view.y)
    rotated = Plot(
        (
            Rule(0),
            Rule(0, True),
            Points(x, y, colors.groups.codes, colors.colors),
            *selection_rings(analysis, view, x, y)[0],
        ),
        Axis(coordinates.label(view.x)),
        Axis(coordinates.label(view.y)),
        "Projection",
        True,
    )
    legend = parts.legend_of(colors, True, (Entry("Mean", INK, "dot"), *more))
    note = parts.sentences(EXPLANATION, cluster_note(analysis, colors))
    return Drawing("axes", TITLES["axes"], Panels((original, rotated), 2, (7.0, 3.6)), legend, note=note)


def rows(analysis: Analysis, view: View) -> Drawing:
    order, colors = grid_order(analysis, view), coloring(analysis, "class")
    shown = parts.spread(order, MOST_ROWS)
    values, x = analysis.samples.values(shown), column_axis(analysis)
    columns = parts.spread(np.arange(analysis.samples.size), 1000)
    lines = np.stack(np.broadcast_arrays(columns + 1, values[:, columns]), axis=2)
    codes = colors.groups.codes[shown]
    layer: Layer = Branches(lines, codes, colors.colors)
    if len(columns) == 1:
        layer = Points(lines[:, 0, 0], lines[:, 0, 1], codes, colors.colors)
    legend = parts.legend_of(replace(colors, groups=colors.groups.take(shown))) if len(shown) else None
    note = parts.sentences(grid_note(analysis, view, len(shown), len(order)), "Each line is one row")
    return Drawing("images", "Rows", Panels((Plot((layer,), x, Axis("Value")),)), legend, note=note)


def loadings(analysis: Analysis, view: View) -> Drawing:
    model = analysis.model
    count = min(max(analysis.k[0], 2), model.made[0], MOST_LOADINGS - 1)
    limit, x = 1.08 * float(np.abs(model.axes[:count]).max()), column_axis(analysis)
    plots = [Plot((Rule(0), _bars(model.mean, PALE)), x, Axis("Value"), "Mean")]
    for index, axis in enumerate(model.axes[:count]):
        layers = (Rule(0), _bars(axis.clip(min=0), POSITIVE), _bars(axis.clip(max=0), NEGATIVE))
        plots.append(Plot(layers, x, Axis("Loading", (-limit, limit)), analysis.coordinates.label(index)))
    note = f"The first {count} of k = {analysis.k[0]}." if count < analysis.k[0] else ""
    return Drawing("eigenimages", "Loadings", _small_multiples(plots), note=note)


def reconstruction(analysis: Analysis, view: View) -> Drawing:
    samples = parts.to_rebuild(analysis, view)
    results = [reconstruct(analysis, sample, analysis.k) for sample in samples]
    names = [parts.short_name(analysis.file(sample)) for sample in samples]
    body, legend = rebuilt_panels(
        analysis,
        [f"{name}, {result.quality}" for name, result in zip(names, results, strict=True)],
        [result.original for result in results],
        [result.rebuilt for result in results],
    )
    return Drawing("reconstruction", TITLES["reconstruction"], body, legend)


def rebuilt_panels(
    analysis: Analysis, titles: Sequence[str], originals: Sequence[Array], rebuilt: Sequence[Array]
) -> tuple[Panels, Legend]:
    key = (Entry("Original", PALE), Entry(f"k = {rank_text(analysis.k)}", palette.MARKER, "dot"))
    return _against(analysis, titles, originals, rebuilt), Legend("", key)


def _against(
    analysis: Analysis, titles: Sequence[str], bars: Sequence[Array], dots: Sequence[Array]
) -> Panels:
    """A small plot for each row of values, all on one scale."""
    both = np.array([*bars, *dots])
    low, high = min(0, float(both.min())), max(0, float(both.max()))
    y = Axis("Value", (low - 0.06 * (high - low) * (low < 0), high + 0.06 * (high - low) or 1))
    x, places, plots = column_axis(analysis), np.arange(1, both.shape[1] + 1), []
    for index, title in enumerate(titles):
        layers = [_bars(bars[index], PALE)]
        if len(places) > 30:
            layers.append(Line(places, dots[index], palette.MARKER))
        else:
            layers.append(Marks(places, dots[index], "dot", palette.MARKER))
        plots.append(Plot(tuple(layers), x, y, title))
    return _small_multiples(plots)


def column_axis(analysis: Analysis) -> Axis:
    names = column_names(analysis)
    named = tuple(enumerate(names, 1)) if analysis.dataset.columns and len(names) <= MOST_BARS else ()
    return Axis("" if named else "Column", (0.4, len(names) + 0.6), "whole", named)


def _bars(values: Array, color: str) -> Layer:
    places = np.arange(1, len(values) + 1)
    return Bars(places, values, color) if len(values) <= MOST_BARS else Line(places, values, color)


def _small_multiples(plots: Sequence[Plot]) -> Panels:
    wide = len(plots[0].x.names) > 12
    columns = min(len(plots), 2 if wide or len(plots) == 4 else 3 if len(plots) < 10 else 4)
    height = 1.9 + 0.05 * min(max((len(name) for _, name in plots[0].x.names), default=0), 24)
    width = 7.0 if wide else min(7.5, 1 + 2.0 * columns)
    return Panels(tuple(plots), columns, (width, min(9.5, 0.3 + height * ceil(len(plots) / columns))))
