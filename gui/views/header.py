"""A view's title, with the buttons that copy, export and maximise it."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from gui.keys import with_platform_keys
from gui.theme import Role
from gui.views.panel import Panel
from gui.widgets.controls import Caption, icon_button, row


class Header(QWidget):
    def __init__(self, panel: Panel, maximise: Callable[[], None]) -> None:
        super().__init__(autoFillBackground=True)
        self.setBackgroundRole(Role.AlternateBase)
        self._maximise = maximise
        self._panel, self.title = panel, Caption(muted=False, bold=True)
        self.copy = icon_button(
            "copy", with_platform_keys("Copy this figure (Ctrl+C)"), lambda: panel.request_figure(copy=True)
        )
        self.export = icon_button(
            "export",
            with_platform_keys("Export this figure (Ctrl+Shift+E)"),
            lambda: panel.request_figure(copy=False),
        )
        self.maximise = icon_button("maximise", with_platform_keys("Maximise or restore (Ctrl+M)"), maximise)
        layout = row((self.title, 1), self.copy, self.export, self.maximise)
        layout.setContentsMargins(8, 1, 2, 1)
        layout.setSpacing(0)
        self.setLayout(layout)
        for button in (self.copy, self.export, self.maximise):
            button.setIconSize(QSize(15, 15))
            # Each button has a shortcut, so the Tab key can skip it.
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        panel.redrawn.connect(self._follow)
        self._follow(False)

    def _follow(self, filled: bool) -> None:
        panel, analysis = self._panel, self._panel.state.analysis
        for_table = panel.title_for_tables if analysis and not analysis.has_images else ""
        for_embeddings = panel.title_for_embeddings if analysis and analysis.is_embedding else ""
        self.title.show_text(for_table or for_embeddings or panel.title, with_platform_keys(panel.help))
        self.copy.setEnabled(filled and bool(panel.figure_name))
        self.export.setEnabled(filled)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._maximise()
