"""The kinds of value that only view options have. `setting_types` has those that settings have too."""

import re
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from engine.core.setting_types import Kind, wrong

LARGEST_INDEX = 2**53 - 1  # the largest whole number that every JSON reader holds exactly
LARGEST_RANGE_END = 1e200  # in the units of the axis; sums of such numbers stay finite


def _read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong(value, "a text")
    return value


def _read_index(value: Any) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) <= LARGEST_INDEX:
        raise wrong(value, "a whole number of at least 0")
    return int(value)


def _read_index_pair(value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise wrong(value, "two whole numbers, such as (0, 1)")
    return _read_index(value[0]), _read_index(value[1])


def _read_range(value: Any) -> tuple[float, float]:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not is_pair or not all(isinstance(end, Real) and abs(end) < LARGEST_RANGE_END for end in value):
        raise wrong(value, "two numbers, such as (1, 20)")
    return float(value[0]), float(value[1])


def _read_grid_order(value: Any) -> str:
    if not re.fullmatch("(?s)mixed|name|class|score|error|extra:.+", _read_text(value)):
        raise wrong(value, "one of mixed, name, class, score, error, extra:COLUMN")
    return str(value)


def _read_similarity(value: Any) -> float:
    with suppress(ValueError):
        if 0 < (similarity := float(str(value))) <= 1:
            return similarity
    raise wrong(value, "a similarity above 0 and at most 1, such as 0.9")


def text_of(metavar: str) -> Kind:
    """Return the kind of any text, which the command line's help calls `metavar`."""
    return Kind(metavar, _read_text)


INDEX = Kind("N", _read_index)
INDEX_PAIR = Kind("", _read_index_pair)
RANGE = Kind("", _read_range)
SIMILARITY = Kind("SIMILARITY", _read_similarity)
GRID_ORDER = Kind("", _read_grid_order)
