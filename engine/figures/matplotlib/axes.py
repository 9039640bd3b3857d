"""The text along an axis: its label, and as many numbers or names as there is room for."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from matplotlib.axis import Axis as DrawnAxis

from engine.figures.captions import shorten_names
from engine.figures.drawing import Axis, Range
from engine.figures.matplotlib.text import LINE_HEIGHT_EMS, fit_names_to_width, text_width, wrap_text
from engine.figures.scales import choose_ticks, tick_text

TICK_GAP_EMS = 0.7  # The distance from an axis to its numbers.
OVERHANG_EMS = 1.0  # How far the last number may extend past the end of its axis.


@dataclass(frozen=True)
class AxisText:
    positions: list[float]
    texts: list[str]
    upright: bool  # Whether the tick texts are rotated by 90 degrees.
    tick_depth: float  # How far the tick texts extend from the axis, in points.
    label: list[str]  # The lines of the axis label.
    depth: float  # How far the tick texts and the label together extend from the axis, in points.

    def apply(self, mpl_axis: DrawnAxis, axis: Axis) -> None:
        """Set the ticks on a matplotlib axis."""
        positions = [10**position for position in self.positions] if axis.kind == "log" else self.positions
        mpl_axis.set_ticks(positions, self.texts, rotation=90 * self.upright)
        mpl_axis.set_ticks([], minor=True)
        if axis.names:
            mpl_axis.set_tick_params(length=0)


def lay_out_axis(axis: Axis, ends: Range, length: float, cell: Range, size: float, beside: bool) -> AxisText:
    """Choose the ticks of an axis, and wrap its label. `length` is the axis's length in points.

    `cell` is the space for the whole plot. Its first size is parallel to this axis, and its second size is
    perpendicular to it. The argument `beside` is True for a y axis and False for an x axis.
    """
    low, high = sorted(ends)
    positions, texts, upright = list[float](), list[str](), False
    if names := [(position, name) for position, name in axis.names if low <= position <= high]:
        pitch = length * (abs(names[1][0] - names[0][0]) / (high - low) if len(names) > 1 else 1)
        widest = max(text_width(name[:80], size) for name in shorten_names([name for _, name in names]))
        upright = not beside and widest > pitch - 0.5 * size
        step = ceil(1.05 * size / pitch) if upright or beside else 1
        if step == 1 or not axis.all_names_or_none:
            positions = [position for position, _ in names[::step]]
            room = 0.3 * cell[1] if upright or beside else pitch - 0.5 * size
            texts = fit_names_to_width([name for _, name in names[::step]], size, room)
    elif axis.kind != "bare" and not axis.names:
        positions, texts = _choose_number_ticks(axis, low, high, length, size, beside)
    if not (beside or upright):
        limit = length + OVERHANG_EMS * size
        along = ((position - ends[0]) / (ends[1] - ends[0]) * length for position in positions)
        texts = [
            text if offset + text_width(text, size) / 2 <= limit else ""
            for offset, text in zip(along, texts, strict=True)
        ]
    if not axis.numbered:
        texts = ["" for _ in texts]
    if beside or upright:
        tick_depth = max((text_width(text, size) for text in texts), default=0)
    else:
        tick_depth = size if any(texts) else 0
    tick_depth += size * (TICK_GAP_EMS if any(texts) else 0.3)
    label = wrap_text(axis.label if axis.numbered else "", size, cell[0], 2)
    return AxisText(
        positions, texts, upright, tick_depth, label, tick_depth + size * (LINE_HEIGHT_EMS * len(label) + 0.2)
    )


def _choose_number_ticks(
    axis: Axis, low: float, high: float, length: float, size: float, beside: bool
) -> tuple[list[float], list[str]]:
    """Return the positions and texts of the ticks, using fewer ticks until the texts do not overlap."""
    max_steps = min(max(length / size / (2.2 if beside else 3), 2.5), 9)
    while True:
        positions = choose_ticks(axis, low, high, max_steps)
        texts = [tick_text(axis, position) for position in positions]
        room = min((b - a for a, b in pairwise(positions)), default=high - low)
        needed = (
            size * 1.2 if beside else max((text_width(text, size) for text in texts), default=0) + size / 2
        )
        if len(positions) < 2 or room / (high - low) * length >= needed:
            return positions, texts
        max_steps /= 1.4
