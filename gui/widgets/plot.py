"""A themed pyqtgraph plot, and layers that are drawn in screen pixels and kept until the view moves."""

import html
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QTransform,
)

from engine.dataset import Array
from gui.theme import Role, color
from gui.widgets.axis import Axis, reported
from gui.widgets.images import draw_canvas, opaque

ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
ZOOM_KEYS: dict[int, float] = {Qt.Key.Key_Plus: 0.7, Qt.Key.Key_Equal: 0.7, Qt.Key.Key_Minus: 1 / 0.7}


@dataclass(frozen=True)
class Frame:
    """From data to pixels of the plot area, counted from its top left corner."""

    left: float
    right: float
    bottom: float
    top: float
    width: float
    height: float
    ratio: float  # device pixels in one of these

    def x(self, values: Any) -> Any:
        return (values - self.left) * (self.width / (self.right - self.left))

    def y(self, values: Any) -> Any:
        return (self.top - values) * (self.height / (self.top - self.bottom))

    def data(self, point: QPointF) -> tuple[float, float]:
        across, down = point.x() / self.width, point.y() / self.height
        return self.left + across * (self.right - self.left), self.top - down * (self.top - self.bottom)


Draw = Callable[[QPainter, Frame], None]


def pen(ink: QColor | str, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    result = QPen(QColor(ink), width, style)
    result.setCosmetic(True)
    return result


def path_through(x: Array, y: Array, joined: Array | str = "all") -> Any:
    return pg.arrayToQPath(np.asarray(x, float), np.asarray(y, float), joined, finiteCheck=False)


def draw_segments(painter: QPainter, frame: Frame, ends: Array, inks: Array, width: int) -> None:
    """Level and upright lines (n, 4), from x, y to x, y in pixels, in colours (n, 3).

    They are filled into an array: Qt takes several frames over the 30,000 lines of a large tree.
    """
    thickness = max(1, round(width * frame.ratio))
    size = np.array([frame.width, frame.height]) * frame.ratio + thickness
    corners = (ends.reshape(-1, 2, 2) * frame.ratio - thickness // 2).astype(np.intp)
    low, high = np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1]) + thickness
    low, high = np.maximum(low, 0), np.minimum(high, size.astype(np.intp))
    shown = np.flatnonzero((high[:, 0] > low[:, 0]) & (high[:, 1] > low[:, 1]))
    low, sides = low[shown], (high - low)[shown]
    areas = sides[:, 0] * sides[:, 1]
    line = np.repeat(np.arange(len(shown)), areas)
    down, across = np.divmod(np.arange(len(line)) - (np.cumsum(areas) - areas)[line], sides[line, 0])
    canvas = np.zeros((int(size[1]), int(size[0])), np.uint32)
    canvas[low[line, 1] + down, low[line, 0] + across] = opaque(inks[shown])[line]
    draw_canvas(painter, QPointF(), canvas, frame.ratio)


class Layer(pg.GraphicsObject):
    """One graphics item for any number of points or lines. Repainting it costs one copy of pixels."""

    def __init__(self, plot: "Plot") -> None:
        super().__init__()
        self._plot = plot
        self._draw: Draw | None = None
        self._made_for: tuple[Frame, int] | None = None
        self._pixmap = QPixmap()
        self.setParentItem(plot.box)
        self.setZValue(-50)  # above the background, below lines that can be dragged

    def draw(self, draw: Draw | None) -> None:
        self._draw, self._made_for = draw, None
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self._plot.box.rect())

    def paint(self, painter: QPainter, *_: object) -> None:
        frame = self._plot.frame()
        if self._draw is None:
            return
        if (key := (frame, color(Role.Base).rgb())) != self._made_for:
            self._made_for = key
            self._pixmap = QPixmap(int(frame.width * frame.ratio) + 1, int(frame.height * frame.ratio) + 1)
            self._pixmap.setDevicePixelRatio(frame.ratio)
            self._pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(self._pixmap) as own, reported():
                own.setFont(self._plot.font())
                self._draw(own, frame)
        corner = painter.transform().map(QPointF()).toPoint()
        painter.setTransform(QTransform())
        painter.drawPixmap(corner, self._pixmap)


class _Box(pg.ViewBox):
    """The left button clicks and, where the plot takes strokes, draws. The other buttons pan."""

    clicked = Signal(QPointF, object)
    stroked = Signal(QPointF, QPointF, object, bool)  # start, now, modifier keys, whether it has ended

    def __init__(self, strokes: bool) -> None:
        super().__init__(enableMenu=False, defaultPadding=0)
        self._strokes = strokes

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.clicked.emit(QPointF(event.pos()), event.modifiers())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if self._strokes and axis is None and event.button() == Qt.MouseButton.LeftButton:
            self.stroked.emit(
                QPointF(event.buttonDownPos()), QPointF(event.pos()), event.modifiers(), event.isFinish()
            )
        else:
            move = self.mapToView(event.lastPos()) - self.mapToView(event.pos())
            across, down = self.state["mouseEnabled"]
            self.translateBy(x=move.x() if across else None, y=move.y() if down else None)
            self.sigRangeChangedManually.emit(self.state["mouseEnabled"])


