"""A plot's axis, and a guard against exceptions in paint methods."""

import html
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontMetrics

from engine.figures import drawing as d
from engine.figures.captions import fit_names, shorten_names
from engine.figures.scales import choose_ticks, tick_text


@contextmanager
def report_exceptions() -> Iterator[None]:
    """Report exceptions without raising them, because an exception in a paint method crashes PySide."""
    try:
        yield
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


class PlotAxis(pg.AxisItem):
    """An axis that shows as many ticks as it has room to label.

    The labels are round numbers, powers of ten or names.
    """

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=4)
        self.axis = d.Axis()
        # The name of each tick, keyed by its position. The positions are evenly spaced.
        self.names: dict[float, str] = {}
        self._room = 0.0  # The width in pixels that is available for one name.
        self.enableAutoSIPrefix(False)
        self.setStyle(tickAlpha=255, hideOverlappingLabels=8)

    def paint(self, *arguments: object) -> None:
        with report_exceptions():
            super().paint(*arguments)

    def show_axis(self, axis: d.Axis) -> None:
        changed, self.axis = replace(self.axis, range=axis.range) != axis, axis
        if changed:
            self.names = dict(axis.names)
            self.setVisible(axis.kind != "bare")
            self.fit_label()
            self.renew()

    def fit_label(self) -> None:
        room = int(self.width() if self.orientation == "bottom" else self.height() + 8)
        metrics, label = QFontMetrics(self.font()), self.axis.label
        label = (self.axis.brief or label) if metrics.horizontalAdvance(label) > room else label
        text = html.escape(metrics.elidedText(label, Qt.TextElideMode.ElideRight, room))
        if text != self.labelText:
            self.setLabel(text)
            self.resizeEvent()  # This call centres the label.

    def renew(self) -> None:
        self.picture = None
        self.update()

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        low, high, across = min(low, high), max(low, high), self.orientation == "bottom"
        if not (0 < high - low < np.inf and size > 1):
            return []
        metrics = QFontMetrics(self.font())
        if not self.names:
            return [
                (1, choose_ticks(self.axis, low, high, size / metrics.height() / (3.2 if across else 1.7)))
            ]
        positions = [position for position in self.names if low <= position <= high]
        names = shorten_names([self.names[position] for position in positions[:50]])
        widest = max(map(metrics.horizontalAdvance, names), default=0)
        pitch = size * (abs(positions[1] - positions[0]) if len(positions) > 1 else 1) / (high - low)
        min_spacing = min(widest, metrics.height() * (2.4 if self.axis.all_names_or_none else 4.7)) + 4
        step = int(np.ceil((min_spacing if across else 0.9 * metrics.ascent()) / pitch))
        self._room = pitch * step - 4 if across else 7.5 * metrics.height()
        return [(1, positions[::step] if step == 1 or not self.axis.all_names_or_none else [])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.names:
            width = QFontMetrics(self.font()).horizontalAdvance
            return fit_names([self.names[position] for position in values], width, max(self._room, 1))
        return [tick_text(self.axis, tick) for tick in values]

    def follow_font(self, font: QFont) -> None:
        self.setFont(font)
        self.label.setFont(font)
        self.setStyle(tickFont=font)
        self.setLabel(self.labelText)
