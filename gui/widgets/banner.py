"""A message across the top of the window. The user can keep working while it is shown."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from engine.figures.palette import ACCENT, MARKER
from gui.widgets.controls import button, icon_button, label, row


class Banner(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setMinimumWidth(100)  # A long path must not widen the window.
        self.remedy = button("", lambda: self.action and self.action())
        self.action: Callable[[], object] | None = None
        self.is_problem = False
        layout = row((self.message, 1), self.remedy, icon_button("close", "Dismiss (Esc)", self.hide))
        layout.setContentsMargins(14, 5, 6, 5)
        self.setLayout(layout)
        self.hide()

    def show_problem(self, text: str, remedy: str = "", action: Callable[[], object] | None = None) -> None:
        self.show_notice(text, remedy, action)
        self.is_problem = True

    def dismiss_problem(self) -> None:
        if self.is_problem:
            self.hide()

    def show_notice(self, text: str, remedy: str = "", action: Callable[[], object] | None = None) -> None:
        self.action, self.is_problem = action, False
        self.message.setText(text)
        self.remedy.setText(remedy)
        self.remedy.setVisible(bool(remedy))
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        ink = QColor(MARKER if self.is_problem else ACCENT)
        with QPainter(self) as painter:
            painter.fillRect(0, 0, 4, self.height(), ink)
            ink.setAlpha(45)
            painter.fillRect(self.rect(), ink)