class Plot(pg.PlotWidget):
    hovered = Signal(object)  # a point of the plot area, or None
    stepped = Signal(int, int, object)  # an arrow key as right and up, with the modifier keys
    refit = Signal()  # Home or 0

    def __init__(self, name: str, zoom: tuple[bool, bool] = (False, False), strokes: bool = False) -> None:
        box = _Box(strokes)
        axes = {side: Axis(side) for side in ("left", "bottom")}
        super().__init__(viewBox=box, axisItems=axes, enableMenu=False, background=color(Role.Base))
        self.box, self.layers = box, list[Layer]()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)
        self.hideButtons()
        self.getPlotItem().setContentsMargins(0, 4, 8, 0)
        box.setMouseEnabled(*zoom)
        box.disableAutoRange()
        box.sigResized.connect(self._resized)
        self._recolor()

    def layer(self) -> Layer:
        self.layers.append(Layer(self))
        return self.layers[-1]

    def frame(self) -> Frame:
        (left, right), (bottom, top) = self.box.viewRange()
        size = max(1.0, self.box.width()), max(1.0, self.box.height())
        return Frame(left, right, bottom, top, *size, self.devicePixelRatioF())

    def widget_point(self, x: float, y: float) -> Any:
        """Where a point of the data is in the viewport."""
        return self.mapFromScene(self.box.mapToScene(QPointF(self.frame().x(x), self.frame().y(y))))

    def name_axes(self, bottom: str, left: str) -> None:
        for side, text in (("bottom", bottom), ("left", left)):
            if (escaped := html.escape(text)) != self.getAxis(side).labelText:
                self.getAxis(side).setLabel(escaped)

    def whole_numbers(self, side: str) -> None:
        self.getAxis(side).accepts = lambda tick: tick == int(tick)

    def only_positive(self, side: str, whole: bool = False) -> None:
        self.getAxis(side).accepts = lambda tick: tick >= 0 and (not whole or tick == int(tick))

    def powers_of_ten(self, side: str, on: bool) -> None:
        self.getAxis(side).powers = on
        self.getAxis(side).renew()

    def name_places(self, side: str, names: Iterable[tuple[float, str]]) -> None:
        self.getAxis(side).names = dict(names)
        self.getAxis(side).renew()

    def show_range(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        self.box.setRange(xRange=x, yRange=y, padding=0)

    def draggable_line(self, angle: int, ink: str, moved: Callable[[float], None]) -> Any:
        ratio = self.devicePixelRatioF()
        resting = pen(ink, 1.5 * ratio, Qt.PenStyle.DashLine)
        line = pg.InfiniteLine(angle=angle, movable=True, pen=resting, hoverPen=pen(ink, 4 * ratio))
        line.setCursor(Qt.CursorShape.SizeHorCursor if angle else Qt.CursorShape.SizeVerCursor)
        line.sigDragged.connect(lambda: moved(line.value()))
        self.addItem(line, ignoreBounds=True)
        return line

    def _resized(self) -> None:
        for layer in self.layers:
            layer.prepareGeometryChange()

    def _recolor(self) -> None:
        self.setBackground(color(Role.Base))
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(color(Role.PlaceholderText, 150))
            self.getAxis(side).setTextPen(color(Role.PlaceholderText))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and "layers" in self.__dict__:
            self._recolor()
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.hasFocus() and self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
            with QPainter(self.viewport()) as painter:
                painter.setPen(color(Role.Highlight))
                painter.drawRect(self.viewport().rect().adjusted(0, 0, -1, -1))

    def focusInEvent(self, event: QEvent) -> None:
        self.viewport().update()

    def focusOutEvent(self, event: QEvent) -> None:
        self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        point = self.box.mapFromScene(self.mapToScene(event.position().toPoint()))
        still = event.buttons() == Qt.MouseButton.NoButton
        self.hovered.emit(point if still and self.box.rect().contains(point) else None)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)
        super().leaveEvent(event)

    def contextMenuEvent(self, event: QEvent) -> None:
        event.accept()  # the right button pans

    def keyPressEvent(self, event: QKeyEvent) -> None:
        zooms = self.box.state["mouseEnabled"]
        if event.key() in ARROWS:
            self.stepped.emit(*ARROWS[event.key()], event.modifiers())
        elif event.key() in ZOOM_KEYS and any(zooms):
            self.box.scaleBy([ZOOM_KEYS[event.key()] if side else 1 for side in zooms])
            self.box.sigRangeChangedManually.emit(zooms)
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_0):
            self.refit.emit()
        else:
            event.ignore()


def padded(values: Array, share: float = 0.05) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = (high - low) * share or abs(high) * share or 1
    return low - margin, high + margin
