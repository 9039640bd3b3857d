"""Decides when views are redrawn, and blocks input to views that are out of date."""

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
    """Blocks input to a widget and its children while their contents are out of date.

    Hiding the widgets is not enough, because Qt still sends a hidden widget the rest of a click or drag. A
    hidden widget with the focus also gets key presses. Disabling the widgets does not work either. They would
    lose the focus, and the user expects it to be in the same place when the result arrives.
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
        event.ignore()  # Qt passes an ignored event to the parent widgets, so Tab still moves the focus.
        return True


class ScheduledWidget(QWidget):
    """A widget that `Scheduler` redraws by calling `refresh` while `dirty` is true."""

    dirty = True

    def refresh(self) -> None:
        raise NotImplementedError


class Scheduler(QObject):
    """Redraws the views, one in each turn of the event loop.

    Redrawing a whole page at once would freeze the window for several frames.
    """

    idle = Signal()  # Emitted when no view is waiting to be redrawn.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # Workers pause while this event is cleared. They check it whenever they report progress.
        self.not_drawing = Event()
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
        """Make sure that no view handles input while it is out of date.

        If an outdated view receives input, it is redrawn first. The guard ends when all waiting views have
        been redrawn.
        """
        self._application.installEventFilter(self)
        self._timer.start(0)

    def follow(self, analysis: Analysis | None) -> None:
        """Call `guard_input` if this analysis is not the one that the views have drawn."""
        if analysis is not None and (self._analysis is None or self._analysis() is not analysis):
            self._analysis = ref(analysis)
            self.guard_input()

    def mark_renumbered(self) -> None:
        """Record that the sample indices have changed. The user cannot select until the views are redrawn."""
        self._outdated = True
        self.guard_input()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Redraw a view before it gets input. Drop the input if the redraw hides the target widget."""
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
        """Whether a view may still use the old sample indices."""
        return self._outdated and bool(self._waiting)

    def _redraw_next(self) -> None:
        while self._waiting:
            del self._waiting[panel := next(iter(self._waiting))]
            if isValid(panel) and panel.dirty and panel.isVisible():
                with self.drawing():
                    panel.refresh()
                # With a delay of 0, the timer could fire again before Qt has painted the view.
                self._timer.start(1)
                return
        self._outdated = False
        self._application.removeEventFilter(self)
        self.idle.emit()
