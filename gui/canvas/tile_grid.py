"""A scrolling grid of captioned images. Only visible tiles are created, so large sets stay fast."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSizeF, Qt, QTimer, Signal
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
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QStyle, QStyleOptionButton, QToolTip

from engine.core.cache import CacheKey, are_equal
from engine.figures import drawing as d
from engine.figures.captions import fit_names, truncate_texts
from gui.canvas.frame import theme_color
from gui.canvas.qimages import draw_centred, to_pixmap
from gui.theme import Role, color, scale_font
from gui.widgets.controls import format_tooltip

PADDING_PIXELS = 4
COLOR_BAR_PIXELS = 4
PAIR_GAP_PIXELS = 8
NO_TILES = d.Tiles(0, lambda _: d.Tile(np.empty(0)), 1, ())
TILE_SECONDS_PER_PAINT = 0.005
"""One paint event spends at most this long on making images. The next event makes the rest."""


class TileGrid(QAbstractScrollArea):
    # This signal carries the tile that a click or an arrow key chose, and the modifier keys.
    chosen = Signal(int, object)
    activated = Signal(int)  # This signal carries the tile that a click or Enter activated.
    ticked = Signal(int)  # This signal carries the tile whose check box was toggled by a click or Space.
    zoomed = Signal(int)  # This signal carries +1 or -1 when the wheel is turned with Ctrl held.

    def __init__(self, name: str, side: int = 64, lines: int = 1) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # The scroll bar is always shown. Hiding it would change the layout's width, and the new layout could
        # need the scroll bar again.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        scale_font(self, 0.88)
        self.tiles, self.current = NO_TILES, -1
        self.paired = False  # Whether the tiles are shown in pairs, each pair on one card.
        self.fills = False  # Whether a small number of tiles is enlarged to fill the widget.
        self._side, self._lines = side, lines
        self._pixmaps: dict[int, QPixmap] = {}
        self._captions: tuple[CacheKey, dict[int, Sequence[str]]] = (), {}
        self._made_for, self._top = (QSizeF(), 0.0), 0
        self._first = 0  # The index of the tile that stays in the top row when the layout changes.
        self.columns = 1
        self._row_height = 1
        self._lay_out()

    @property
    def count(self) -> int:
        return self.tiles.size

    def show_tiles(self, tiles: d.Tiles) -> None:
        old, self.tiles = self.tiles, tiles
        if not are_equal(old.image_key, tiles.image_key):
            self._pixmaps.clear()
        if old != tiles or old.size != tiles.size:
            self._lay_out()

    def release_data(self) -> None:
        self.show_tiles(NO_TILES)

    def set_side(self, side: int) -> None:
        self._side = side
        self._lay_out()

    def set_current(self, index: int) -> None:
        """Mark a tile and scroll it into sight."""
        self.current = index
        if index >= 0:
            box, bar = self.box(index), self.verticalScrollBar()
            below = max(0, box.bottom() - self.viewport().height())
            bar.setValue(bar.value() + int(min(box.top(), below)))
        self.viewport().update()

    def box(self, index: int) -> QRectF:
        """Return a tile's rectangle in the viewport."""
        line, column = divmod(index, self.columns)
        box = QRectF(column * self._width, line * self._row_height - self._top, self._width, self._row_height)
        return (
            box.adjusted(
                PAIR_GAP_PIXELS * (1 - column % 2), 0, -PAIR_GAP_PIXELS * (column % 2), -PAIR_GAP_PIXELS
            )
            if self.paired
            else box
        )

    def index_at(self, point: QPoint) -> int:
        column = point.x() // self._width
        index = (point.y() + self._top) // self._row_height * self.columns + column
        return index if 0 <= column < self.columns and 0 <= index < self.count else -1

    def _lay_out(self) -> None:
        bar, first, before = self.verticalScrollBar(), self._first, (self.columns, self._row_height)
        room = self.viewport().size()
        aspect = min(max(self.tiles.aspect, 0.3), 2)
        self._line, together = self.fontMetrics().height(), 1 + self.paired
        # Tiles grow with the font, so that their captions still fit.
        side = self._side * max(1, self._line / 14)
        self.columns = max(1, round(room.width() / (side + 2 * PADDING_PIXELS) / together)) * together
        while self.fills and self.columns > 1:
            rows, wide = -(-self.count // (self.columns - 1)), room.width() // (self.columns - 1)
            image_height = (wide - 2 * PADDING_PIXELS) * aspect
            row_height = image_height + 2 * PADDING_PIXELS + COLOR_BAR_PIXELS + self._lines * self._line
            if rows * row_height > room.height():
                break
            self.columns -= 1
        self._width = max(room.width() // self.columns, 2 * PADDING_PIXELS + 4)
        pair_gap = PAIR_GAP_PIXELS if self.paired else 0
        wide = self._width - 2 * PADDING_PIXELS - pair_gap
        self._picture_size = QSizeF(wide, round(wide * aspect))
        self._shown_lines = self._lines if self._side >= 40 else 0
        self._row_height = (
            int(self._picture_size.height())
            + 2 * PADDING_PIXELS
            + COLOR_BAR_PIXELS
            + self._shown_lines * self._line
        )
        self._row_height += pair_gap
        bar.setRange(0, max(0, -(-self.count // self.columns) * self._row_height - room.height()))
        bar.setPageStep(room.height())
        bar.setSingleStep(max(12, self._row_height // 3))
        if before != (self.columns, self._row_height):
            bar.setValue(first // self.columns * self._row_height)
            self._first = first if bar.value() else 0
        self.viewport().update()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._top = self.verticalScrollBar().value()
        self._first = self._top // self._row_height * self.columns
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and "columns" in vars(self):
            self._lay_out()

    def captions(self) -> dict[int, Sequence[str]]:
        """Return the captions of the visible tiles, shortened in a way that keeps them distinct."""
        first = self._top // self._row_height * self.columns
        indices = range(
            first, min(self.count, first + (self.height() // self._row_height + 2) * self.columns)
        )
        full_captions = [
            (*tile.caption, *[""] * 4) for tile in self.tiles.at(indices if self._shown_lines else ())
        ]
        width, room = self.fontMetrics().horizontalAdvance, max(self.box(0).width() - 5, 1)
        if (key := (full_captions, indices, room, self._line)) != self._captions[0]:
            lines = [[caption[line] for caption in full_captions] for line in range(self._shown_lines)]
            known = lines[1] if lines[1:] else ()
            shown = [
                truncate_texts(line, width, room) if at else fit_names(line, width, room, known)
                for at, line in enumerate(lines)
            ]
            self._captions = key, dict(zip(indices, zip(*shown, strict=True), strict=False))
        return self._captions[1]

    def paintEvent(self, event: QPaintEvent) -> None:
        size, ratio, area = self._picture_size, self.devicePixelRatioF(), event.rect()
        first = (self._top + area.top()) // self._row_height * self.columns
        last = min(self.count, ((self._top + area.bottom()) // self._row_height + 1) * self.columns)
        max_cached_pixmaps = 4 * self.columns * (self.height() // self._row_height + 2) + 200
        if (size, ratio) != self._made_for or len(self._pixmaps) > max_cached_pixmaps:
            self._made_for, self._pixmaps = (size, ratio), {}
        spent, unmade, captions = 0.0, QRectF(), self.captions()
        inks = {role: color(role) for role in (Role.Text, Role.PlaceholderText, Role.AlternateBase)}
        with QPainter(self.viewport()) as painter:
            for index in range(first, last):
                tile, box = self.tiles.tile(index), self.box(index)
                key = index if self.tiles.samples is None else int(self.tiles.samples[index])
                if key not in self._pixmaps and spent < TILE_SECONDS_PER_PAINT:
                    start = time.perf_counter()
                    self._pixmaps[key] = to_pixmap(tile.pixels(), size, ratio)
                    spent += time.perf_counter() - start
                if self.paired and index % 2 == 0:
                    painter.fillRect(box.united(self.box(index + 1)), color(Role.Mid, 130))
                if key in self._pixmaps:
                    tile = replace(tile, caption=tuple(captions.get(index, ())))
                    self._paint_tile(painter, tile, self._pixmaps[key], box, inks, index == self.current)
                else:
                    painter.fillRect(
                        box.adjusted(PADDING_PIXELS, PADDING_PIXELS, -PADDING_PIXELS, -PADDING_PIXELS),
                        inks[Role.AlternateBase],
                    )
                    unmade = unmade.united(box)
        if not unmade.isNull():
            QTimer.singleShot(1, self, partial(self.viewport().update, unmade.toRect()))

    def _paint_tile(
        self,
        painter: QPainter,
        tile: d.Tile,
        pixmap: QPixmap,
        box: QRectF,
        inks: dict[Role, QColor],
        current: bool,
    ) -> None:
        if tile.selected:
            painter.fillRect(box.adjusted(1, 1, -1, -1), color(Role.Highlight, 110))
        image_box = QRectF(box.topLeft() + QPointF(PADDING_PIXELS, PADDING_PIXELS), self._picture_size)
        painter.setOpacity(0.45 if tile.faint else 1)
        draw_centred(painter, pixmap, image_box)
        painter.setOpacity(1)
        line = QRectF(box.left(), image_box.bottom() + COLOR_BAR_PIXELS, box.width(), self._line)
        if tile.color:
            painter.fillRect(
                QRectF(image_box.bottomLeft(), QSizeF(image_box.width(), COLOR_BAR_PIXELS)),
                theme_color(tile.color),
            )
        for number, text in enumerate(tile.caption):
            painter.setPen(inks[Role.PlaceholderText if number or tile.faint else Role.Text])
            painter.drawText(line.translated(0, number * self._line), Qt.AlignmentFlag.AlignCenter, text)
        if tile.ticked is not None:
            option = QStyleOptionButton()
            option.initFrom(self)
            option.rect = _tick_box(box).toRect()
            option.state = QStyle.StateFlag.State_Enabled
            option.state |= QStyle.StateFlag.State_On if tile.ticked else QStyle.StateFlag.State_Off
            self.style().drawPrimitive(QStyle.PrimitiveElement.PE_IndicatorCheckBox, option, painter)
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
        on_box = index >= 0 and _tick_box(self.box(index)).adjusted(-3, -3, 3, 3).contains(event.position())
        if left and on_box and self.tiles.tile(index).ticked is not None:
            self.ticked.emit(index)
            return
        # A right click on a selected tile keeps the selection, so that the context menu can act on it.
        if index >= 0 and (left or not self.tiles.tile(index).selected):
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
        has_box = 0 <= self.current < self.count and self.tiles.tile(self.current).ticked is not None
        if event.key() == Qt.Key.Key_Space and has_box:
            self.ticked.emit(self.current)
        elif event.key() in steps and self.count:
            index = min(max(self.current + steps[event.key()], 0), self.count - 1)
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier and steps[event.key()]:
                # Ctrl+arrow moves without selecting. Ctrl+Space can then add the tile to the selection.
                self.set_current(index)
            else:
                self.chosen.emit(index, event.modifiers())
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and 0 <= self.current < self.count:
            # Ctrl+Enter also selects, because macOS reserves Ctrl+Space.
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.chosen.emit(self.current, event.modifiers())
            else:
                self.activated.emit(self.current)
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoomed.emit(1 if event.angleDelta().y() > 0 else -1)
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            index = self.index_at(event.pos())
            text = format_tooltip(self.tiles.tile(index).help) if index >= 0 else ""
            QToolTip.showText(event.globalPos(), text, self.viewport(), self.box(index).toRect())
            return True
        return super().viewportEvent(event)


def _tick_box(tile: QRectF) -> QRectF:
    return QRectF(tile.right() - PADDING_PIXELS - 14, tile.top() + PADDING_PIXELS, 14, 14)
