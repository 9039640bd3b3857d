"""The window goes first: while it draws, other threads wait."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from threading import Event, get_ident
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
LONGEST_PAUSE = 0.05  # seconds
_urgent: tuple[int, float, Event] | None = None  # the thread that goes first, until when at most, and its end


@contextmanager
def ahead_of_others() -> Iterator[None]:
    """For the GUI thread. Other threads wait at their next block, and leave it a core and the GIL."""
    global _urgent
    if _urgent:
        yield
        return
    _urgent = get_ident(), perf_counter() + LONGEST_PAUSE, (ended := Event())
    try:
        yield
    finally:
        _urgent = None
        ended.set()


def give_way() -> None:
    if (urgent := _urgent) and urgent[0] != get_ident():
        urgent[2].wait(urgent[1] - perf_counter())


def paced(items: Iterable[T]) -> Iterator[T]:
    """For `dict`, `set` or `tuple` of a million names, which in one go would hold the GIL for many frames."""

    def pieces(rest: Iterator[T]) -> Iterator[list[T]]:
        while piece := list(islice(rest, 2_048)):
            give_way()
            yield piece

    return chain.from_iterable(pieces(iter(items)))
