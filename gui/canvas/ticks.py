"""A plot's axis, and the guard that every painting item needs."""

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
    """An exception that leaves an item's paint method crashes PySide itself, and the session with it."""
    try:
        yield
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


class PlotAxis(pg.AxisItem):
    """One level of ticks, as many as have room for their labels: round numbers, powers of ten, or names."""

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=4)
        self.axis = d.Axis()
        self.names: dict[float, str] = {}  # evenly spaced
        self._room = 0.0  # pixels for one name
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
            self.resizeEvent()  # which centres it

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
        places = [place for place in self.names if low <= place <= high]
        names = shorten_names([self.names[place] for place in places[:50]])
        widest = max(map(metrics.horizontalAdvance, names), default=0)
        pitch = size * (abs(places[1] - places[0]) if len(places) > 1 else 1) / (high - low)
        least = min(widest, metrics.height() * (2.4 if self.axis.all_names_or_none else 4.7)) + 4
        step = int(np.ceil((least if across else 0.9 * metrics.ascent()) / pitch))
        self._room = pitch * step - 4 if across else 7.5 * metrics.height()
        return [(1, places[::step] if step == 1 or not self.axis.all_names_or_none else [])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.names:
            width = QFontMetrics(self.font()).horizontalAdvance
            return fit_names([self.names[place] for place in values], width, max(self._room, 1))
        return [tick_text(self.axis, tick) for tick in values]

    def follow_font(self, font: QFont) -> None:
        self.setFont(font)
        self.label.setFont(font)
        self.setStyle(tickFont=font)
        self.setLabel(self.labelText)
