"""A plot's axis, and the guard that every painting item needs."""

import html
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics

from engine.figures import drawing as d


@contextmanager
def reported() -> Iterator[None]:
    """An exception that leaves an item's paint method crashes PySide itself, and the session with it."""
    try:
        yield
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


class Ticks(pg.AxisItem):
    """One level of ticks, as many as have room for their labels: round numbers, powers of ten, or names."""

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=4)
        self.axis = d.Axis()
        self.names: dict[float, str] = {}  # evenly spaced
        self._room = 0.0  # pixels for one name
        self.enableAutoSIPrefix(False)
        self.setStyle(tickAlpha=255, hideOverlappingLabels=8)

    def paint(self, *arguments: object) -> None:
        with reported():
            super().paint(*arguments)

    def show_axis(self, axis: d.Axis) -> None:
        changed, self.axis = replace(self.axis, range=axis.range) != axis, axis
        if changed:
            self.names = dict(axis.names)
            self.setVisible(axis.kind != "bare")
            self.fit_label()
            self.renew()

    def fit_label(self) -> None:
        room = int(self.width() if self.orientation == "bottom" else self.height() + 20)
        text = html.escape(
            QFontMetrics(self.font()).elidedText(self.axis.label, Qt.TextElideMode.ElideRight, room)
        )
        if text != self.labelText:
            self.setLabel(text)

    def accepts(self, tick: float) -> bool:
        kind = self.axis.kind
        if self.axis.span:
            return self.axis.span[0] <= tick <= self.axis.span[1]
        return kind in ("linear", "log") or (tick >= 0 and (kind != "whole" or tick == int(tick)))

    def renew(self) -> None:
        self.picture = None
        self.update()

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        low, high, across = min(low, high), max(low, high), self.orientation == "bottom"
        if not (0 < high - low < np.inf and size > 1):
            return []
        if self.names:
            metrics = QFontMetrics(self.font())
            places = [place for place in self.names if low <= place <= high]
            widest = max((metrics.horizontalAdvance(self.names[place]) for place in places[:50]), default=0)
            pitch = size * (abs(places[1] - places[0]) if len(places) > 1 else 1) / (high - low)
            step = int(np.ceil((min(widest, 70) + 6 if across else metrics.ascent()) / pitch))
            self._room = pitch * step - 4 if across else 110
            return [(1, places[::step])]
        least = (high - low) * max((48 if across else 26) / size, 1 / 12)
        if self.axis.kind == "log" and high - low > 0.8:
            decades = range(int(np.floor(low)), int(high) + 1, int(np.ceil(least)))
            ticks = [
                decade + np.log10(lead) for decade in decades for lead in ((1, 2, 5) if least < 0.3 else (1,))
            ]
            return [(1, [tick for tick in ticks if low <= tick <= high])]
        if self.axis.kind == "log":
            rounded = _round_numbers(10**low, 10**high, least * 10**high * 2.3)
            return [(1, [float(np.log10(tick)) for tick in rounded if tick > 0 and self.accepts(tick)])]
        return [(1, [tick for tick in _round_numbers(low, high, least) if self.accepts(tick)])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.names:
            metrics, middle = QFontMetrics(self.font()), Qt.TextElideMode.ElideMiddle
            return [metrics.elidedText(self.names[place], middle, int(self._room)) for place in values]
        if self.axis.kind == "percent":
            return [f"{100 * tick:.6g}%" for tick in values]
        return [f"{10**tick if self.axis.kind == 'log' else tick:,.8g}".replace("-", "−") for tick in values]


def _round_numbers(low: float, high: float, least: float) -> list[float]:
    power = 10.0 ** np.floor(np.log10(least))
    step = next(power * lead for lead in (1, 2, 5, 10) if power * lead >= least)
    return [float(index * step) for index in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]
