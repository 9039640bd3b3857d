"""A horizontal colour bar."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.figures import drawing as d
from engine.figures.color_maps import color_table
from gui.canvas.qimages import to_image
from gui.theme import Role, color, invert_for_theme, lighten_for_theme, scale_font
from gui.widgets.controls import format_tooltip


class ColorBarWidget(QWidget):
    def __init__(self, of_marks: bool = False) -> None:
        """Create the bar.

        Set `of_marks` if it explains the colours of a plot's points. The theme then lightens the bar's
        colours in the same way as the points' colours.
        """
        super().__init__(minimumWidth=110, maximumWidth=320)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        scale_font(self, 0.85)
        self.bar: d.ColorBar | None = None
        self._of_marks = of_marks

    def sizeHint(self) -> QSize:
        return QSize(110, self.fontMetrics().height() + 9)

    def show_bar(self, bar: d.ColorBar | None) -> None:
        self.setVisible(bar is not None)
        if bar and bar != self.bar:
            self.bar = bar
            self.setMinimumWidth(max(110, self.fontMetrics().horizontalAdvance("  ".join(bar.ticks[::2]))))
            self.setToolTip(format_tooltip(bar.label))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (bar := self.bar) is None:
            return
        table = color_table(bar.color_map)
        if self._of_marks:
            table = lighten_for_theme(table)
        elif bar.on_paper:
            table = invert_for_theme(table)
        with QPainter(self) as painter:
            painter.drawImage(QRect(0, 0, self.width(), 8), to_image(table[None]))
            painter.setPen(color(Role.PlaceholderText))
            sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
            texts = list(bar.ticks or map(_format_tick, (bar.low, (bar.low + bar.high) / 2, bar.high)))
            if self.fontMetrics().horizontalAdvance("  ".join(texts)) > self.width():
                texts[1] = ""
            for text, side in zip(texts, sides, strict=True):
                painter.drawText(self.rect().adjusted(0, 9, 0, 0), side, text)


def _format_tick(value: float) -> str:
    if 100 <= abs(value) < 1e7:
        text = f"{value:.0f}"
    elif abs(value) >= 1:
        text = f"{value:.3g}"
    else:
        text = f"{value:.2g}"
    return text.replace("-", "−")
