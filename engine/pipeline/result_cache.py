"""The cache in which tools keep their slow results from one analysis to the next."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from engine.core.cache import CacheKey, are_equal

T = TypeVar("T")


class ResultCache:
    """A cache of named results. Each result belongs to an object, and is kept as long as that object exists.

    The argument `made_from` is that object. It is a part of an analysis, such as its data set or its model.
    Each analysis passes its cache on to the next analysis of the same data set. If the next analysis reuses
    the model, for example, it also reuses the results that were made from the model.

    A result and its inputs must not refer to `made_from` or to an Analysis, or they would never be freed.

    Any thread may call the methods. No lock is held during a computation, so the window never waits for a
    worker. Two threads may therefore compute the same result, and then both get the copy that was finished
    first.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._entries: WeakKeyDictionary[object, dict[str, tuple[CacheKey, Any]]] = WeakKeyDictionary()

    def get_or_compute(
        self, name: str, made_from: object, compute: Callable[[], T], inputs: CacheKey = ()
    ) -> T:
        """Return the cached result, or compute and cache it.

        `inputs` is whatever else the result depends on. Only the result for the latest inputs is kept.
        """
        earlier = self._entry(name, made_from)
        if earlier is None or not are_equal(earlier[0], inputs):
            return self._add(name, made_from, inputs, compute())
        result: T = earlier[1]
        return result

    def get(self, name: str, made_from: object) -> Any:
        """Return the cached result without checking its inputs, or None if there is no result."""
        entry = self._entry(name, made_from)
        return None if entry is None else entry[1]

    def put(self, name: str, made_from: object, result: object) -> None:
        """Cache a result in place of any earlier one."""
        with self._lock:
            self._entries.setdefault(made_from, {})[name] = (), result

    def _entry(self, name: str, made_from: object) -> tuple[CacheKey, Any] | None:
        with self._lock:
            return self._entries.get(made_from, {}).get(name)

    def _add(self, name: str, made_from: object, inputs: CacheKey, result: T) -> T:
        """Cache and return the result. If another thread was faster with these inputs, return its result."""
        with self._lock:
            entries = self._entries.setdefault(made_from, {})
            if name in entries and are_equal(entries[name][0], inputs):
                result = entries[name][1]
            else:
                entries[name] = inputs, result
        return result
