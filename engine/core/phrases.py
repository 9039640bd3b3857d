"""Numbers and users' texts as parts of a sentence."""

from collections.abc import Callable, Sequence
from typing import Any


def format_count(count: int, noun: str) -> str:
    """`1 image`, `2,000 images`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(share: float, digits: int = 0) -> str:
    """With more digits where it would round to 0% or to 100%, which mean none and all."""
    telling = (count for count in range(digits, 8) if round(100 * share, count) not in (0, 100))
    return f"{share:z.{next(telling, digits)}%}"


def quote_text(text: str) -> str:
    """A user's text, fit for a one-line message."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[:41])
    return f"'{line[:40]}…'" if len(line) > 40 else f"'{line}'"


def format_list(items: Sequence[object], most: int = 5, text: Callable[[Any], str] = quote_text) -> str:
    """The first few, and how many more there are."""
    return ", ".join(map(text, items[:most])) + f" and {len(items) - most:,} more" * (len(items) > most)
