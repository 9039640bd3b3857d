"""A cache of a function's last result. Painters use it, because they have no access to a ResultCache."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from engine.core.cache import CacheKey, are_equal

P = ParamSpec("P")
T = TypeVar("T")


def cache_last_call[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Cache the last result. The cache keeps the arguments alive, so never pass an Analysis or pixel data."""
    last: tuple[CacheKey, T] | None = None

    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        nonlocal last
        if (known := last) is None or named or not are_equal(known[0], arguments):
            last = known = arguments, function(*arguments, **named)
        return known[1]

    return call
