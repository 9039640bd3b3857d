"""Bars for a table's columns: loadings, or a row beside its reconstruction."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from engine.dataset import Array
from gui.theme import Role, color
from gui.widgets.plot import Frame, Plot, padded, path_through, pen

Series = tuple[str, str, Array]
"""A name, a colour, and values (D,)."""
MOST_BARS = 100


class BarPlot(Plot):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.series: Sequence[Series] = ()
        self._bars = self.layer()

    def show_bars(self, columns: Sequence[str], series: Sequence[Series]) -> None:
        self.series, count = series, len(columns)
        low, high = padded(np.concatenate([[0], *(values for _, _, values in series)]))
        self.show_range((-0.6, count - 0.4), (low, high + (high - low) * 0.16 * (len(series) > 1)))
        self.name_places("bottom", enumerate(columns))
        self._bars.draw(partial(_draw, series))


def _draw(series: Sequence[Series], painter: QPainter, frame: Frame) -> None:
    width, left = 0.8 / len(series), 8.0
    for number, (name, ink, values) in enumerate(series):
        if len(values) > MOST_BARS:
            painter.setPen(pen(ink))
            painter.drawPath(path_through(frame.x(np.arange(len(values))), frame.y(values)))
        else:
            for index, value in enumerate(values.tolist()):
                start = frame.x(index - 0.4 + number * width)
                bar = QRectF(start, frame.y(0), frame.x(width) - frame.x(0), frame.y(value) - frame.y(0))
                painter.fillRect(bar.normalized(), QColor(ink))
        if len(series) > 1:
            painter.fillRect(QRectF(left, 3, 10, 10), QColor(ink))
            painter.setPen(color(Role.Text))
            painter.drawText(int(left) + 14, 13, name)
            left += painter.fontMetrics().horizontalAdvance(name) + 28
    painter.setPen(pen(color(Role.PlaceholderText)))
    painter.drawLine(0, int(frame.y(0)), int(frame.width), int(frame.y(0)))
