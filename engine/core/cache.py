"""Helpers for caching: compare cache keys, remember one call's result, and remember values row by row."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray, materialise, spill_to_disk

T = TypeVar("T")
CacheKey = tuple[Any, ...]


def are_equal(first: Any, second: Any) -> bool:
    """Tell whether two cache keys are equal.

    Arrays are compared by value, also inside tuples. The engine's result objects never change, so they
    compare equal only to themselves.
    """
    if first is second:
        return True
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(are_equal, first, second, strict=False))
    return bool(first == second)


def call_once[T](work: Callable[[], T]) -> Callable[[], T]:
    """Return a function that runs `work` on its first call, and returns the same result on later calls.

    Any thread may call the function. A second caller waits for the result of the first.
    """
    lock, cached_work = Lock(), cache(work)

    def call() -> T:
        with lock:
            return cached_work()

    return call


def take_ascending(values: Array, indices: Array) -> Array:
    """Return `values[indices]` for ascending indices, without making a copy if they select every row."""
    return values if len(indices) == len(values) else values[indices]


class RowCache:
    """A cache of values that are slow to compute, with one entry for each row number. It is thread-safe."""

    def __init__(self) -> None:
        self._known: tuple[Array, Array | LazyArray] | None = None

    def get_or_compute(self, numbers: Array, compute: Callable[[Array], Array]) -> Array:
        """Return the values (n, ...) of the rows in `numbers`, which must be in ascending order.

        `compute` is called only for the rows that are not cached. It gets the positions of those rows in the
        array `numbers`. The caller must not change the returned values.
        """
        if (known := self._known) is None or not len(known[0]):
            keys, values = numbers, compute(np.arange(len(numbers)))
        else:
            keys, cached = known
            if not len(missing := np.flatnonzero(~np.isin(numbers, keys, assume_unique=True))):
                return (
                    materialise(cached)
                    if len(keys) == len(numbers)
                    else cached[np.searchsorted(keys, numbers)]
                )
            indices = np.searchsorted(keys, numbers[missing])
            values = np.insert(materialise(cached), indices, compute(missing), axis=0)
            keys = np.insert(keys, indices, numbers[missing])
        self._known = keys, spill_to_disk(values)
        return values if len(keys) == len(numbers) else values[np.searchsorted(keys, numbers)]
