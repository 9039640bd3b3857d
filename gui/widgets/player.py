"""A button that plays and pauses."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QToolButton

from gui.theme import icon
from gui.widgets.controls import format_tooltip, with_properties


class PlayButton(QToolButton):
    def __init__(
        self, help: str, step: Callable[[], None], toggled: Callable[[], None], interval: int = 60
    ) -> None:
        """Create the button. During playback, it calls `step` every `interval` milliseconds."""
        super().__init__(autoRaise=True)
        with_properties(
            self, checkable=True, toolTip=format_tooltip(help), accessibleName="Play", icon=icon("play")
        )
        self._timer = QTimer(self, interval=interval)
        self._timer.timeout.connect(step)
        self.toggled.connect(self._follow)
        self.toggled.connect(lambda _: toggled())

    def pace(self, interval: int) -> None:
        self._timer.setInterval(interval)

    def stop(self) -> None:
        self.setChecked(False)

    def hideEvent(self, event: QHideEvent) -> None:
        self.stop()

    def _follow(self, playing: bool) -> None:
        self.setIcon(icon("pause" if playing else "play"))
        if playing:
            self._timer.start()
        else:
            self._timer.stop()
