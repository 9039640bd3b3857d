"""Small controls that show the user's text literally.

Qt would otherwise interpret HTML tags, and treat "&" as the marker of a keyboard shortcut.
"""

import html
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from gui.theme import Role, icon, scale_font

Q = TypeVar("Q", bound=QWidget)


def with_properties[Q: QWidget](widget: Q, **properties: object) -> Q:
    """Set Qt properties and return the widget.

    Qt's constructors accept the same keywords. But the type checker rejects inherited properties there,
    because PySide's type stubs omit them.
    """
    for name, value in properties.items():
        if not widget.setProperty(name, value):
            raise AttributeError(f"{type(widget).__name__} has no property {name}")
    return widget


def format_tooltip(text: str) -> str:
    """Convert plain text to a tooltip that wraps."""
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def escape_mnemonics(text: str) -> str:
    return text.replace("&", "&&")


def label(text: str = "", help: str = "", muted: bool = False, wrap: bool = False) -> QLabel:
    result = with_properties(
        QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap), toolTip=format_tooltip(help)
    )
    if muted:
        result.setForegroundRole(Role.PlaceholderText)
    return result


class Caption(QLabel):
    """A one-line label that never widens its panel. Long text is shortened, and the tooltip shows it all."""

    def __init__(self, muted: bool = True, bold: bool = False, centred: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setForegroundRole(Role.PlaceholderText if muted else Role.WindowText)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter if centred else Qt.AlignmentFlag.AlignVCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        font = self.font()
        font.setBold(bold)
        self.setFont(font)

    def show_text(self, text: str, help: str = "") -> None:
        self.setText(text)
        self.setToolTip(format_tooltip(f"{text}\n\n{help}".strip()))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment(), shown)


class Note(QLabel):
    """A label in small print that wraps, so that all its text is visible. It is hidden while it is empty."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setForegroundRole(Role.PlaceholderText)
        self.setMinimumWidth(1)  # A long name must not widen the panel.
        scale_font(self, 0.9)

    def show_text(self, text: str, help: str = "") -> None:
        self.setText(text)
        self.setToolTip(format_tooltip(help))
        self.setVisible(bool(text))

    def set_emphasised(self) -> None:
        """Use the ordinary font and colour instead of small print. Use this when the note is a result."""
        self.setForegroundRole(Role.WindowText)
        scale_font(self, 1)


class Choice(QComboBox):
    """A drop-down list of values.

    The callback runs only when the user chooses a value, not when code sets one. Linked views would otherwise
    update each other forever.
    """

    def __init__(self, name: str, chosen: Callable[[Any], None], help: str = "", width: int = 0) -> None:
        super().__init__(maxVisibleItems=20)
        with_properties(self, toolTip=format_tooltip(help or name), accessibleName=name)
        self._options: list[tuple[Any, str]] = []
        self._chosen = chosen
        self.activated.connect(self._activated)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policy.AdjustToMinimumContentsLengthWithIcon if width else policy.AdjustToContents
        )
        self.setMinimumContentsLength(width)
        self.setIconSize(QSize(1, 1))

    def set_items(self, options: Iterable[tuple[Any, str]], value: object) -> None:
        if (options := list(options)) != self._options:
            self._options = options
            self.clear()
            self.addItems([text for _, text in options])
        self.setCurrentIndex(next((index for index, option in enumerate(options) if option[0] == value), 0))

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(480, self.view().sizeHintForColumn(0) + 32))
        super().showPopup()

    @property
    def value(self) -> Any:
        return self._options[self.currentIndex()][0]

    def _activated(self, _index: int) -> None:
        self._chosen(self.value)


class MenuKeys(QObject):
    """An event filter that stops a number box from taking the Undo, Redo, Export and Subset shortcuts."""

    KEYS = (Qt.Key.Key_Z, Qt.Key.Key_Y, Qt.Key.Key_E, Qt.Key.Key_U)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        box: Any = watched
        # The shortcut goes to the menu only if the user has not typed a new value.
        return event.key() in self.KEYS and box.cleanText() == box.textFromValue(box.value())


class NumberBox(QSpinBox):
    def __init__(self, name: str, chosen: Callable[[int], None], help: str = "", prefix: str = "") -> None:
        super().__init__(prefix=prefix)
        with_properties(
            self, toolTip=format_tooltip(help or name), accessibleName=name, keyboardTracking=False
        )
        self.valueChanged.connect(chosen)
        self.installEventFilter(MenuKeys(self))

    def set_range_and_value(self, value: int, most: int, least: int = 1) -> None:
        with QSignalBlocker(self):
            if (least, most) != (self.minimum(), self.maximum()):
                self.setRange(least, most)
            if value != self.value():  # Setting the same value again would erase what the user is typing.
                self.setValue(value)


def button(text: str, clicked: Callable[[], object], help: str = "") -> QPushButton:
    result = with_properties(QPushButton(text, autoDefault=False), toolTip=format_tooltip(help))
    result.clicked.connect(lambda: clicked())
    return result


def icon_button(name: str, help: str, clicked: Callable[[], object]) -> QToolButton:
    result = with_properties(
        QToolButton(autoRaise=True), toolTip=format_tooltip(help), accessibleName=help, icon=icon(name)
    )
    result.clicked.connect(lambda: clicked())
    return result


def check_box(text: str, clicked: Callable[[bool], None], help: str = "") -> QCheckBox:
    result = with_properties(QCheckBox(text), toolTip=format_tooltip(help))
    result.clicked.connect(lambda: clicked(result.isChecked()))
    return result


Part = QWidget | QLayout | str | tuple[QWidget | QLayout, int] | None
"""An item of a layout.

A string becomes a label, and None becomes empty space that can grow. A pair is (item, stretch factor).
"""


def row(*parts: Part) -> QBoxLayout:
    return _fill_layout(QHBoxLayout(), parts)


def column(*parts: Part) -> QBoxLayout:
    return _fill_layout(QVBoxLayout(), parts)


def _fill_layout(layout: QBoxLayout, parts: Iterable[Part]) -> QBoxLayout:
    layout.setSpacing(5)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(label(item, muted=True) if isinstance(item, str) else item, stretch)
    return layout
