"""The views that wait to be redrawn."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from gui.pace import drawing, spent


class Redrawn(QWidget):
    """What `Redraws` needs of a view."""

    dirty = True

    def refresh(self) -> None:
        raise NotImplementedError


class Redraws(QObject):
    """Six new views together take several frames to paint, so the event loop gets a turn after each."""

    redrew = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._application = QApplication.instance() or self
        self._waiting: dict[Redrawn, None] = {}
        self._outdated = False
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._redraw_some)

    def add(self, panel: Redrawn) -> None:
        self._waiting[panel] = None
        if not self._timer.isActive():
            self._timer.start(0)

    def guard(self) -> None:
        """Until the views are redrawn, one that gets input is redrawn first."""
        self._application.installEventFilter(self)
        self._timer.start(0)

    def renumber(self) -> None:
        """Note that the samples' numbers have changed, so that input waits until the views are redrawn."""
        self._outdated = True
        self.guard()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A view that is pointed or typed at is redrawn first, as its samples' numbers are stale."""
        if isinstance(watched, QWidget) and (event.isInputEvent() or event.type() == QEvent.Type.ToolTip):
            for panel in list(self._waiting):
                if isValid(panel) and panel.dirty and panel.isVisible() and panel.isAncestorOf(watched):
                    panel.refresh()
        return False

    @property
    def outdated(self) -> bool:
        """Whether a view may still show the samples by their old numbers."""
        return self._outdated and bool(self._waiting)

    def _redraw_some(self) -> None:
        if spent():
            self._timer.start(1)
            return
        while self._waiting:
            del self._waiting[panel := next(iter(self._waiting))]
            if isValid(panel) and panel.dirty and panel.isVisible():
                with drawing():
                    panel.refresh()
                self.redrew.emit()
                self._timer.start(1)  # a zero timer could run again before the painting
                return
        self._outdated = False
        self._application.removeEventFilter(self)
