"""Results that views ask for as they need them: a reconstruction, the findings, a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from engine.progress import Progress
from gui.worker import Worker

T = TypeVar("T")
Key = tuple[Any, ...]
CANCELLED = "Cancelled."


def same_key(one: Key | None, other: Key) -> bool:
    """Arrays are never changed in place, so they are compared by identity."""
    if one is None or len(one) != len(other):
        return False
    pairs = zip(one, other, strict=True)
    return all(
        a is b or (not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray) and a == b)
        for a, b in pairs
    )


@dataclass
class _Entry:
    key: Key
    value: Any = None
    problem: str = ""


class Results:
    """One result for each name, kept as long as its key, the things it was made from, stays the same."""

    def __init__(self, worker: Worker, arrived: Callable[[], None]) -> None:
        self._worker, self._arrived = worker, arrived
        self._entries: dict[str, _Entry] = {}

    def get(self, name: str, key: Key, work: Callable[[Progress], T], live: bool = False) -> T | None:
        """The result, or None while it is being made or if it failed.

        A `live` result follows a drag: the job in hand finishes, and the last result stands until the next.
        """
        entry = self._entries.get(name)
        if entry is None or not (same_key(entry.key, key) or (live and self._worker.running(name))):
            self._entries[name] = entry = _Entry(key, entry.value if entry and live else None)
            self._worker.submit(name, work, partial(self._done, entry), partial(self._failed, entry), live)
        value: T | None = entry.value
        return value

    def put(self, name: str, key: Key, value: object) -> None:
        self._entries[name] = _Entry(key, value)

    def peek(self, name: str, key: Key) -> Any:
        """The result if it is there; nothing is started."""
        entry = self._entries.get(name)
        return entry.value if entry and same_key(entry.key, key) else None

    def problem(self, name: str) -> str:
        return self._entries[name].problem if name in self._entries else ""

    def forget(self, *names: str) -> None:
        """These results, or all."""
        for name in names or list(self._entries):
            self._worker.drop(name)
            self._entries.pop(name, None)

    def _done(self, entry: _Entry, value: object) -> None:
        entry.value = value
        self._arrived()

    def _failed(self, entry: _Entry, message: str | None) -> None:
        entry.value, entry.problem = None, message or CANCELLED
        self._arrived()
