"""The light and dark themes, the text size and the icons."""

from functools import cache
from importlib.resources import files

import numpy as np
from PySide6.QtCore import QRect, QSettings, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QGuiApplication,
    QIcon,
    QIconEngine,
    QPainter,
    QPalette,
    QPixmap,
)
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from engine.core.dataset import Array
from engine.figures.palette import ACCENT

Role = QPalette.ColorRole
TEXT_SCALES = (1, 1.2, 1.45, 1.75)
# In the dark theme, plotted marks need this lightness for a 3:1 contrast with the background.
MIN_DARK_THEME_LIGHTNESS = 0.5
# The colour of each Qt palette role, as (light theme, dark theme). The role Mid is used for lines. The role
# PlaceholderText is used for less important text.
_COLORS = {
    Role.Window: ("#eef0f3", "#202226"),
    Role.Base: ("#ffffff", "#2a2d32"),
    Role.AlternateBase: ("#f5f6f8", "#31343a"),
    Role.Button: ("#fafbfc", "#3a3e45"),
    Role.Mid: ("#d0d4da", "#474b53"),
    Role.PlaceholderText: ("#5f6670", "#a5abb5"),
    Role.ToolTipBase: ("#ffffff", "#3a3e45"),
    Role.Highlight: (ACCENT, "#4a9bed"),
    Role.Accent: (ACCENT, "#4a9bed"),
    Role.Link: (ACCENT, "#7db9f5"),
    Role.HighlightedText: ("#ffffff", "#101214"),
}
_TEXT_ROLES = (Role.WindowText, Role.Text, Role.ButtonText, Role.ToolTipText)


def apply_theme(choice: str) -> None:
    """Apply a theme to the whole application. `choice` is "system", "light" or "dark"."""
    hints = QGuiApplication.styleHints()
    schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
    # The colour scheme decides the look of title bars and native dialogs.
    hints.setColorScheme(schemes.get(choice, Qt.ColorScheme.Unknown))
    dark = schemes.get(choice, hints.colorScheme()) == Qt.ColorScheme.Dark
    palette = QPalette(QColor(_COLORS[Role.Button][dark]), QColor(_COLORS[Role.Window][dark]))
    for role, pair in _COLORS.items():
        palette.setColor(role, QColor(pair[dark]))
    for role in _TEXT_ROLES:
        palette.setColor(role, QColor("#e6e8eb" if dark else "#1c1f24"))
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor("#7b818b" if dark else "#9aa0a8"))
    QApplication.setPalette(palette)
    # Qt's Fusion style outlines a check box in a darker shade of the window colour. That outline would be
    # invisible in the dark theme, so check boxes get their own palette.
    palette.setColor(Role.Window, QColor("#c0c4cc" if dark else _COLORS[Role.Window][0]))
    QApplication.setPalette(palette, "QCheckBox")  # type: ignore[arg-type]  # The type stubs ask for bytes.


def color(role: Role, alpha: int = 255) -> QColor:
    result = QApplication.palette().color(role)
    result.setAlpha(alpha)
    return result


def is_dark() -> bool:
    return QApplication.palette().color(Role.Base).lightness() < 128


def lighten_for_theme(colors: Array) -> Array:
    """Mix dark colours with white, so that they stay visible in the dark theme.

    `colors` is a uint8 array of shape (..., 3). The light theme leaves it unchanged.
    """
    if not is_dark():
        return colors
    lightness = ((colors / 255) ** 2.2 @ (0.2126, 0.7152, 0.0722)) ** (1 / 2.2)
    white = np.maximum(0, (MIN_DARK_THEME_LIGHTNESS + 0.15 * lightness - lightness) / (1.001 - lightness))[
        ..., None
    ]
    return np.asarray(colors + white * (255 - colors) + 0.5).astype(np.uint8)


def invert_for_theme(image: Array) -> Array:
    """Swap light and dark in an image with a white background, if the dark theme is in use.

    `image` is a uint8 array of shape (..., 3). White becomes the theme's background colour.
    """
    if not is_dark():
        return image
    inverted = 255.0 + image - image.max(axis=-1, keepdims=True) - image.min(axis=-1, keepdims=True)
    base = np.array(color(Role.Base).getRgb())[:3]
    return np.asarray(base + inverted * (225 - base) / 255).astype(np.uint8)


def scale_font(widget: QWidget, share: float) -> None:
    """Multiply the normal text size by the factor `share` for this widget.

    The factor is remembered, so it still applies after the normal size changes.
    """
    font = widget.font()
    font.setPointSizeF(QApplication.font().pointSizeF() * share)
    widget.setProperty("share", share)
    widget.setFont(font)


def chosen_text_size() -> int:
    """Return the user's text size, as an index into TEXT_SCALES."""
    return min(max(int(str(QSettings().value("text", 0))), 0), len(TEXT_SCALES) - 1)


def choose_text_size(step: int) -> None:
    QSettings().setValue("text", step)
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
    font.setPointSizeF(font.pointSizeF() * TEXT_SCALES[chosen_text_size()])
    if font.pointSizeF() != QApplication.font().pointSizeF():
        QApplication.setFont(font)
        for widget in QApplication.allWidgets():
            if share := widget.property("share"):
                scale_font(widget, share)


@cache
def _render_icon(name: str, text_color: str, width: int, height: int) -> QPixmap:
    source = (files("resources") / "icons" / f"{name}.svg").read_bytes()
    pixmap = QPixmap(width, height)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(source.replace(b"currentColor", text_color.encode())).render(painter)
    return pixmap


class _ThemedIcon(QIconEngine):
    """An SVG icon that is drawn at the requested size in the current theme's text colour."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def clone(self) -> QIconEngine:
        return _ThemedIcon(self._name)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        painter.drawPixmap(rect, self.pixmap(rect.size() * painter.device().devicePixelRatioF(), mode, state))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        group = QPalette.ColorGroup.Disabled if mode == QIcon.Mode.Disabled else QPalette.ColorGroup.Active
        text_color = QApplication.palette().color(group, Role.Text).name()
        return _render_icon(self._name, text_color, size.width(), size.height())


@cache
def icon(name: str) -> QIcon:
    return QIcon(_ThemedIcon(name))


def application_icon() -> QIcon:
    return QIcon(icon("eigenlens").pixmap(256))


def chosen_theme() -> str:
    return str(QSettings().value("theme", "system"))


def choose_theme(choice: str) -> None:
    QSettings().setValue("theme", choice)
    apply_theme(choice)
