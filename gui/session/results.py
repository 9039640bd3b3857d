"""Results that views ask for as they need them: a reconstruction, the findings, a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from engine.core.cache import CacheKey, are_equal
from engine.core.progress import Progress
from gui.session.worker import Worker

T = TypeVar("T")
CANCELLED = "Cancelled."


@dataclass
class _Entry:
    key: CacheKey
    value: Any = None
    problem: str = ""
    lasting: CacheKey | None = None
    live: bool = False


class Results(QObject):
    """One result for each name, kept as long as its key, the things it was made from, stays the same."""

    arrived = Signal(str)  # the name of a result that has come, failed or is to be made again

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._worker = worker
        self._entries: dict[str, _Entry] = {}
        self.suspended = False

    def get(
        self,
        name: str,
        key: CacheKey,
        work: Callable[[Progress], T],
        live: bool = False,
        lasting: CacheKey | None = None,
        unhurried: bool = False,
    ) -> T | None:
        """The result, or None while it is being made or if it failed.

        A `live` result follows a drag: the job in hand finishes, and the last result stands until the next.
        It also stands for as long as `lasting`, a part of the key, stays the same.
        """
        entry = self._entries.get(name)
        if self.suspended and not live:
            return None
        if entry is None or not (are_equal(entry.key, key) or (live and self._worker.running(name))):
            stands = entry.value if entry and live else self.last_result(name, lasting)
            self._entries[name] = entry = _Entry(key, stands, lasting=lasting, live=live)
            done, failed = partial(self._done, name, entry), partial(self._failed, name, entry)
            self._worker.submit(name, work, done, failed, live, unhurried)
        value: T | None = entry.value
        return value

    def last_result(self, name: str, lasting: CacheKey | None) -> Any:
        """The last result that was got with the same `lasting`, if any. Nothing is started."""
        entry = self._entries.get(name)
        return entry.value if entry and lasting and are_equal(entry.lasting, lasting) else None

    def problem(self, name: str) -> str:
        return self._entries[name].problem if name in self._entries else ""

    def forget(self, *names: str) -> None:
        """Drop these results, or all, and cancel their jobs."""
        for name in names or list(self._entries):
            self._worker.drop(name)
            self._entries.pop(name, None)

    def suspend(self, suspended: bool) -> None:
        """While a large set is refitted, what long jobs make of its old fit only takes time and memory."""
        self.suspended = suspended
        if suspended and (doomed := [name for name, entry in self._entries.items() if not entry.live]):
            self.forget(*doomed)

    def retry(self, name: str) -> None:
        self.forget(name)
        self.arrived.emit(name)

    def _done(self, name: str, entry: _Entry, value: object) -> None:
        entry.value = value
        self.arrived.emit(name)

    def _failed(self, name: str, entry: _Entry, message: str | None) -> None:
        entry.value, entry.problem = None, message or CANCELLED
        self.arrived.emit(name)
