"""A themed plot area that handles the mouse and keys, and caches its layers until the view moves."""

from time import perf_counter
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsGridLayout, QSizePolicy

from gui.canvas.frame import DrawFunction, PlotTransform
from gui.canvas.ticks import PlotAxis, report_exceptions
from gui.theme import Role, color

ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
DRAWING_SECONDS_PER_TURN = 0.004
"""A layer runs its deferred drawing for this long before it returns to the event loop."""
ZOOM_KEYS: dict[int, float] = {Qt.Key.Key_Plus: 0.7, Qt.Key.Key_Equal: 0.7, Qt.Key.Key_Minus: 1 / 0.7}


class CachedLayer(pg.GraphicsObject):
    """A graphics item that caches its points or lines in a pixmap, so a repaint only copies the pixmap."""

    def __init__(self, plot: PlotArea) -> None:
        super().__init__()
        self._plot = plot
        self._draw: DrawFunction | None = None
        self._made_for: tuple[PlotTransform, int, float] | None = None
        self._pixmap = QPixmap()
        self._deferred_timer = QTimer(self, singleShot=True, interval=10)
        self._deferred_timer.timeout.connect(self._draw_deferred)
        self.setParentItem(plot.box)
        self.setZValue(-50)  # The layer is above the background, and below the lines that can be dragged.

    def draw(self, draw: DrawFunction | None) -> None:
        self._draw, self._made_for = draw, None
        if draw is None:
            self._pixmap = QPixmap()
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self._plot.box.rect())

    def paint(self, painter: QPainter, *_: object) -> None:
        frame = self._plot.frame()
        if self._draw is None:
            return
        key = frame, color(Role.Base).rgb(), self._plot.font().pointSizeF()
        if key != self._made_for:
            self._made_for = key
            self._pixmap = QPixmap(
                int(frame.width * frame.pixel_ratio) + 1, int(frame.height * frame.pixel_ratio) + 1
            )
            self._pixmap.setDevicePixelRatio(frame.pixel_ratio)
            self._pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(self._pixmap) as pixmap_painter, report_exceptions():
                pixmap_painter.setFont(self._plot.font())
                self._draw(pixmap_painter, frame)
            if frame.deferred_draws:
                self._deferred_timer.start()
        corner = painter.transform().map(QPointF()).toPoint()
        painter.setTransform(QTransform())
        painter.drawPixmap(corner, self._pixmap)

    def _draw_deferred(self) -> None:
        if self._made_for and (frame := self._made_for[0]).deferred_draws:
            with QPainter(self._pixmap) as pixmap_painter, report_exceptions():
                pixmap_painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationOver)
                end = perf_counter() + DRAWING_SECONDS_PER_TURN
                while frame.deferred_draws and perf_counter() < end:
                    frame.deferred_draws.pop(0)(pixmap_painter, frame)
            self.update()
            self._deferred_timer.start()


class _PlotViewBox(pg.ViewBox):
    """A view box that pans when the user drags.

    If `strokes` is set, a drag with the left button draws a stroke instead.
    """

    clicked = Signal(QPointF, object)
    # This signal carries the start point, the current point, the modifier keys, and whether the drag has
    # ended.
    stroked = Signal(QPointF, QPointF, object, bool)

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


class PlotArea(pg.GraphicsView):
    """A plot area with two axes.

    It replaces pyqtgraph's PlotWidget, which is several times slower to create because of menus and axes that
    are never shown.
    """

    hovered = Signal(object)  # This signal carries the pointer's position in the plot area, or None.
    # An arrow key emits this signal. It carries the step to the right, the step upwards, and the modifier
    # keys.
    stepped = Signal(int, int, object)
    refit = Signal()  # This signal is emitted when the user presses Home or 0.

    def __init__(self, name: str, zoom: tuple[bool, bool] = (False, False), strokes: bool = False) -> None:
        super().__init__(background=color(Role.Base))
        box, container, layout = _PlotViewBox(strokes), pg.GraphicsWidget(), QGraphicsGridLayout()
        self.box, self.axes = box, {side: PlotAxis(side) for side in ("left", "bottom")}
        container.setLayout(layout)
        layout.setContentsMargins(1, 5, 9, 1)  # The margins leave room for the last tick labels.
        layout.setSpacing(0)
        layout.addItem(box, 0, 1)
        for axis, grid_cell in zip(self.axes.values(), ((0, 0), (1, 1)), strict=True):
            axis.linkToView(box)
            axis.setZValue(0.5)
            layout.addItem(axis, *grid_cell)
        layout.setRowStretchFactor(0, 100)
        layout.setColumnStretchFactor(1, 100)
        self.setCentralItem(container)
        self.strata = list[CachedLayer]()
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setAutoFillBackground(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)
        box.setMouseEnabled(*zoom)
        box.disableAutoRange()
        box.sigResized.connect(self._resized)
        self._recolor()

    def add_cached_layer(self) -> CachedLayer:
        self.strata.append(CachedLayer(self))
        return self.strata[-1]

    def frame(self) -> PlotTransform:
        logs = self.axes["bottom"].axis.kind == "log", self.axes["left"].axis.kind == "log"
        (left, right), (bottom, top) = self.box.viewRange()
        bottom, top = (top, bottom) if self.box.yInverted() else (bottom, top)
        size = max(1.0, self.box.width()), max(1.0, self.box.height())
        return PlotTransform(left, right, bottom, top, *size, self.devicePixelRatioF(), logs)

    def widget_point(self, x: float, y: float) -> Any:
        """Return the position of a data point in the viewport."""
        return self.mapFromScene(self.box.mapToScene(self.frame().point(x, y)))

    def _resized(self) -> None:
        for layer in self.strata:
            layer.prepareGeometryChange()

    def _recolor(self) -> None:
        self.setBackground(color(Role.Base))
        for axis in self.axes.values():
            axis.setPen(color(Role.PlaceholderText, 150))
            axis.setTextPen(color(Role.PlaceholderText))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and "strata" in self.__dict__:
            self._recolor()
        elif event.type() == QEvent.Type.FontChange and "strata" in self.__dict__:
            for axis in self.axes.values():
                axis.follow_font(self.font())
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        # The background is filled here, because the scene misses a row of pixels at some display scales.
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), color(Role.Base))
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
        event.accept()  # There is no context menu, because the right button pans.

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
