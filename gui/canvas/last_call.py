"""Keep the result of a function's last call, for painters, which have no analysis and so no ResultCache."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from engine.core.cache import Key, same

P = ParamSpec("P")
T = TypeVar("T")


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """Keeps the last result and its arguments, which must therefore be small: no Analysis, no pixels."""
    last: tuple[Key, T] | None = None

    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        nonlocal last
        if (known := last) is None or named or not same(known[0], arguments):
            last = known = arguments, function(*arguments, **named)
        return known[1]

    return call
