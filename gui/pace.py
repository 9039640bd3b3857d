"""How long one pass of painting goes on, before the event loop has its turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import perf_counter

from engine.core.precedence import ahead_of_others

PASS = 0.008  # seconds, after which what can wait is left to the next pass
_ends, _spent, _served = inf, 0.0, False


@contextmanager
def preparing() -> Iterator[None]:
    """A view's redraw. It counts towards the pass that follows, in the same turn."""
    global _spent
    start = perf_counter()
    with ahead_of_others():
        yield
    _spent = perf_counter() - start


@contextmanager
def painting() -> Iterator[None]:
    """The window's own pass. Outside it, as for a screenshot, nothing waits."""
    global _ends, _spent, _served
    _ends, _spent, _served = perf_counter() + PASS - _spent, 0, False
    try:
        with ahead_of_others():
            yield
    finally:
        _ends = inf


def overdue() -> bool:
    return perf_counter() > _ends


def must_wait(has_waited: bool) -> bool:
    """Whether to leave some painting to the next pass. However late, each pass serves one that has waited."""
    global _served
    if not overdue():
        return False
    if has_waited and not _served:
        _served = True
        return False
    return True
