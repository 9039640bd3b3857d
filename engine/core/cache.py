"""Tell whether something has changed, so that what was made from it can be kept."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray, materialise, spill_to_disk

T = TypeVar("T")
CacheKey = tuple[Any, ...]


def are_equal(one: Any, other: Any) -> bool:
    """Arrays are compared by value. Results are never changed in place, so theirs is identity."""
    if one is other:
        return True
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(are_equal, one, other, strict=False))
    return bool(one == other)


def call_once[T](work: Callable[[], T]) -> Callable[[], T]:
    """Any thread may call. A second one waits for the first one's result."""
    lock, kept = Lock(), cache(work)

    def call() -> T:
        with lock:
            return kept()

    return call


def take_ascending(values: Array, places: Array) -> Array:
    """At ascending places. If those are all, no copy is made."""
    return values if len(places) == len(values) else values[places]


class RowCache:
    """Values that are costly to make, such as one for each row of a source. Any thread may ask."""

    def __init__(self) -> None:
        self._known: tuple[Array, Array | LazyArray] | None = None

    def get_or_compute(self, numbers: Array, make: Callable[[Array], Array]) -> Array:
        """(n, ...) not to be changed. `make` gets the places in `numbers`, which ascend, of the unknown."""
        if (known := self._known) is None or not len(known[0]):
            keys, values = numbers, make(np.arange(len(numbers)))
        else:
            keys, kept = known
            if not len(lacking := np.flatnonzero(~np.isin(numbers, keys, assume_unique=True))):
                return (
                    materialise(kept) if len(keys) == len(numbers) else kept[np.searchsorted(keys, numbers)]
                )
            places = np.searchsorted(keys, numbers[lacking])
            values = np.insert(materialise(kept), places, make(lacking), axis=0)
            keys = np.insert(keys, places, numbers[lacking])
        self._known = keys, spill_to_disk(values)
        return values if len(keys) == len(numbers) else values[np.searchsorted(keys, numbers)]
