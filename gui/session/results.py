"""A cache of the results that views request, such as a reconstruction or the outliers."""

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
    """Keeps one result under each name, until the result's key changes.

    A key holds the inputs from which the result was computed.
    """

    # Emitted with a result's name when the result is ready, has failed or must be computed again.
    arrived = Signal(str)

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
        """Return the result, and start computing it if needed. Return None until it is ready or if it failed.

        Pass `live=True` for a result that must update during a drag. A running job is then allowed to finish,
        and the previous result is returned until the next one is ready.

        The argument `lasting` is a second key, with only some of the inputs in `key`. While this second key
        stays the same, the previous result is also returned until the next one is ready.
        """
        entry = self._entries.get(name)
        if self.suspended and not live:
            return None
        if entry is None or not (are_equal(entry.key, key) or (live and self._worker.running(name))):
            previous = entry.value if entry and live else self.last_result(name, lasting)
            self._entries[name] = entry = _Entry(key, previous, lasting=lasting, live=live)
            done, failed = partial(self._done, name, entry), partial(self._failed, name, entry)
            self._worker.submit(name, work, done, failed, live, unhurried)
        value: T | None = entry.value
        return value

    def last_result(self, name: str, lasting: CacheKey | None) -> Any:
        """Return the cached result if its `lasting` key (see `get`) matches, or else None. Start no job."""
        entry = self._entries.get(name)
        return entry.value if entry and lasting and are_equal(entry.lasting, lasting) else None

    def problem(self, name: str) -> str:
        return self._entries[name].problem if name in self._entries else ""

    def forget(self, *names: str) -> None:
        """Drop the named results and cancel their jobs. Without names, drop all results."""
        for name in names or list(self._entries):
            self._worker.drop(name)
            self._entries.pop(name, None)

    def suspend(self, suspended: bool) -> None:
        """Stop or resume computing results. Stopping also drops the cached results.

        While a large dataset is refitted, results for the old fit would only waste time and memory. Results
        that were requested with `live=True` are not affected.
        """
        self.suspended = suspended
        if suspended and (names := [name for name, entry in self._entries.items() if not entry.live]):
            self.forget(*names)

    def retry(self, name: str) -> None:
        self.forget(name)
        self.arrived.emit(name)

    def _done(self, name: str, entry: _Entry, value: object) -> None:
        entry.value = value
        self.arrived.emit(name)

    def _failed(self, name: str, entry: _Entry, message: str | None) -> None:
        entry.value, entry.problem = None, message or CANCELLED
        self.arrived.emit(name)
