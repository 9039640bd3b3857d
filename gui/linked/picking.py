"""Connect a canvas's points to the selection through hovering, clicks, the lasso and the arrow keys."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPolygonF

from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures.resolve import indices_in_range
from gui.canvas.frame import PlotTransform, make_pen
from gui.canvas.layer_painters import place_thumbnails
from gui.canvas.plot_canvas import Canvas
from gui.linked.hover import HoverCard
from gui.session.state import State
from gui.session.view_state import Modifiers
from gui.theme import Role, color

PICK_RADIUS_PIXELS = 10
"""The pointer picks a point that is within this distance."""


class PointPicker(QObject):
    def __init__(self, canvas: Canvas, state: State) -> None:
        super().__init__(canvas)
        self.card, self._lasso = HoverCard(canvas), canvas.add_cached_layer()
        self._canvas, self._state = canvas, state
        self._stroke: list[QPointF] = []
        canvas.hovered.connect(self._hover)
        canvas.stepped.connect(self._step)
        canvas.box.clicked.connect(self._click)
        canvas.box.stroked.connect(self._draw_stroke)
        state.changed.connect(self.card.hide)
        canvas.box.sigResized.connect(self.card.hide)

    @property
    def _points(self) -> d.Points:
        return self._canvas.shown.first(d.Points) or d.Points(np.empty(0), np.empty(0), np.empty(0), ())

    def sample_at(self, point: QPointF) -> int | None:
        frame, points = self._canvas.frame(), self._points
        for sample, place in place_thumbnails(self._canvas.shown, frame):
            if place.contains(point):
                return sample
        (left, top), (right, bottom) = (
            frame.to_data(point + QPointF(side, side)) for side in (-PICK_RADIUS_PIXELS, PICK_RADIUS_PIXELS)
        )
        near = indices_in_range(points, (left, right), (bottom, top))
        distances = np.hypot(frame.x(points.x[near]) - point.x(), frame.y(points.y[near]) - point.y())
        return int(near[distances.argmin()]) if len(near) else None

    def _hover(self, point: QPointF | None) -> None:
        if point is None or (sample := self.sample_at(point)) is None or self._state.analysis is None:
            self.card.hide()
        else:
            place = self._canvas.mapFromScene(self._canvas.box.mapToScene(point))
            self.card.point_at(self._state.analysis, sample, place)

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        sample = self.sample_at(point)
        self._state.shown.select([] if sample is None else [sample], keys, sample)

    def _step(self, right: int, up: int, keys: Modifiers) -> None:
        """Move to the nearest point within 45 degrees of the arrow key's direction."""
        frame, points, current = self._canvas.frame(), self._points, self._state.shown.view.selection.current
        x, y = frame.x(points.x[current]), frame.y(points.y[current])
        # Small radii are tried first. A large set is slow to search, and usually has a point nearby.
        for radius in (PICK_RADIUS_PIXELS, 8 * PICK_RADIUS_PIXELS, np.inf):
            (left, top), (end, bottom) = (
                frame.to_data(QPointF(x + side, y + side)) for side in (-radius, radius)
            )
            near = indices_in_range(points, (left, end), (bottom, top))
            across, down = frame.x(points.x[near]) - x, frame.y(points.y[near]) - y
            ahead, aside = right * across - up * down, np.abs(up * across + right * down)
            distances = np.where((ahead > 0) & (aside <= ahead), np.hypot(ahead, aside), np.inf)
            if distances.min(initial=np.inf) < radius:
                break
        if distances.min(initial=np.inf) < np.inf:
            sample, box = int(near[distances.argmin()]), self._canvas.box
            self._state.shown.pick(sample, keys)
            if not len(frame.visible_indices(points.take(np.array([sample])))):
                box.translateBy(
                    x=points.x[sample] - points.x[current], y=points.y[sample] - points.y[current]
                )
                box.sigRangeChangedManually.emit([True, True])

    def _draw_stroke(self, start: QPointF, point: QPointF, keys: Modifiers, ended: bool) -> None:
        self._stroke = [*(self._stroke or [start]), point]
        outline = QPolygonF(self._stroke)
        self._lasso.draw(None if ended else partial(_draw_lasso, outline))
        if ended:
            self._stroke = []
            self._state.shown.select(self._inside(outline), keys)

    def _inside(self, outline: QPolygonF) -> Array:
        """Return the indices of the points inside the outline.

        The outline is painted as a filled shape in a mask image. Each point is then tested by reading one
        pixel, which is fast even for an outline with many corners.
        """
        frame, points = self._canvas.frame(), self._points
        width, height = int(frame.width) + 1, int(frame.height) + 1
        stencil = QImage(width + 2, height + 2, QImage.Format.Format_Alpha8)
        stencil.fill(0)
        # Points outside the plot are mapped to the mask's border, so the border must stay empty.
        with QPainter(stencil) as painter:
            painter.translate(1, 1)
            painter.setClipRect(0, 0, width, height)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("black"))
            painter.drawPolygon(outline, Qt.FillRule.WindingFill)
        filled, inside = np.frombuffer(stencil.constBits(), np.uint8) > 0, np.empty(len(points.x), bool)
        for part, pixels in frame.iter_grid_cells(points, (1, 1), stencil.bytesPerLine()):
            filled.take(pixels, out=inside[part], mode="clip")
        return np.flatnonzero(inside)


def _draw_lasso(outline: QPolygonF, painter: QPainter, frame: PlotTransform) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(make_pen(color(Role.Highlight)))
    painter.setBrush(color(Role.Highlight, 40))
    painter.drawPolygon(outline, Qt.FillRule.WindingFill)
