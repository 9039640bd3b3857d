"""How long drawing goes on in one turn of the event loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from time import perf_counter
from weakref import WeakSet

from PySide6.QtCore import QCoreApplication, Qt, QTimer

from engine.core.precedence import ahead_of_others

BUDGET = 0.008  # seconds, after which what can wait is left to the next turn
_began: float | None = None
_drawing = _served = False
_put_off: list[Callable[[], None]] = []
_waiting: WeakSet[object] = WeakSet()


@contextmanager
def drawing() -> Iterator[None]:
    """A result's arrival, a redraw or a pass of painting. Outside them, as for a screenshot, nothing waits.

    Qt can run several passes on end. They share one budget, until a timer shows that the turn is over.
    """
    global _began, _drawing
    _began = perf_counter() if _began is None else _began
    outer, _drawing = _drawing, True
    try:
        with ahead_of_others():
            yield
    finally:
        _drawing = outer
        _last_in_line().start()


@cache
def _last_in_line() -> QTimer:
    """Started anew, it fires after the input and the timers that are waiting."""
    timer = QTimer(QCoreApplication.instance(), singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(_end_turn)
    return timer


def _end_turn() -> None:
    global _began, _served
    _began, _served = None, False
    while _put_off and not spent():
        _put_off.pop(0)()


def begin_next_turn_with(work: Callable[[], None]) -> None:
    _put_off.append(work)


def begun() -> bool:
    """Whether anything was drawn in this turn."""
    return _began is not None


def spent() -> bool:
    return _began is not None and perf_counter() > _began + BUDGET


def overdue() -> bool:
    return _drawing and spent()


def must_wait(plot: object) -> bool:
    """Whether to leave its painting to the next turn. However late, each turn serves one that has waited."""
    global _served
    if overdue() and (_served or plot not in _waiting):
        _waiting.add(plot)
        return True
    if _drawing and plot in _waiting:
        _waiting.remove(plot)
        _served = True
    return False
