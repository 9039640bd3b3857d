"""What is written along an axis: as many numbers or names as there is room for."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from matplotlib.axis import Axis as DrawnAxis

from engine.figures.captions import shorten_names
from engine.figures.drawing import Axis, Range
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, fit_names_to_width, text_width, wrap_text
from engine.figures.scales import choose_ticks, tick_text

TICK_GAP_EMS, OVERHANG_EMS = 0.7, 1.0
"""Times the size of the text: from an axis to its numbers, and how far the last may pass its end."""


@dataclass(frozen=True)
class AxisText:
    positions: list[float]
    texts: list[str]
    upright: bool  # turned, to stand on end
    tick_depth: float  # of the texts, in points from the axis
    label: list[str]  # its lines
    depth: float  # of all

    def apply(self, drawn: DrawnAxis, axis: Axis) -> None:
        places = [10**place for place in self.positions] if axis.kind == "log" else self.positions
        drawn.set_ticks(places, self.texts, rotation=90 * self.upright)
        drawn.set_ticks([], minor=True)
        if axis.names:
            drawn.set_tick_params(length=0)


def lay_out_axis(axis: Axis, ends: Range, length: float, cell: Range, size: float, beside: bool) -> AxisText:
    """For an axis of this `length`, in a `cell` that is so long and deep. It is below, or else `beside`."""
    low, high = sorted(ends)
    places, texts, upright = list[float](), list[str](), False
    if names := [(place, name) for place, name in axis.names if low <= place <= high]:
        pitch = length * (abs(names[1][0] - names[0][0]) / (high - low) if len(names) > 1 else 1)
        widest = max(text_width(name[:80], size) for name in shorten_names([name for _, name in names]))
        upright = not beside and widest > pitch - 0.5 * size
        step = ceil(1.05 * size / pitch) if upright or beside else 1
        if step == 1 or not axis.all_names_or_none:
            places = [place for place, _ in names[::step]]
            room = 0.3 * cell[1] if upright or beside else pitch - 0.5 * size
            texts = fit_names_to_width([name for _, name in names[::step]], size, room)
    elif axis.kind != "bare" and not axis.names:
        places, texts = _choose_number_ticks(axis, low, high, length, size, beside)
    if not (beside or upright):
        limit = length + OVERHANG_EMS * size
        along = ((place - ends[0]) / (ends[1] - ends[0]) * length for place in places)
        texts = [
            text * bool(at + text_width(text, size) / 2 <= limit)
            for at, text in zip(along, texts, strict=True)
        ]
    texts = [text * axis.numbered for text in texts]
    reach = (
        max((text_width(text, size) for text in texts), default=0) if beside or upright else size * any(texts)
    )
    reach += size * (TICK_GAP_EMS if any(texts) else 0.3)
    label = wrap_text(axis.label * axis.numbered, size, cell[0], 2)
    return AxisText(places, texts, upright, reach, label, reach + size * (LINE_HEIGHT_EMS * len(label) + 0.2))


def _choose_number_ticks(
    axis: Axis, low: float, high: float, length: float, size: float, beside: bool
) -> tuple[list[float], list[str]]:
    most = min(max(length / size / (2.2 if beside else 3), 2.5), 9)
    while True:
        places = choose_ticks(axis, low, high, most)
        texts = [tick_text(axis, place) for place in places]
        room = min((b - a for a, b in pairwise(places)), default=high - low)
        needed = (
            size * 1.2 if beside else max((text_width(text, size) for text in texts), default=0) + size / 2
        )
        if len(places) < 2 or room / (high - low) * length >= needed:
            return places, texts
        most /= 1.4
