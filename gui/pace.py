"""How long drawing goes on in one turn of the event loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from PySide6.QtCore import QTimer

from engine.core.precedence import ahead_of_others

BUDGET = 0.008  # seconds, after which what can wait is left to the next turn
_began: float | None = None
_drawing = _served = False
_put_off: list[Callable[[], None]] = []


@contextmanager
def drawing() -> Iterator[None]:
    """A view's redraw, or the window's pass of painting. Outside them, as for a screenshot, nothing waits.

    Qt can run several passes on end. They share one budget, until a timer shows that the turn is over.
    """
    global _began, _drawing
    if _began is None:
        _began = perf_counter()
        QTimer.singleShot(1, _end_turn)
    outer, _drawing = _drawing, True
    try:
        with ahead_of_others():
            yield
    finally:
        _drawing = outer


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


def must_wait(has_waited: bool) -> bool:
    """Whether to leave some painting to the next turn. However late, each turn serves one that has waited."""
    global _served
    if overdue() and (_served or not has_waited):
        return True
    _served |= has_waited and _drawing
    return False
