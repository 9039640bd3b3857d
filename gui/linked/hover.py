"""The card that shows a sample under the pointer."""

from PySide6.QtCore import QPoint, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from engine.analysis.plotting.thumbnails import describe_sample, thumbnail
from engine.pipeline.result import Analysis
from gui.canvas.qimages import draw_centred, to_pixmap
from gui.theme import Role, color

THUMBNAIL_SIDE_PIXELS = 84
PADDING_PIXELS = 5


class HoverCard(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        self.lines: list[str] = []
        self._pixmap = QPixmap()

    def point_at(self, analysis: Analysis, sample: int, point: QPoint, note: str = "") -> None:
        """Show the sample beside `point`, on whichever side has room."""
        metrics, parent = self.fontMetrics(), self.parentWidget()
        assert parent is not None
        self.lines = f"{describe_sample(analysis, sample)}\n{note}".strip().splitlines()
        self._pixmap = to_pixmap(
            thumbnail(analysis, sample),
            QSizeF(THUMBNAIL_SIDE_PIXELS, THUMBNAIL_SIDE_PIXELS),
            self.devicePixelRatioF(),
        )
        width = (
            min(
                320, max(THUMBNAIL_SIDE_PIXELS, *(metrics.horizontalAdvance(line) + 2 for line in self.lines))
            )
            + 2 * PADDING_PIXELS
        )
        height = (
            int(self._pixmap.deviceIndependentSize().height())
            + metrics.height() * len(self.lines)
            + 3 * PADDING_PIXELS
        )
        x = point.x() + 14 if point.x() + 14 + width <= parent.width() else point.x() - 14 - width
        self.setGeometry(max(0, x), max(0, min(point.y() + 10, parent.height() - height)), width, height)
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, room = self.fontMetrics(), self.width() - 2 * PADDING_PIXELS
        with QPainter(self) as painter:
            painter.setPen(color(Role.PlaceholderText))
            painter.setBrush(color(Role.ToolTipBase))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            box = QRectF(PADDING_PIXELS, PADDING_PIXELS, room, self._pixmap.deviceIndependentSize().height())
            top = draw_centred(painter, self._pixmap, box).bottom() + PADDING_PIXELS
            painter.setPen(color(Role.Text))
            for number, text in enumerate(self.lines):
                line = QRectF(PADDING_PIXELS, top + number * metrics.height(), room, metrics.height())
                shown = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, room)
                painter.drawText(line, Qt.AlignmentFlag.AlignCenter, shown)
