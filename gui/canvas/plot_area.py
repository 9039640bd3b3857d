"""A themed plot area with its mouse and keys, and strata that are kept until the view moves."""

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
DRAWING_SECONDS_PER_TURN = (
    0.004  # seconds that a stratum goes on painting, before the event loop has its turn
)
ZOOM_KEYS: dict[int, float] = {Qt.Key.Key_Plus: 0.7, Qt.Key.Key_Equal: 0.7, Qt.Key.Key_Minus: 1 / 0.7}


class CachedLayer(pg.GraphicsObject):
    """One graphics item for any number of points or lines. Repainting it costs one copy of pixels."""

    def __init__(self, plot: PlotArea) -> None:
        super().__init__()
        self._plot = plot
        self._draw: DrawFunction | None = None
        self._made_for: tuple[PlotTransform, int, float] | None = None
        self._pixmap = QPixmap()
        self._going_on = QTimer(self, singleShot=True, interval=10)
        self._going_on.timeout.connect(self._go_on)
        self.setParentItem(plot.box)
        self.setZValue(-50)  # above the background, below lines that can be dragged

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
            with QPainter(self._pixmap) as own, report_exceptions():
                own.setFont(self._plot.font())
                self._draw(own, frame)
            if frame.deferred_draws:
                self._going_on.start()
        corner = painter.transform().map(QPointF()).toPoint()
        painter.setTransform(QTransform())
        painter.drawPixmap(corner, self._pixmap)

    def _go_on(self) -> None:
        if self._made_for and (frame := self._made_for[0]).deferred_draws:
            with QPainter(self._pixmap) as own, report_exceptions():
                own.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationOver)
                end = perf_counter() + DRAWING_SECONDS_PER_TURN
                while frame.deferred_draws and perf_counter() < end:
                    frame.deferred_draws.pop(0)(own, frame)
            self.update()
            self._going_on.start()


class _PlotViewBox(pg.ViewBox):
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


class PlotArea(pg.GraphicsView):
    """A PlotWidget would take several times as long to make, for menus and axes that are never shown."""

    hovered = Signal(object)  # a point of the plot area, or None
    stepped = Signal(int, int, object)  # an arrow key as right and up, with the modifier keys
    refit = Signal()  # Home or 0

    def __init__(self, name: str, zoom: tuple[bool, bool] = (False, False), strokes: bool = False) -> None:
        super().__init__(background=color(Role.Base))
        box, whole, layout = _PlotViewBox(strokes), pg.GraphicsWidget(), QGraphicsGridLayout()
        self.box, self.axes = box, {side: PlotAxis(side) for side in ("left", "bottom")}
        whole.setLayout(layout)
        layout.setContentsMargins(1, 5, 9, 1)  # room for the last labels
        layout.setSpacing(0)
        layout.addItem(box, 0, 1)
        for axis, place in zip(self.axes.values(), ((0, 0), (1, 1)), strict=True):
            axis.linkToView(box)
            axis.setZValue(0.5)
            layout.addItem(axis, *place)
        layout.setRowStretchFactor(0, 100)
        layout.setColumnStretchFactor(1, 100)
        self.setCentralItem(whole)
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
        """Where a point of the data is in the viewport."""
        return self.mapFromScene(self.box.mapToScene(self.frame().point(x, y)))

    def _resized(self) -> None:
        for stratum in self.strata:
            stratum.prepareGeometryChange()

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
        with QPainter(self.viewport()) as painter:  # the scene's background misses a row at some scales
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
