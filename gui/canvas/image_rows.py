"""A widget that shows a small ContactSheet. Its captioned images are drawn as large as possible."""

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.figures import drawing as d
from engine.figures.captions import fit_names, truncate_texts
from engine.figures.drawing import aspect_ratio
from gui.canvas.frame import theme_color
from gui.canvas.qimages import draw_centred, to_pixmap
from gui.theme import Role, color

GAP_PIXELS = 6


class ImageRows(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sheet, self.wraps = d.ContactSheet(()), True
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_sheet(self, sheet: d.ContactSheet) -> None:
        if sheet is not self.sheet:
            self.sheet = sheet
            self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(60, 44)

    def _columns(self) -> int:
        """Return the number of columns. A single row is wrapped if that makes the images much larger."""
        sheet, count = self.sheet, len(self.sheet.tiles)
        if count > (sheet.columns or count) or sheet.row_names or not sheet.tiles[-1]:
            return sheet.columns or count
        aspect, text = (
            aspect_ratio(sheet.tiles[-1].pixels().shape),
            2 * self.fontMetrics().height() + GAP_PIXELS,
        )

        def side(columns: int) -> float:
            return min(self.width() / columns, (self.height() / -(-count // columns) - text) / aspect)

        best = max(range(1, count + 1), key=side)
        return best if self.wraps and side(best) > 1.3 * side(count) else sheet.columns or count

    def tile_rectangles(self) -> list[QRectF]:
        """Return the rectangle in which each tile is drawn."""
        sheet, metrics, tiles = self.sheet, self.fontMetrics(), [tile for tile in self.sheet.tiles if tile]
        columns = self._columns()
        rows, slot = -(-len(sheet.tiles) // columns), (self.width() + GAP_PIXELS) / columns
        above = metrics.height() if sheet.row_names else 0
        row_gap = GAP_PIXELS if rows > 1 else 0
        text = metrics.height() * max(len(tile.caption) for tile in tiles) + 2 + above + row_gap
        size = QSizeF(1, aspect_ratio(tiles[-1].pixels().shape))
        size.scale(slot - GAP_PIXELS, max(4, self.height() / rows - text), Qt.AspectRatioMode.KeepAspectRatio)
        widest = max((metrics.horizontalAdvance(line) for tile in tiles for line in tile.caption), default=0)
        slot, line = min(slot, max(size.width(), widest) + 2 * GAP_PIXELS), size.height() + text
        left = (self.width() - slot * min(columns, len(sheet.tiles)) + slot - size.width()) / 2
        top = (self.height() - rows * line) / 2 + above
        corners = (
            QPointF(left + slot * (at % columns), top + line * (at // columns))
            for at in range(len(sheet.tiles))
        )
        return [QRectF(corner, size) for corner in corners]

    def paintEvent(self, event: QPaintEvent) -> None:
        if not any(self.sheet.tiles):
            return
        metrics, boxes = self.fontMetrics(), self.tile_rectangles()
        room = (boxes[1].left() - boxes[0].left() if boxes[1:] else 0) or self.width()
        with QPainter(self) as painter:
            painter.setPen(color(Role.PlaceholderText))
            for name, box in zip(self.sheet.row_names, boxes[:: self.sheet.columns], strict=False):
                painter.drawText(box.topLeft() - QPointF(0, metrics.descent()), name)
            for tile, box in ((tile, box) for tile, box in zip(self.sheet.tiles, boxes, strict=True) if tile):
                drawn = draw_centred(
                    painter, to_pixmap(tile.pixels(), box.size(), self.devicePixelRatioF()), box
                )
                if tile.color:
                    painter.fillRect(
                        QRectF(drawn.left(), drawn.bottom() - 1, drawn.width(), 4), theme_color(tile.color)
                    )
                painter.setPen(color(Role.Mid))
                painter.drawRect(drawn.adjusted(-0.5, -0.5, 0, 0))
                for number, text in enumerate(tile.caption):
                    painter.setPen(color(Role.PlaceholderText if number else Role.Text))
                    top = box.bottom() + 2 + number * metrics.height()
                    line = QRectF(box.center().x() - room / 2, top, room, metrics.height())
                    [shown] = (truncate_texts if number else fit_names)(
                        [text], metrics.horizontalAdvance, max(room - 1, 1)
                    )
                    painter.drawText(line, Qt.AlignmentFlag.AlignCenter, shown)
