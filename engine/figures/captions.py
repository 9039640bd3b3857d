"""Shortens names that are shown together, and keeps them distinct.

A name can have a subtitle, which is the line shown below it. Two equal names count as distinct if their
subtitles differ.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from engine.core.names import without_index

TextWidth = Callable[[str], float]
MAX_CAPTION_LETTERS = 200  # No caption has room for more letters than this.
_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{1,3}(\.gz)?$")
# This matches the separator between two words, and never a character inside a number.
_WORD_BREAK = re.compile(r"[_/ ]|(?<=\w)-|(?<!\d)\.|\.(?!\d)")
_FINAL_NUMBER = re.compile(r"[-+−]?\d[\d.,]*\D{0,3}$")


def shorten_names(names: Sequence[str], subtitles: Sequence[str] = ()) -> list[str]:
    """Remove the needless parts of the names, such as folders and extensions, without truncating a word."""
    return list(_shorter_forms(names, subtitles or [""] * len(names)))[-1]


def fit_names(
    names: Sequence[str], width: TextWidth, room: float, subtitles: Sequence[str] = ()
) -> list[str]:
    """Shorten the names until each fits into `room`, and truncate them only as a last resort."""
    subtitles = subtitles or [""] * len(names)
    for forms in _shorter_forms(names, subtitles):
        if all(width(form[:MAX_CAPTION_LETTERS]) <= room for form in forms):
            return forms
    return truncate_texts(forms, width, room, subtitles)


def truncate_texts(
    texts: Sequence[str], width: TextWidth, room: float, subtitles: Sequence[str] = ()
) -> list[str]:
    """Shorten each text that is wider than `room`, by replacing its middle or its end with "…".

    Each text keeps its start and any final number. If two shortened texts would be equal, more letters are
    kept at the end.
    """
    subtitles, best = subtitles or [""] * len(texts), list[str]()
    for tail in (0, 1, 2, 3, 4, 6, 9, 14):
        truncated = [_truncate(text, tail, width, room) for text in texts]
        best = (
            truncated
            if not best or _count_distinct(truncated, subtitles) > _count_distinct(best, subtitles)
            else best
        )
        if _count_distinct(best, subtitles) == _count_distinct(texts, subtitles):
            break
    return best


def _count_distinct(texts: Sequence[str], subtitles: Sequence[str]) -> int:
    return len(set(zip(texts, subtitles, strict=True)))


def _shorter_forms(names: Sequence[str], subtitles: Sequence[str]) -> Iterator[list[str]]:
    """Yield the full names first, and then shorter and shorter versions, as long as they stay distinct."""
    steps: tuple[Callable[[list[str]], list[str]], ...] = (
        lambda forms: [form.removeprefix(without_index(form)) or form for form in forms],
        lambda forms: [_EXTENSION.sub("", form) for form in forms],
        lambda forms: [form.rpartition("/")[2] for form in forms],
        lambda forms: list(map(_drop_subtitle, forms, subtitles, strict=False)),
        _drop_shared_words,
    )
    yield (forms := list(names))
    for step in steps:
        shorter = [new or old for new, old in zip(step(forms), forms, strict=True)]
        if shorter != forms and _count_distinct(shorter, subtitles) == _count_distinct(forms, subtitles):
            yield (forms := shorter)


def _drop_subtitle(name: str, subtitle: str) -> str:
    """Remove the subtitle from the start or the end of the name."""
    if subtitle and name.startswith(subtitle) and _WORD_BREAK.match(name, len(subtitle)):
        return name[len(subtitle) + 1 :]
    rest = len(name) - len(subtitle) - 1
    return (
        name[:rest]
        if subtitle and rest > 0 and name.endswith(subtitle) and _WORD_BREAK.match(name, rest)
        else name
    )


def _drop_shared_words(names: list[str]) -> list[str]:
    """Remove the words that all the names share at their start or at their end.

    Captions that state a value, such as "k = 3", are left as they are.
    """
    if len(set(names)) < 2 or any(re.search("[=:%]", name) for name in names):
        return names
    start = _common_prefix_length(names)
    end = _common_prefix_length([name[::-1] for name in names])
    first = names[0]
    breaks = [found.start() for found in _WORD_BREAK.finditer(first)]
    start = max((index + 1 for index in breaks if index < start), default=0)
    end = max((len(first) - index for index in breaks if index >= len(first) - end), default=0)
    return [name[start : len(name) - end] for name in names]


def _common_prefix_length(names: list[str]) -> int:
    """Return the length of the prefix that all the names share."""
    low, high = min(names), max(names)
    return next((index for index, letter in enumerate(low) if letter != high[index]), len(low))


def _truncate(text: str, tail: int, width: TextWidth, room: float) -> str:
    """Truncate one text. The argument `tail` is the number of final letters to keep if there is room."""
    if len(text) <= MAX_CAPTION_LETTERS and width(text) <= room:
        return text
    number = found[0] if (found := _FINAL_NUMBER.search(text[-40:])) else ""
    tail = max(tail, len(number))
    # A serial number in a name may lose its first digits. Any other number is kept whole or dropped.
    is_serial = number.isdigit() and not text.endswith(f" {number}")
    while tail and width(f"…{text[-tail:]}") > room:
        tail = tail - 1 if tail > len(number) or is_serial else 0
    end = text[len(text) - tail :] if tail else ""
    head = min(max(len(text) - max(tail, len(number)), 0), MAX_CAPTION_LETTERS)
    while head and (over := width(f"{text[:head]}…{end}") / room) > 1:
        head = min(head - 1, int((head + tail + 1) / over))
    return f"{text[:head].rstrip()}…{end}"
