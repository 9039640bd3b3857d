"""A scrolling grid of captioned pictures. Only those in sight are made, so 70,000 cost what 40 do."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from engine.dataset import Array
from gui.theme import Role, color
from gui.widgets.controls import tip
from gui.widgets.images import draw_centred, to_pixmap

PAD = 4
BAR = 4
MAKING_TIME = 0.008
"""Seconds of one paint that may go on making pictures; the rest follow in the next."""


@dataclass(frozen=True)
class Tile:
    key: Hashable  # tiles of the same key have the same picture
    picture: Callable[[], Array]
    lines: tuple[str, ...] = ()
    color: str = ""  # of the bar under the picture
    help: str = ""
    selected: bool = False
    faint: bool = False


class Tiles(QAbstractScrollArea):
    chosen = Signal(int, object)  # by a click or an arrow key, with the modifier keys
    activated = Signal(int)  # by a click or Enter
    zoomed = Signal(int)  # steps of the wheel with Ctrl

    def __init__(self, name: str, side: int = 64, lines: int = 1) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that came and went would change the width, and so the need for it.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)
        self.count, self.current = 0, -1
        self.together = 1  # tiles that a line break must not part
        self.tile: Callable[[int], Tile] | None = None
        self._side, self._lines, self._aspect = side, lines, 1.0
        self._pixmaps: dict[Hashable, QPixmap] = {}
        self._made_for = (QSizeF(), 0.0)

    def show_tiles(self, count: int, tile: Callable[[int], Tile], aspect: float, new_pictures: bool) -> None:
        """`aspect` is a picture's height over its width."""
        self.count, self.tile, self._aspect = count, tile, min(max(aspect, 0.3), 2.0)
        if new_pictures:
            self._pixmaps.clear()
        self._lay_out()

    def set_side(self, side: int) -> None:
        top = self.verticalScrollBar().value() // self._row_height * self.columns
        self._side = side
        self._lay_out()
        self.verticalScrollBar().setValue(top // self.columns * self._row_height)

    def set_current(self, index: int) -> None:
        """Mark a tile and scroll it into sight."""
        self.current = index
        if index >= 0:
            box, bar = self.box(index), self.verticalScrollBar()
            below = max(0, box.bottom() - self.viewport().height())
            bar.setValue(bar.value() + int(min(box.top(), below)))
        self.viewport().update()

    @property
    def columns(self) -> int:
        return max(1, round(self.viewport().width() / (self._side + 2 * PAD) / self.together)) * self.together

    @property
    def _picture_size(self) -> QSizeF:
        width = max(4, self.viewport().width() // self.columns - 2 * PAD)
        return QSizeF(width, round(width * self._aspect))

    @property
    def _shown_lines(self) -> int:
        return self._lines if self._side >= 40 else 0

    @property
    def _row_height(self) -> int:
        return (
            int(self._picture_size.height()) + 2 * PAD + BAR + self._shown_lines * self.fontMetrics().height()
        )

    def box(self, index: int) -> QRectF:
        """A tile's place in the viewport."""
        (line, place), width = divmod(index, self.columns), self.viewport().width() // self.columns
        return QRectF(
            place * width, line * self._row_height - self.verticalScrollBar().value(), width, self._row_height
        )

    def index_at(self, point: QPoint) -> int:
        place = point.x() // max(1, self.viewport().width() // self.columns)
        index = (point.y() + self.verticalScrollBar().value()) // self._row_height * self.columns + place
        return index if 0 <= place < self.columns and 0 <= index < self.count else -1

    def _lay_out(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(0, -(-self.count // self.columns) * self._row_height - height))
        bar.setPageStep(height)
        bar.setSingleStep(max(12, self._row_height // 3))
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.tile is None:
            return
        size, ratio, top = self._picture_size, self.devicePixelRatioF(), self.verticalScrollBar().value()
        first = top // self._row_height * self.columns
        last = min(self.count, -(-(top + self.viewport().height()) // self._row_height) * self.columns)
        if (size, ratio) != self._made_for or len(self._pixmaps) > 4 * (last - first) + 200:
            self._made_for, self._pixmaps = (size, ratio), {}
        deadline, made = time.perf_counter() + MAKING_TIME, 0
        with QPainter(self.viewport()) as painter:
            for index in range(first, last):
                tile = self.tile(index)
                if tile.key not in self._pixmaps:
                    if made and time.perf_counter() > deadline:
                        self.viewport().update()
                    else:
                        self._pixmaps[tile.key], made = to_pixmap(tile.picture(), size, ratio), made + 1
                self._paint_tile(painter, tile, self.box(index), size, index == self.current)

    def _paint_tile(self, painter: QPainter, tile: Tile, box: QRectF, size: QSizeF, current: bool) -> None:
        if tile.selected:
            painter.fillRect(box.adjusted(1, 1, -1, -1), color(Role.Highlight, 110))
        place = QRectF(box.left() + PAD, box.top() + PAD, size.width(), size.height())
        painter.setOpacity(0.45 if tile.faint else 1)
        if tile.key in self._pixmaps:
            draw_centred(painter, self._pixmaps[tile.key], place)
        else:
            painter.fillRect(place, color(Role.AlternateBase))
        painter.setOpacity(1)
        if tile.color:
            painter.fillRect(QRectF(place.left(), place.bottom(), size.width(), BAR), QColor(tile.color))
        metrics = self.fontMetrics()
        for number, text in enumerate(tile.lines[: self._shown_lines]):
            painter.setPen(color(Role.PlaceholderText if number or tile.faint else Role.Text))
            line = QRectF(
                box.left(), place.bottom() + BAR + number * metrics.height(), box.width(), metrics.height()
            )
            shown = metrics.elidedText(text, Qt.TextElideMode.ElideLeft, int(box.width()) - 3)
            painter.drawText(line, Qt.AlignmentFlag.AlignCenter, shown)
        if current:
            painter.setPen(QPen(color(Role.Highlight), 3 if self.hasFocus() else 1.5))
            painter.drawRect(box.adjusted(1.5, 1.5, -1.5, -1.5))

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.current = (
            max(self.current, 0) if event.reason() == Qt.FocusReason.TabFocusReason else self.current
        )
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index, left = self.index_at(event.position().toPoint()), event.button() == Qt.MouseButton.LeftButton
        # The right button keeps a selection that it lands in, for the menu to act on.
        if index >= 0 and self.tile and (left or not self.tile(index).selected):
            self.chosen.emit(index, event.modifiers())
            if left:
                self.activated.emit(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page = self.columns * max(1, self.viewport().height() // self._row_height)
        steps: dict[int, int] = {
            Qt.Key.Key_Left: -1,
            Qt.Key.Key_Right: 1,
            Qt.Key.Key_Up: -self.columns,
            Qt.Key.Key_Down: self.columns,
            Qt.Key.Key_PageUp: -page,
            Qt.Key.Key_PageDown: page,
            Qt.Key.Key_Home: -self.count,
            Qt.Key.Key_End: self.count,
            Qt.Key.Key_Space: 0,
        }
        if event.key() in steps and self.count:
            index = min(max(self.current + steps[event.key()], 0), self.count - 1)
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier and steps[event.key()]:
                self.set_current(index)  # moves without selecting, for Ctrl+Space to add
            else:
                self.chosen.emit(index, event.modifiers())
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and 0 <= self.current < self.count:
            self.activated.emit(self.current)
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoomed.emit(1 if event.angleDelta().y() > 0 else -1)
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.tile:
            index = self.index_at(event.pos())
            text = tip(self.tile(index).help) if index >= 0 else ""
            QToolTip.showText(event.globalPos(), text, self.viewport(), self.box(index).toRect())
            return True
        return super().viewportEvent(event)
