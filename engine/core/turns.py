"""Large jobs take turns. Two at once would need no less time, and the memory of both."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from engine.core.memory import give_back
from engine.core.progress import Progress

LARGE = 100_000  # samples
_waiting = deque[int]()  # threads, in the order of their turns


@contextmanager
def in_turn(count: int, progress: Progress, stage: str) -> Iterator[None]:
    """For work on so many samples. The wait can be cancelled."""
    if count <= LARGE or get_ident() in _waiting:
        yield
        return
    _waiting.append(get_ident())
    try:
        while _waiting[0] != get_ident():
            progress(stage, 0, 0)
            time.sleep(0.02)
        give_back()
        yield
    finally:
        give_back()
        _waiting.remove(get_ident())
