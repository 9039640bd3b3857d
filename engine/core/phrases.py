"""Format numbers and users' texts for use in a sentence."""

from collections.abc import Callable, Sequence
from typing import Any


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 image" or "2,000 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(share: float, digits: int = 0) -> str:
    """Format a share as a percentage.

    0% means exactly none, and 100% means exactly all. A share that is only close to these gets more digits.
    """
    enough_digits = (count for count in range(digits, 8) if round(100 * share, count) not in (0, 100))
    return f"{share:z.{next(enough_digits, digits)}%}"


def quote_text(text: str) -> str:
    """Put a user's text in quotes, shortened and without line breaks, so that it fits in a message."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[:41])
    return f"'{line[:40]}…'" if len(line) > 40 else f"'{line}'"


def format_list(items: Sequence[object], most: int = 5, text: Callable[[Any], str] = quote_text) -> str:
    """Join the first items with commas, and say how many more there are. `most` limits the number shown."""
    shown = ", ".join(map(text, items[:most]))
    if len(items) > most:
        return f"{shown} and {len(items) - most:,} more"
    return shown
