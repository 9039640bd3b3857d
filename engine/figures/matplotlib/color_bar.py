"""A vertical colour bar, with its numbers and its label."""

import numpy as np

from engine.figures import drawing as d
from engine.figures.color_maps import color_table
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, text_width, wrap_text
from engine.figures.scales import choose_ticks, tick_text

GAP_EMS = 0.8  # The space to the left of the bar.
THICKNESS_EMS = 0.9
MAX_LENGTH_EMS = 22


def _ticks(bar: d.ColorBar, max_steps: float) -> list[tuple[float, str]]:
    """Return each tick's position, from 0 at the bottom to 1 at the top, and its text."""
    if bar.ticks:
        return list(zip(np.linspace(0, 1, len(bar.ticks)).tolist(), bar.ticks, strict=True))
    high = bar.high if bar.high > bar.low else bar.low + 1
    ticks_in_range = choose_ticks(d.Axis(), bar.low, high, max_steps)
    return [((tick - bar.low) / (high - bar.low), tick_text(d.Axis(), tick)) for tick in ticks_in_range]


def _lay_out_text(
    bar: d.ColorBar, size: float, room: float
) -> tuple[list[tuple[float, str]], float, list[str]]:
    """Return the ticks, the width of the widest tick text, and the lines of the label."""
    ticks = _ticks(bar, min(6, max(3, room / size / 3.5)))
    return (
        ticks,
        max((text_width(text, size) for _, text in ticks), default=0),
        wrap_text(bar.label, size, room, 2),
    )


def bar_width(bar: d.ColorBar, size: float, room: float) -> float:
    """Return the width of the bar with its text, in points. `room` is the available height."""
    _, tick_width, label = _lay_out_text(bar, size, room)
    return tick_width + size * (GAP_EMS + THICKNESS_EMS + 0.9 + LINE_HEIGHT_EMS * len(label))


def paint_bar(surface: Surface, bar: d.ColorBar, left: float, box: PageBox) -> None:
    """Paint the bar to the right of `left`, centred vertically in the box."""
    size, middle = surface.size, box.bottom + box.height / 2
    ticks, tick_width, label = _lay_out_text(bar, size, box.height)
    length = min(0.75 * box.height, MAX_LENGTH_EMS * size)
    strip = PageBox(left + GAP_EMS * size, middle - length / 2, THICKNESS_EMS * size, length)
    surface.image_in_box(color_table(bar.color_map)[::-1, None], strip)
    surface.rectangle(strip, fill=False, ec=d.INK, lw=0.4 * surface.scale)
    right = strip.left + strip.width
    for share, text in ticks:
        height = strip.bottom + share * length
        surface.rectangle(PageBox(right, height, 0.25 * size, 0), ec=d.INK, lw=0.5 * surface.scale)
        surface.text(right + 0.45 * size, height - 0.36 * size, text)
    for index, line in enumerate(label):
        x = right + tick_width + size * (0.7 + LINE_HEIGHT_EMS * (index + 0.75))
        surface.text(x, middle, line, rotation=90, rotation_mode="anchor", ha="center")
