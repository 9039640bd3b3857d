"""A plot of one point a sample, linked to the selection: hover, click, lasso and arrow keys."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPolygonF

from engine.dataset import Array
from engine.display.samples import Coloring, thinned, thumbnail
from engine.display.view import Range
from engine.result import Analysis
from gui.results import Key, same_key
from gui.selection import Modifiers, Selection
from gui.state import State
from gui.theme import Role, color
from gui.widgets.hover import HoverCard
from gui.widgets.images import draw_centred, to_pixmap
from gui.widgets.markers import draw_points, in_sight
from gui.widgets.plot import Frame, Plot, padded, pen
from gui.widgets.sample_tiles import aspect_of

REACH = 10
"""Pixels within which the pointer picks a point."""
THUMBNAIL = 36


class PointPlot(Plot):
    probed = Signal(float, float)  # in place of selecting, while `probing`

    def __init__(self, state: State, name: str) -> None:
        super().__init__(name, zoom=(True, True), strokes=True)
        self.probing = False
        self.card = HoverCard(self)
        self._state = state
        self._analysis: Analysis | None = None
        self._x: Array = np.empty(0)
        self._y: Array = np.empty(0)
        self._drawn: Key | None = None
        self._selection: Selection | None = None
        self._thumbnails: list[tuple[int, QRectF]] = []
        self._stroke: list[QPointF] = []
        self.below, self._points, self._selected, self.above, self._lasso = (self.layer() for _ in range(5))
        self.hovered.connect(self._hover)
        self.stepped.connect(self._step)
        self.box.clicked.connect(self._click)
        self.box.stroked.connect(self._draw_stroke)

    def show_points(
        self, analysis: Analysis, x: Array, y: Array, coloring: Coloring, thumbnails: bool = False
    ) -> None:
        self._analysis, self._x, self._y = analysis, x, y
        selection, drawn = self._state.selection, (x, y, coloring, thumbnails)
        if not same_key(self._drawn, drawn):
            self._drawn, self._selection, self._thumbnails = drawn, None, []
            self._points.draw(partial(self._draw_all, coloring, thumbnails))
            self.card.hide()
        if selection is not self._selection:
            self._selection = selection
            self._points.setOpacity(0.25 if len(selection.samples) > 1 else 1)
            self._selected.draw(partial(self._draw_selected, coloring, selection))

    def whole_range(self) -> tuple[Range, Range]:
        return padded(self._x), padded(self._y)

    def fit(self) -> None:
        self.show_range(*self.whole_range())

    def _draw_all(self, coloring: Coloring, thumbnails: bool, painter: QPainter, frame: Frame) -> None:
        assert self._analysis is not None
        painter.setOpacity(0.3 if thumbnails else 1)
        draw_points(painter, frame, self._x, self._y, coloring.groups.codes, coloring.colors)
        painter.setOpacity(1)
        if not thumbnails:
            return
        size = QSizeF(1, aspect_of(self._analysis.samples.shape)) * THUMBNAIL
        size = size.scaled(THUMBNAIL, THUMBNAIL, Qt.AspectRatioMode.KeepAspectRatio)
        shown = in_sight(frame, self._x, self._y)
        across, down = frame.x(self._x[shown]), frame.y(self._y[shown])
        self._thumbnails = []
        for index in thinned(across, down, (size.width() + 4, size.height() + 4)).tolist():
            sample = int(shown[index])
            pixmap = to_pixmap(thumbnail(self._analysis, sample), size, frame.ratio)
            place = draw_centred(painter, pixmap, QRectF(across[index], down[index], 0, 0))
            painter.setPen(pen(coloring.colors[coloring.groups.codes[sample]], 2 * frame.ratio))
            painter.drawRect(place)
            self._thumbnails.append((sample, place))

    def _draw_selected(
        self, coloring: Coloring, selection: Selection, painter: QPainter, frame: Frame
    ) -> None:
        chosen, ink = selection.samples, color(Role.Text)
        draw_points(
            painter,
            frame,
            self._x[chosen],
            self._y[chosen],
            coloring.groups.codes[chosen],
            coloring.colors,
            ink.name(),
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        centre = QPointF(frame.x(self._x[selection.current]), frame.y(self._y[selection.current]))
        for ring, width in ((color(Role.Base), 4), (ink, 1.8)):
            painter.setPen(pen(ring, width * frame.ratio))
            painter.drawEllipse(centre, 9, 9)

    def sample_at(self, point: QPointF) -> int | None:
        for sample, place in self._thumbnails:
            if place.contains(point):
                return sample
        frame = self.frame()
        (left, top), (right, bottom) = (frame.data(point + QPointF(side, side)) for side in (-REACH, REACH))
        near = np.flatnonzero((self._x >= left) & (self._x <= right) & (self._y >= bottom) & (self._y <= top))
        gaps = np.hypot(frame.x(self._x[near]) - point.x(), frame.y(self._y[near]) - point.y())
        return int(near[gaps.argmin()]) if len(near) else None

    def _hover(self, point: QPointF | None) -> None:
        sample = None if point is None or self.probing else self.sample_at(point)
        if sample is None or self._analysis is None:
            self.card.hide()
        else:
            self.card.point_at(self._analysis, sample, self.mapFromScene(self.box.mapToScene(point)))

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        if self.probing:
            self.probed.emit(*self.frame().data(point))
        elif (sample := self.sample_at(point)) is not None:
            self._state.pick(sample, keys)
        else:
            self._state.select([], keys)

    def _step(self, right: int, up: int, keys: Modifiers) -> None:
        """To the nearest point within 45 degrees of the arrow."""
        if self.probing:
            return
        frame, current = self.frame(), self._state.selection.current
        across, down = frame.x(self._x), frame.y(self._y)
        across, down = across - across[current], down - down[current]
        ahead, aside = right * across - up * down, np.abs(up * across + right * down)
        if len(ways := np.flatnonzero((ahead > 0) & (aside <= ahead))):
            sample = int(ways[np.hypot(ahead[ways], aside[ways]).argmin()])
            self._state.pick(sample, keys)
            if not len(in_sight(frame, self._x[[sample]], self._y[[sample]])):
                self.box.translateBy(
                    x=self._x[sample] - self._x[current], y=self._y[sample] - self._y[current]
                )
                self.box.sigRangeChangedManually.emit([True, True])

    def _draw_stroke(self, start: QPointF, point: QPointF, keys: Modifiers, ended: bool) -> None:
        if self.probing:
            self.probed.emit(*self.frame().data(point))
            return
        self._stroke = [*(self._stroke or [start]), point]
        outline = QPolygonF(self._stroke)
        self._lasso.draw(None if ended else partial(_draw_lasso, outline))
        if ended:
            self._stroke = []
            self._state.select(self._inside(outline), keys)

    def _inside(self, outline: QPolygonF) -> Array:
        """Filling the outline once and looking each point up costs the same for any number of corners."""
        frame = self.frame()
        stencil = QImage(int(frame.width) + 1, int(frame.height) + 1, QImage.Format.Format_Alpha8)
        stencil.fill(0)
        with QPainter(stencil) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("black"))
            painter.drawPolygon(outline, Qt.FillRule.WindingFill)
        filled = np.frombuffer(stencil.constBits(), np.uint8).reshape(stencil.height(), -1)
        shown = in_sight(frame, self._x, self._y)
        inside: Array = shown[
            filled[frame.y(self._y[shown]).astype(int), frame.x(self._x[shown]).astype(int)] > 0
        ]
        return inside


def _draw_lasso(outline: QPolygonF, painter: QPainter, frame: Frame) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(pen(color(Role.Highlight)))
    painter.setBrush(color(Role.Highlight, 40))
    painter.drawPolygon(outline, Qt.FillRule.WindingFill)
