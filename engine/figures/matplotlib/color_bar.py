"""An upright colour bar, with its numbers and its label."""

import numpy as np

from engine.figures import drawing as d
from engine.figures.color_maps import color_table
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, text_width, wrap_text
from engine.figures.scales import choose_ticks, tick_text

GAP_EMS, THICKNESS_EMS, MAX_LENGTH_EMS = 0.8, 0.9, 22  # times the size of the text


def _ticks(bar: d.ColorBar, most: float) -> list[tuple[float, str]]:
    """Each with its share of the way up."""
    if bar.ticks:
        return list(zip(np.linspace(0, 1, len(bar.ticks)).tolist(), bar.ticks, strict=True))
    high = bar.high if bar.high > bar.low else bar.low + 1
    found = choose_ticks(d.Axis(), bar.low, high, most)
    return [((tick - bar.low) / (high - bar.low), tick_text(d.Axis(), tick)) for tick in found]


def _lay_out_text(
    bar: d.ColorBar, size: float, room: float
) -> tuple[list[tuple[float, str]], float, list[str]]:
    ticks = _ticks(bar, min(6, max(3, room / size / 3.5)))
    return (
        ticks,
        max((text_width(text, size) for _, text in ticks), default=0),
        wrap_text(bar.label, size, room, 2),
    )


def bar_width(bar: d.ColorBar, size: float, room: float) -> float:
    """`room` is the height that it may take."""
    _, digits, label = _lay_out_text(bar, size, room)
    return digits + size * (GAP_EMS + THICKNESS_EMS + 0.9 + LINE_HEIGHT_EMS * len(label))


def paint_bar(surface: Surface, bar: d.ColorBar, left: float, box: PageBox) -> None:
    """In the middle of the box's height."""
    size, middle = surface.size, box.bottom + box.height / 2
    (ticks, digits, label), length = (
        _lay_out_text(bar, size, box.height),
        min(0.75 * box.height, MAX_LENGTH_EMS * size),
    )
    strip = PageBox(left + GAP_EMS * size, middle - length / 2, THICKNESS_EMS * size, length)
    surface.image_in_box(color_table(bar.color_map)[::-1, None], strip)
    surface.rectangle(strip, fill=False, ec=d.INK, lw=0.4 * surface.scale)
    right = strip.left + strip.width
    for share, text in ticks:
        height = strip.bottom + share * length
        surface.rectangle(PageBox(right, height, 0.25 * size, 0), ec=d.INK, lw=0.5 * surface.scale)
        surface.text(right + 0.45 * size, height - 0.36 * size, text)
    for at, line in enumerate(label):
        x = right + digits + size * (0.7 + LINE_HEIGHT_EMS * (at + 0.75))
        surface.text(x, middle, line, rotation=90, rotation_mode="anchor", ha="center")
