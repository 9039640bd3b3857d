"""Plots: their axes, and their places in the figure."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from engine.figures.drawing import Counts, Panels, Plot, Range
from engine.figures.matplotlib.axes import OVERHANG_EMS, AxisText, lay_out_axis
from engine.figures.matplotlib.layers import paint_layers, place_layers
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, fit_names_to_width, text_width
from engine.figures.scales import axis_range, widen_to_equal_units

MAX_WIDENING_NAMES = 30  # of columns, that are worth a wider plot
MIN_PLOT_SIZE_EMS = 12.0, 9  # the width and height of one of several plots, times the size of the text


@dataclass(frozen=True)
class _PlotLayout:
    width: float
    height: float
    x: Range
    y: Range
    below: AxisText
    beside: AxisText


def fit_panels(panels: Panels, width: float, height: float, size: float) -> Panels:
    """As many of the plots as have room."""
    plot, wide, high = panels.plots[0], *MIN_PLOT_SIZE_EMS
    if counts := plot.first(Counts):  # which are what such a plot is for
        wide = 8 + counts.texts.shape[1] * (text_width(max(counts.texts.ravel().tolist(), key=len), 1) + 0.3)
    elif 4 < len(plot.x.names) <= MAX_WIDENING_NAMES:
        wide, high = max(wide, 6 + 1.1 * len(plot.x.names)), high + 5
    across, down = max(1, int(width / size / wide)), max(1, int(height / size / high))
    if not panels.min_plots or (panels.columns <= across and len(panels.plots) <= panels.columns * down):
        return panels
    down = 1 if panels.columns == len(panels.plots) else down  # those that stand side by side stay so
    plots = panels.plots[: max(panels.min_plots, across * down)]
    return replace(panels, plots=plots, columns=ceil(len(plots) / min(down, ceil(len(plots) / across))))


def paint_panels(surface: Surface, panels: Panels, box: PageBox) -> PageBox:
    """Returns the box that they fill. matplotlib's own layout would take as long as all the drawing."""
    size, columns = surface.size, panels.columns
    rows = ceil(len(panels.plots) / columns)
    cell, right = (box.width / columns, box.height / rows), OVERHANG_EMS * size
    top = size * (1.6 if any(plot.title for plot in panels.plots) else 0.6)
    lefts, feet, ends = (
        np.zeros(columns),
        np.zeros(rows),
        [(axis_range(p, "x"), axis_range(p, "y")) for p in panels.plots],
    )
    # The writing depends on the room, and the room on the writing. Margins only grow, so this ends.
    while True:
        room = (box.width - lefts.sum()) / columns - right, (box.height - feet.sum()) / rows - top
        area = max(room[0], size), max(room[1], size)
        # A label may be longer than its axis, unless it has a neighbour.
        spans = (
            (area[0] + size / 2 if columns > 1 else cell[0], cell[1]),
            (area[1] if rows > 1 else cell[1], cell[0]),
        )
        frames = [
            _lay_out_plot(plot, *own, area, spans, size) for plot, own in zip(panels.plots, ends, strict=True)
        ]
        before = lefts.sum() + feet.sum()
        for at, frame in enumerate(frames):
            lefts[at % columns] = max(lefts[at % columns], frame.beside.depth)
            feet[at // columns] = max(feet[at // columns], frame.below.depth)
        if lefts.sum() + feet.sum() == before:
            break
    wide, high = max(frame.width for frame in frames), max(frame.height for frame in frames)
    width, height = lefts.sum() + columns * (wide + right), feet.sum() + rows * (high + top)
    filled = PageBox(
        box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height
    )
    titles = fit_names_to_width(
        [plot.title for plot in panels.plots], size, min(cell[0], width / columns) - size / 2
    )
    for at, (plot, frame, title) in enumerate(zip(panels.plots, frames, titles, strict=True)):
        row, column = divmod(at, columns)
        left = filled.left + lefts[: column + 1].sum() + column * (wide + right)
        bottom = filled.bottom + height - feet[:row].sum() - (row + 1) * (high + top)
        if plot.layers:  # one without is a gap
            own = PageBox(
                left - lefts[column], bottom - feet[row], lefts[column] + wide + right, feet[row] + high + top
            )
            area_of = PageBox(left, bottom, frame.width, frame.height)
            _paint_plot(surface, replace(plot, title=title), frame, area_of, own if at or frames[1:] else box)
    return filled


def _lay_out_plot(
    plot: Plot, x: Range, y: Range, area: Range, spans: tuple[Range, Range], size: float
) -> _PlotLayout:
    width, height = area
    if plot.equal and plot.tight:
        unit = min(width / abs(x[1] - x[0]), height / abs(y[1] - y[0]))
        width, height = max(unit * abs(x[1] - x[0]), 0.01), max(unit * abs(y[1] - y[0]), 0.01)
    elif plot.equal:
        x, y = widen_to_equal_units(x, y, width, height)
    below = lay_out_axis(plot.x, x, width, spans[0], size, False)
    return _PlotLayout(width, height, x, y, below, lay_out_axis(plot.y, y, height, spans[1], size, True))


def _paint_plot(surface: Surface, plot: Plot, frame: _PlotLayout, area: PageBox, cell: PageBox) -> None:
    axes, size = surface.figure.add_axes(surface.fraction(area), autoscale_on=False), surface.size
    for axis, ends, written, drawn, side, limit, scale in (
        (plot.x, frame.x, frame.below, axes.xaxis, "bottom", axes.set_xlim, axes.set_xscale),
        (plot.y, frame.y, frame.beside, axes.yaxis, "left", axes.set_ylim, axes.set_yscale),
    ):
        if axis.kind == "log":
            scale("log")
        written.apply(drawn, axis)
        limit(*(10**end if axis.kind == "log" else end for end in ends))
        axes.spines[side].set_visible(axis.kind != "bare" and not (side == "left" and plot.x.span))
        if bounds := axis.span or (axis.kind == "height" and (0, ends[1])):
            axes.spines[side].set_bounds(*bounds)
        drawn.set_label_text("\n".join(written.label), linespacing=LINE_HEIGHT_EMS - 0.15)

    def centred(lines: list[str], start: float, length: float, low: float, room: float) -> float:
        """On the plot, as far as the cell allows."""
        half = max((text_width(line, size) for line in lines), default=0) / 2
        return min(max(start + length / 2, low + half), low + room - half)

    x = centred(frame.below.label, area.left, area.width, cell.left, cell.width)
    y = centred(frame.beside.label, area.bottom, area.height, cell.bottom, cell.height)
    axes.xaxis.set_label_coords(x, area.bottom - frame.below.tick_depth - 0.3 * size, surface.points)
    axes.yaxis.set_label_coords(area.left - frame.beside.tick_depth - 0.3 * size, y, surface.points)
    x = centred([plot.title], area.left, area.width, cell.left, cell.width)
    axes.set_title(plot.title, x=(x - area.left) / area.width, y=1)
    paint_layers(surface, axes, plot.layers, area)
    place_layers(surface, axes, plot.layers, area)
