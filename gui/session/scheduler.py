"""Decides when views are redrawn, and keeps input from those that are out of date."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from weakref import ref

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from engine.pipeline.result import Analysis


def _is_input(event: QEvent) -> bool:
    return event.isInputEvent() or event.type() in (QEvent.Type.ToolTip, QEvent.Type.Shortcut)


class InputBlock(QObject):
    """Keeps input from a widget and its children while what they hold is out of date.

    Hiding them is not enough: Qt still sends a hidden widget the rest of a click or drag, and the keys if it
    has the focus. Disabling them would keep the focus from waiting there for the result.
    """

    def __init__(self, content: QWidget) -> None:
        super().__init__(content)
        self._content, self._blocked = content, False

    def set_blocked(self, blocked: bool) -> None:
        if blocked == self._blocked:
            return
        self._blocked = blocked
        for widget in (self._content, *self._content.findChildren(QWidget)):
            if not blocked:
                widget.removeEventFilter(self)
            elif self._content.isAncestorOf(widget):  # A popup or dialog must still be able to close.
                widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not _is_input(event):
            return False
        event.ignore()  # Qt then offers it to the parents, so that Tab still moves on.
        return True


class ScheduledWidget(QWidget):
    """What `Scheduler` needs of a view."""

    dirty = True

    def refresh(self) -> None:
        raise NotImplementedError


class Scheduler(QObject):
    """Redraws one view in each turn of the event loop, because a whole page would take several frames."""

    idle = Signal()  # No view is waiting to be redrawn.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.not_drawing = Event()  # Worker threads wait for this event whenever they report progress.
        self.not_drawing.set()
        self._application = QApplication.instance() or self
        self._waiting: dict[ScheduledWidget, None] = {}
        self._outdated = False
        self._analysis: ref[Analysis] | None = None
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._redraw_next)

    def add(self, panel: ScheduledWidget) -> None:
        self._waiting[panel] = None
        self.wake()

    def wake(self) -> None:
        """Redraw the waiting views, starting in the next turn of the event loop, and then emit `idle`."""
        if not self._timer.isActive():
            self._timer.start(0)

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Pause the worker threads. Every call into Qt releases the GIL, so a busy worker slows drawing."""
        self.not_drawing.clear()
        try:
            yield
        finally:
            self.not_drawing.set()

    def guard_input(self) -> None:
        """Until the views are redrawn, one that gets input is redrawn first."""
        self._application.installEventFilter(self)
        self._timer.start(0)

    def follow(self, analysis: Analysis | None) -> None:
        """Guard the views if this is another analysis than the one that they have drawn."""
        if analysis is not None and (self._analysis is None or self._analysis() is not analysis):
            self._analysis = ref(analysis)
            self.guard_input()

    def mark_renumbered(self) -> None:
        """Note that the samples' numbers have changed, so that input waits until the views are redrawn."""
        self._outdated = True
        self.guard_input()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Redraw a view before it gets input. If that hides the widget, the input is dropped."""
        if isinstance(watched, QWidget) and _is_input(event):
            for panel in list(self._waiting):
                if isValid(panel) and panel.dirty and panel.isVisible() and panel.isAncestorOf(watched):
                    panel.refresh()
                    if not watched.isVisible():
                        event.ignore()
                        return True
        return False

    @property
    def outdated(self) -> bool:
        """Whether a view may still show the samples by their old numbers."""
        return self._outdated and bool(self._waiting)

    def _redraw_next(self) -> None:
        while self._waiting:
            del self._waiting[panel := next(iter(self._waiting))]
            if isValid(panel) and panel.dirty and panel.isVisible():
                with self.drawing():
                    panel.refresh()
                self._timer.start(1)  # a zero timer could run again before the painting
                return
        self._outdated = False
        self._application.removeEventFilter(self)
        self.idle.emit()
