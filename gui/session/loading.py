"""Tracks the loading of a source, so that the window can show a preview."""

from collections import deque

from PySide6.QtCore import QObject, QTimer, Signal

from engine.core.dataset import Dataset, Preview


class Loading(QObject):
    """Holds the name and the latest preview of the source that is being opened."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.name = ""  # The name is empty while no source is being opened.
        self.preview: Dataset | None = None
        self._arrived: deque[Dataset] = deque()
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_latest_preview)

    def begin(self, name: str) -> Preview:
        """Start showing that a source is being opened. Return the callback that receives its previews."""
        self.name, self.preview, self._arrived = name, None, deque(maxlen=1)
        self._timer.start()
        return self._arrived.append

    def end(self) -> None:
        self._timer.stop()
        self.name, self.preview, self._arrived = "", None, deque()

    def _show_latest_preview(self) -> None:
        if self._arrived:
            self.preview = self._arrived.pop()
            self.changed.emit()
