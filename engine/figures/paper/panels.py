"""Plots: their axes, and their places in the figure."""

from math import ceil

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.axis import YAxis
from matplotlib.layout_engine import ConstrainedLayoutEngine

from engine.figures.drawing import Axis, Panels, Plot
from engine.figures.paper.layers import paint_layers, place_layers
from engine.figures.paper.lettering import fitted, width_of
from engine.figures.paper.surface import SMALL, TEXT, Box, Surface


def paint_panels(surface: Surface, panels: Panels, box: Box) -> Box:
    """Returns the box around the plots' own areas."""
    figure, rows = surface.figure, ceil(len(panels.plots) / panels.columns)
    cell = Box(0, 0, box.width / panels.columns, box.height / rows)
    grid = figure.add_gridspec(rows, panels.columns)
    drawn = [figure.add_subplot(grid[index]) for index in range(len(panels.plots))]
    for axes, plot in zip(drawn, panels.plots, strict=True):
        paint_layers(surface, axes, plot.layers, cell)
        _frame(surface, axes, plot, cell)
    pad = 2 * surface.scale / 72
    layout = ConstrainedLayoutEngine(
        w_pad=pad, h_pad=pad, wspace=0.05, hspace=0.05, rect=surface.fraction(box)
    )
    layout.execute(figure)
    for axes, plot in zip(drawn, panels.plots, strict=True):
        if plot.equal:
            # A matrix keeps its limits and gives up room; a scatter keeps its room and shows more.
            axes.set_aspect("equal", adjustable="box" if plot.x.range else "datalim")
            axes.apply_aspect()
    if any(plot.equal and not plot.x.range for plot in panels.plots):  # showing more has changed its ticks
        layout.execute(figure)
        for axes in drawn:
            axes.apply_aspect()
    boxes = [surface.box_of(axes) for axes in drawn]
    for axes, plot, own in zip(drawn, panels.plots, boxes, strict=True):
        _refit_labels(surface, axes, plot, own)
        place_layers(surface, axes, plot.layers, own)
    left, bottom = min(own.left for own in boxes), min(own.bottom for own in boxes)
    right, top = max(own.left + own.width for own in boxes), max(own.bottom + own.height for own in boxes)
    return Box(left, bottom, right - left, top - bottom)


def _frame(surface: Surface, axes: Axes, plot: Plot, cell: Box) -> None:
    for axis, side, limit, scale in (
        (plot.x, "bottom", axes.set_xlim, axes.set_xscale),
        (plot.y, "left", axes.set_ylim, axes.set_yscale),
    ):
        if axis.kind == "log":
            scale("log")
        if axis.range:
            limit(*axis.range)
        axes.spines[side].set_visible(axis.kind != "bare")
    _numbers(axes.xaxis, plot.x)
    _numbers(axes.yaxis, plot.y)
    if span := plot.x.span:
        ticks = ticker.MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(*span)
        axes.set_xticks([tick for tick in ticks if span[0] <= tick <= span[1]])
        axes.spines["bottom"].set_bounds(*span)
        axes.spines["left"].set_visible(False)
    if plot.y.kind == "height" and plot.y.range:
        top = plot.y.range[1]
        axes.set_yticks(
            [
                tick
                for tick in ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top)
                if 0 <= tick <= top
            ]
        )
        axes.spines["left"].set_bounds(0, top)
    square = min(cell.width, cell.height)
    _names(
        axes.xaxis, plot.x, 0.72 * (square if plot.equal else cell.width), 0.36 * cell.height, surface.scale
    )
    _names(
        axes.yaxis, plot.y, 0.72 * (square if plot.equal else cell.height), 0.22 * cell.width, surface.scale
    )
    _refit_labels(surface, axes, plot, cell)


def _refit_labels(surface: Surface, axes: Axes, plot: Plot, box: Box) -> None:
    """A long label is set smaller before it is shortened."""
    labels = ((axes.title, plot.title, box.width), (axes.xaxis.label, plot.x.label, box.width))
    for artist, text, room in (*labels, (axes.yaxis.label, plot.y.label, box.height)):
        size = min(
            TEXT * surface.scale, max(0.6 * TEXT * surface.scale, room / (width_of(text[:200], 1) or 1))
        )
        artist.set(text=fitted(text, size, room), fontsize=size)


def _numbers(drawn: DrawnAxis, axis: Axis) -> None:
    if axis.kind == "bare":
        drawn.set_ticks([])
    elif axis.kind == "whole":
        drawn.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        drawn.set_major_formatter("{x:,.0f}")
    elif axis.kind == "percent":
        drawn.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    elif axis.kind == "log":  # matplotlib's own labels are mathematics, which is turned off
        low, high = drawn.get_view_interval()
        if high < 200 * low and high < 2000:
            drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        drawn.set_major_formatter(
            lambda value, _: (
                f"{value:,.10g}" if value < 1e6 else f"{value:.0e}".replace("e+0", "e").replace("e+", "e")
            )
        )
        drawn.set_minor_formatter(ticker.NullFormatter())


def _names(drawn: DrawnAxis, axis: Axis, length: float, depth: float, scale: float) -> None:
    """Names along an axis about `length` long, reaching out from it by at most `depth`."""
    if not axis.names:
        return
    pitch = length / len(axis.names)
    size = float(np.clip(pitch / 1.1, 4 * scale, SMALL * scale))
    places, names = zip(*axis.names[:: ceil(size / pitch)], strict=True)
    beside = isinstance(drawn, YAxis)
    widest = max(width_of(name[:80], size) for name in names)
    fits = not beside and widest < pitch
    size = size if fits else max(0.75 * size, min(size, size * depth / (widest or 1)))
    labels = [fitted(name, size, pitch if fits else depth) for name in names]
    drawn.set_ticks(places, labels, fontsize=size, rotation=0 if beside or fits else 90)
    drawn.set_tick_params(length=0)
