"""The transform from data coordinates to a plot's pixels, and helpers that draw in those pixels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from engine.core.dataset import Array
from engine.core.progress import iter_blocks
from engine.figures import drawing as d
from engine.figures.drawing import Range
from engine.figures.resolve import indices_in_range
from gui.canvas.qimages import draw_canvas, to_argb
from gui.theme import Role, color, is_dark, lighten_for_theme


@dataclass(frozen=True)
class PlotTransform:
    """A mapping between data coordinates and pixels, which are counted from the top left corner.

    The limits of a logarithmic axis are stored as exponents of ten.
    """

    left: float
    right: float
    bottom: float
    top: float
    width: float
    height: float
    pixel_ratio: float  # The number of device pixels per logical pixel.
    is_logarithmic: tuple[bool, bool]
    # Drawing steps that are postponed to later turns of the event loop. Their output appears behind whatever
    # is already drawn.
    deferred_draws: list[DrawFunction] = field(default_factory=list, compare=False)

    def x(self, values: Any) -> Any:
        values = np.log10(values) if self.is_logarithmic[0] else values
        return (values - self.left) * (self.width / (self.right - self.left))

    def y(self, values: Any) -> Any:
        values = np.log10(values) if self.is_logarithmic[1] else values
        return (self.top - values) * (self.height / (self.top - self.bottom))

    def point(self, x: float, y: float) -> QPointF:
        return QPointF(self.x(x), self.y(y))

    def box(self, x: Range, y: Range) -> QRectF:
        return QRectF(self.point(x[0], y[0]), self.point(x[1], y[1])).normalized()

    def to_data(self, point: QPointF) -> tuple[float, float]:
        x = self.left + point.x() / self.width * (self.right - self.left)
        y = self.top - point.y() / self.height * (self.top - self.bottom)
        return 10**x if self.is_logarithmic[0] else x, 10**y if self.is_logarithmic[1] else y

    def visible_indices(self, points: d.Points | d.Marks) -> Array:
        """Return the indices of the points that are inside the plot area."""
        low, high = self.to_data(QPointF()), self.to_data(QPointF(self.width, self.height))
        return indices_in_range(points, (low[0], high[0]), (low[1], high[1]))

    def iter_grid_cells(
        self, points: d.Points | d.Marks, cell: tuple[float, float], across: int
    ) -> Iterator[tuple[slice, Array]]:
        """Assign the points to grid cells. For each block of points, yield its slice and cell indices.

        The argument `across` is the number of cells in a row. The grid begins one cell above and left of the
        plot area. Points that are out of view are assigned to the cells on the grid's border.
        """
        for part in iter_blocks(len(points.x), 1 << 14):  # A block of this size fits in the CPU cache.
            column, row = (
                (position / side + 1).clip(0, length // side + 2).astype(np.int32)
                for position, side, length in zip(
                    (self.x(points.x[part]), self.y(points.y[part])),
                    cell,
                    (self.width, self.height),
                    strict=True,
                )
            )
            yield part, row * across + column


DrawFunction = Callable[[QPainter, PlotTransform], None]


def theme_color(ink: str) -> QColor:
    """Return the Qt colour for a drawing's colour, adjusted to be legible in the current theme."""
    roles = {d.INK: Role.Text, d.FAINT: Role.PlaceholderText}
    return color(roles[ink]) if ink in roles else QColor(_lighten_color(ink) if is_dark() else ink)


@cache
def _lighten_color(ink: str) -> str:
    return "#" + bytes(lighten_for_theme(np.array(QColor(ink).getRgb(), np.uint8)[:3])).hex()


def make_pen(ink: QColor | str, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    result = QPen(theme_color(ink) if isinstance(ink, str) else ink, width, style)
    result.setCosmetic(True)
    return result


def make_path(x: Array, y: Array, joined: Array | str = "all") -> Any:
    return pg.arrayToQPath(np.asarray(x, float), np.asarray(y, float), joined, finiteCheck=False)


def draw_segments(painter: QPainter, frame: PlotTransform, ends: Array, inks: Array, width: int) -> None:
    """Draw horizontal and vertical lines.

    `ends` has shape (n, 4) and holds x1, y1, x2, y2 in pixels. `inks` has shape (n, 3) and holds the colours.

    The lines are written into a pixel array. Qt would take several screen refreshes to draw the 30,000 lines
    of a large dendrogram.
    """
    thickness = max(1, round(width * frame.pixel_ratio))
    size = np.array([frame.width, frame.height]) * frame.pixel_ratio + thickness
    corners = (ends.reshape(-1, 2, 2) * frame.pixel_ratio - thickness // 2).astype(np.intp)
    low, high = np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1]) + thickness
    low, high = np.maximum(low, 0), np.minimum(high, size.astype(np.intp))
    shown = np.flatnonzero((high[:, 0] > low[:, 0]) & (high[:, 1] > low[:, 1]))
    low, sides = low[shown], (high - low)[shown]
    areas = sides[:, 0] * sides[:, 1]
    line = np.repeat(np.arange(len(shown)), areas)
    down, across = np.divmod(np.arange(len(line)) - (np.cumsum(areas) - areas)[line], sides[line, 0])
    canvas = np.zeros((int(size[1]), int(size[0])), np.uint32)
    canvas[low[line, 1] + down, low[line, 0] + across] = to_argb(inks[shown])[line]
    draw_canvas(painter, QPointF(), canvas, frame.pixel_ratio)
