"""Curves with a key."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from engine.dataset import Array
from engine.display.palette import ACCENT, CLASS_COLORS
from engine.settings import METHODS
from gui.theme import Role, color
from gui.widgets.plot import Frame, path_through, pen

SPECTRUM_INKS = (ACCENT, CLASS_COLORS[2])
"""Of the last spectrum and, for (2D)²PCA, the row axes."""
METHOD_INKS = dict(zip(METHODS, CLASS_COLORS, strict=False))


@dataclass(frozen=True, eq=False)
class Curve:
    name: str  # in the key; empty for none
    ink: str
    x: Array
    y: Array
    marked: tuple[float, float] | None = None  # a point to ring


def draw_curves(curves: Sequence[Curve], painter: QPainter, frame: Frame, key_below: bool = False) -> None:
    """Each point gets a dot once there is room. The key stands at the right."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for curve in curves:
        x, y = frame.x(curve.x), frame.y(curve.y)
        painter.setPen(pen(curve.ink, 1.8 * frame.ratio))
        painter.strokePath(path_through(x, y), painter.pen())
        painter.setBrush(QColor(curve.ink))
        inside = (x >= 0) & (x <= frame.width)
        if inside.sum() * 7 < frame.width:
            for across, down in zip(x[inside].tolist(), y[inside].tolist(), strict=True):
                painter.drawEllipse(QPointF(across, down), 1.7, 1.7)
        if curve.marked:
            painter.setPen(pen(color(Role.Text), 1.5 * frame.ratio))
            painter.drawEllipse(QPointF(frame.x(curve.marked[0]), frame.y(curve.marked[1])), 5.5, 5.5)
    named, metrics = [curve for curve in curves if curve.name], painter.fontMetrics()
    left = frame.width - max((metrics.horizontalAdvance(curve.name) for curve in named), default=0) - 34
    first = frame.height - len(named) * metrics.height() - 8 if key_below else 4
    for number, curve in enumerate(named):
        top = first + number * metrics.height()
        painter.fillRect(QRectF(left, top + metrics.height() / 2 - 1.5, 18, 3), QColor(curve.ink))
        painter.setPen(color(Role.Text))
        painter.drawText(QPointF(left + 24, top + metrics.ascent()), curve.name)
