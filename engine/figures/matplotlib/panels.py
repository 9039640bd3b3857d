"""Layout and painting of a grid of plots."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from engine.figures.drawing import Counts, Panels, Plot, Range
from engine.figures.matplotlib.axes import OVERHANG_EMS, AxisText, lay_out_axis
from engine.figures.matplotlib.layers import paint_layers, place_layers
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, fit_names_to_width, text_width
from engine.figures.scales import axis_range, widen_to_equal_units

# A plot can be widened to fit the names on its x axis, but only if there are at most this many names.
MAX_WIDENING_NAMES = 30
MIN_PLOT_SIZE_EMS = 12.0, 9  # The smallest width and height of a plot in a grid.


@dataclass(frozen=True)
class _PlotLayout:
    width: float
    height: float
    x: Range
    y: Range
    below: AxisText
    beside: AxisText


def fit_panels(panels: Panels, width: float, height: float, size: float) -> Panels:
    """Keep as many of the plots as fit into the given width and height, which are in points."""
    plot, plot_width, plot_height = panels.plots[0], *MIN_PLOT_SIZE_EMS
    # A Counts layer writes a number in each cell. The plot must be wide enough to show those numbers.
    if counts := plot.first(Counts):
        plot_width = 8 + counts.texts.shape[1] * (
            text_width(max(counts.texts.ravel().tolist(), key=len), 1) + 0.3
        )
    elif 4 < len(plot.x.names) <= MAX_WIDENING_NAMES:
        plot_width, plot_height = max(plot_width, 6 + 1.1 * len(plot.x.names)), plot_height + 5
    across, down = max(1, int(width / size / plot_width)), max(1, int(height / size / plot_height))
    if not panels.min_plots or (panels.columns <= across and len(panels.plots) <= panels.columns * down):
        return panels
    down = 1 if panels.columns == len(panels.plots) else down  # A single row of plots stays a single row.
    plots = panels.plots[: max(panels.min_plots, across * down)]
    return replace(panels, plots=plots, columns=ceil(len(plots) / min(down, ceil(len(plots) / across))))


def paint_panels(surface: Surface, panels: Panels, box: PageBox) -> PageBox:
    """Paint the plots, and return the part of the box that they fill.

    The layout is computed here, because matplotlib's own layout would take as long as all the drawing.
    """
    size, columns = surface.size, panels.columns
    rows = ceil(len(panels.plots) / columns)
    cell, right = (box.width / columns, box.height / rows), OVERHANG_EMS * size
    top = size * (1.6 if any(plot.title for plot in panels.plots) else 0.6)
    left_margins = np.zeros(columns)
    bottom_margins = np.zeros(rows)
    ends = [(axis_range(plot, "x"), axis_range(plot, "y")) for plot in panels.plots]
    # The layout of the axis text depends on the plot's size. That size depends on the margins that the text
    # needs. So repeat until they agree. The margins never shrink, so the loop ends.
    while True:
        room = (
            (box.width - left_margins.sum()) / columns - right,
            (box.height - bottom_margins.sum()) / rows - top,
        )
        area = max(room[0], size), max(room[1], size)
        # An axis label may be longer than its axis, unless another plot is next to it.
        spans = (
            (area[0] + size / 2 if columns > 1 else cell[0], cell[1]),
            (area[1] if rows > 1 else cell[1], cell[0]),
        )
        layouts = [
            _lay_out_plot(plot, *own, area, spans, size) for plot, own in zip(panels.plots, ends, strict=True)
        ]
        before = left_margins.sum() + bottom_margins.sum()
        for index, layout in enumerate(layouts):
            left_margins[index % columns] = max(left_margins[index % columns], layout.beside.depth)
            bottom_margins[index // columns] = max(bottom_margins[index // columns], layout.below.depth)
        if left_margins.sum() + bottom_margins.sum() == before:
            break
    plot_width, plot_height = (
        max(layout.width for layout in layouts),
        max(layout.height for layout in layouts),
    )
    width, height = (
        left_margins.sum() + columns * (plot_width + right),
        bottom_margins.sum() + rows * (plot_height + top),
    )
    filled = PageBox(
        box.left + (box.width - width) / 2, box.bottom + (box.height - height) / 2, width, height
    )
    titles = fit_names_to_width(
        [plot.title for plot in panels.plots], size, min(cell[0], width / columns) - size / 2
    )
    for index, (plot, layout, title) in enumerate(zip(panels.plots, layouts, titles, strict=True)):
        row, column = divmod(index, columns)
        left = filled.left + left_margins[: column + 1].sum() + column * (plot_width + right)
        bottom = filled.bottom + height - bottom_margins[:row].sum() - (row + 1) * (plot_height + top)
        if plot.layers:  # A plot without layers leaves a gap.
            own = PageBox(
                left - left_margins[column],
                bottom - bottom_margins[row],
                left_margins[column] + plot_width + right,
                bottom_margins[row] + plot_height + top,
            )
            plot_box = PageBox(left, bottom, layout.width, layout.height)
            _paint_plot(
                surface, replace(plot, title=title), layout, plot_box, own if index or layouts[1:] else box
            )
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


def _paint_plot(surface: Surface, plot: Plot, layout: _PlotLayout, area: PageBox, cell: PageBox) -> None:
    axes, size = surface.figure.add_axes(surface.fraction(area), autoscale_on=False), surface.size
    for axis, ends, axis_text, mpl_axis, side, set_limits, set_scale in (
        (plot.x, layout.x, layout.below, axes.xaxis, "bottom", axes.set_xlim, axes.set_xscale),
        (plot.y, layout.y, layout.beside, axes.yaxis, "left", axes.set_ylim, axes.set_yscale),
    ):
        if axis.kind == "log":
            set_scale("log")
        axis_text.apply(mpl_axis, axis)
        set_limits(*(10**end if axis.kind == "log" else end for end in ends))
        axes.spines[side].set_visible(axis.kind != "bare" and not (side == "left" and plot.x.span))
        if bounds := axis.span or (axis.kind == "height" and (0, ends[1])):
            axes.spines[side].set_bounds(*bounds)
        mpl_axis.set_label_text("\n".join(axis_text.label), linespacing=LINE_HEIGHT_EMS - 0.15)

    def centre_text(lines: list[str], start: float, length: float, low: float, room: float) -> float:
        """Return the position that centres the text on the plot, without leaving the plot's grid cell."""
        half = max((text_width(line, size) for line in lines), default=0) / 2
        return min(max(start + length / 2, low + half), low + room - half)

    x = centre_text(layout.below.label, area.left, area.width, cell.left, cell.width)
    y = centre_text(layout.beside.label, area.bottom, area.height, cell.bottom, cell.height)
    axes.xaxis.set_label_coords(x, area.bottom - layout.below.tick_depth - 0.3 * size, surface.points)
    axes.yaxis.set_label_coords(area.left - layout.beside.tick_depth - 0.3 * size, y, surface.points)
    x = centre_text([plot.title], area.left, area.width, cell.left, cell.width)
    axes.set_title(plot.title, x=(x - area.left) / area.width, y=1)
    paint_layers(surface, axes, plot.layers, area)
    place_layers(surface, axes, plot.layers, area)
