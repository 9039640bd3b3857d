"""A few captioned pictures side by side, as large as there is room for."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.dataset import Array
from gui.theme import Role, color
from gui.widgets.images import draw_centred, to_pixmap

GAP = 6


class PictureRow(QWidget):
    def __init__(self, least_slots: int = 1) -> None:
        super().__init__()
        self.pictures: Sequence[tuple[Array, str]] = ()
        self._least_slots = least_slots
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_pictures(self, pictures: Sequence[tuple[Array, str]]) -> None:
        """(H, W, 3) uint8 and a caption, which may have several lines."""
        self.pictures = pictures
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(60, 44)

    def places(self) -> list[QRectF]:
        """Where each picture is drawn."""
        slot = (self.width() + GAP) / max(len(self.pictures), self._least_slots)
        text = (
            self.fontMetrics().height() * max(len(caption.splitlines()) for _, caption in self.pictures) + 2
        )
        aspect = max(picture.shape[0] / picture.shape[1] for picture, _ in self.pictures)
        size = QSizeF(1, aspect).scaled(
            slot - GAP, max(4, self.height() - text), Qt.AspectRatioMode.KeepAspectRatio
        )
        widest = max(
            self.fontMetrics().horizontalAdvance(line) for _, c in self.pictures for line in c.split("\n")
        )
        slot = min(slot, max(size.width(), widest) + 2 * GAP)
        left = (self.width() - slot * len(self.pictures) + slot - size.width()) / 2
        top = (self.height() - text - size.height()) / 2
        return [
            QRectF(left + slot * index, top, size.width(), size.height())
            for index in range(len(self.pictures))
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.pictures:
            return
        metrics, places = self.fontMetrics(), self.places()
        room = places[1].left() - places[0].left() - 2 if len(places) > 1 else self.width()
        with QPainter(self) as painter:
            for (picture, caption), place in zip(self.pictures, places, strict=True):
                drawn = draw_centred(
                    painter, to_pixmap(picture, place.size(), self.devicePixelRatioF()), place
                )
                painter.setPen(color(Role.Mid))
                painter.drawRect(drawn.adjusted(-0.5, -0.5, 0, 0))
                for number, text in enumerate(caption.splitlines()):
                    painter.setPen(color(Role.PlaceholderText if number else Role.Text))
                    top = place.bottom() + 2 + number * metrics.height()
                    line = QRectF(place.center().x() - room / 2, top, room, metrics.height())
                    shown = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(room) + 1)
                    painter.drawText(line, Qt.AlignmentFlag.AlignCenter, shown)
