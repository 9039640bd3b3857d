"""A horizontal colour bar."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.display.pictures import color_table
from gui.theme import Role, color
from gui.widgets.controls import tip
from gui.widgets.images import to_image


class ColorBar(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumWidth=110, maximumWidth=320)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        self.setFont(font)
        self.setFixedHeight(self.fontMetrics().height() + 9)
        self.color_map, self.ticks = "gray", ("", "", "")

    def show_scale(self, color_map: str, low: float, high: float, meaning: str) -> None:
        self.setToolTip(tip(meaning))
        # In a colour picture each channel runs from dark to bright.
        self.color_map = "gray" if color_map == "color" else color_map
        ticks = [
            f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}" for value in (low, (low + high) / 2, high)
        ]
        self.ticks = (ticks[0].replace("-", "−"), ticks[1], ticks[2])
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawImage(QRect(0, 0, self.width(), 8), to_image(color_table(self.color_map)[None]))
            painter.setPen(color(Role.PlaceholderText))
            sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
            for text, side in zip(self.ticks, sides, strict=True):
                painter.drawText(self.rect().adjusted(0, 9, 0, 0), side, text)
