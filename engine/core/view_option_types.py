"""The value types of view options. Types that settings use too are in `setting_types`."""

import re
from numbers import Integral, Real
from typing import Any

from engine.core.setting_types import ValueType, make_value_error, read_fraction

MAX_INDEX = 2**53 - 1  # This is the largest integer that every JSON reader represents exactly.
MAX_RANGE_END = 1e200  # The ends of an axis range must be smaller than this, so that their sums stay finite.


def _read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise make_value_error(value, "a text")
    return value


def _read_index(value: Any) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) <= MAX_INDEX:
        raise make_value_error(value, "a whole number of at least 0")
    return int(value)


def _read_index_pair(value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise make_value_error(value, "two whole numbers, such as (0, 1)")
    return _read_index(value[0]), _read_index(value[1])


def _read_range(value: Any) -> tuple[float, float]:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not is_pair or not all(isinstance(end, Real) and abs(float(end)) < MAX_RANGE_END for end in value):
        raise make_value_error(value, "two numbers, such as (1, 20)")
    return float(value[0]), float(value[1])


def _read_grid_order(value: Any) -> str:
    if not re.fullmatch("(?s)mixed|name|class|score|error|extra:.+", _read_text(value)):
        raise make_value_error(value, "one of mixed, name, class, score, error, extra:COLUMN")
    return str(value)


def _read_similarity(value: Any) -> float:
    return read_fraction(value, "a similarity above 0 and at most 1, such as 0.9")


def make_text_type(metavar: str) -> ValueType:
    """Return a value type that accepts any text. The command line's help shows it as `metavar`."""
    return ValueType(metavar, _read_text)


INDEX = ValueType("N", _read_index)
INDEX_PAIR = ValueType("", _read_index_pair)
RANGE = ValueType("", _read_range)
SIMILARITY = ValueType("SIMILARITY", _read_similarity)
GRID_ORDER = ValueType("", _read_grid_order)
