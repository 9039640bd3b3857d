"""Shorten names that are shown together, keeping what tells them apart."""

import re
from collections.abc import Callable, Iterator, Sequence

from engine.core.names import without_index

TextWidth = Callable[[str], float]
MAX_CAPTION_LETTERS = 200  # letters; no caption has room for more
_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{1,3}(\.gz)?$")
_WORD_BREAK = re.compile(r"[_/ ]|(?<=\w)-|(?<!\d)\.|\.(?!\d)")  # between words, and never inside a number
_FINAL_NUMBER = re.compile(r"[-+−]?\d[\d.,]*\D{0,3}$")


def shorten_names(names: Sequence[str], known: Sequence[str] = ()) -> list[str]:
    """Without what is needless, but with nothing cut. `known` is what else the reader is told of each."""
    return list(_shorter_forms(names, known or [""] * len(names)))[-1]


def fit_names(names: Sequence[str], width: TextWidth, room: float, known: Sequence[str] = ()) -> list[str]:
    known = known or [""] * len(names)
    for forms in _shorter_forms(names, known):
        if all(width(form[:MAX_CAPTION_LETTERS]) <= room for form in forms):
            return forms
    return truncate_texts(forms, width, room, known)


def truncate_texts(
    texts: Sequence[str], width: TextWidth, room: float, known: Sequence[str] = ()
) -> list[str]:
    """Each keeps its start and a number at its end, or as much more of its end as it takes to differ."""
    known, best = known or [""] * len(texts), list[str]()
    for tail in (0, 1, 2, 3, 4, 6, 9, 14):
        made = [_truncate(text, tail, width, room) for text in texts]
        best = made if not best or _count_distinct(made, known) > _count_distinct(best, known) else best
        if _count_distinct(best, known) == _count_distinct(texts, known):
            break
    return best


def _count_distinct(texts: Sequence[str], known: Sequence[str]) -> int:
    return len(set(zip(texts, known, strict=True)))


def _shorter_forms(names: Sequence[str], known: Sequence[str]) -> Iterator[list[str]]:
    """Ever shorter, as long as no two become alike."""
    steps: tuple[Callable[[list[str]], list[str]], ...] = (
        lambda forms: [form.removeprefix(without_index(form)) or form for form in forms],
        lambda forms: [_EXTENSION.sub("", form) for form in forms],
        lambda forms: [form.rpartition("/")[2] for form in forms],
        lambda forms: list(map(_drop_subtitle, forms, known, strict=False)),
        _drop_shared_words,
    )
    yield (forms := list(names))
    for step in steps:
        shorter = [new or old for new, old in zip(step(forms), forms, strict=True)]
        if shorter != forms and _count_distinct(shorter, known) == _count_distinct(forms, known):
            yield (forms := shorter)


def _drop_subtitle(name: str, known: str) -> str:
    """Less a first or last part that the line below it says."""
    if known and name.startswith(known) and _WORD_BREAK.match(name, len(known)):
        return name[len(known) + 1 :]
    rest = len(name) - len(known) - 1
    return (
        name[:rest] if known and rest > 0 and name.endswith(known) and _WORD_BREAK.match(name, rest) else name
    )


def _drop_shared_words(names: list[str]) -> list[str]:
    """Whole words that all begin or end with. A caption with a value, such as "k = 3", is no name."""
    if len(set(names)) < 2 or any(re.search("[=:%]", name) for name in names):
        return names
    start, end, first = (
        _common_prefix_length(names),
        _common_prefix_length([name[::-1] for name in names]),
        names[0],
    )
    breaks = [found.start() for found in _WORD_BREAK.finditer(first)]
    start = max((at + 1 for at in breaks if at < start), default=0)
    end = max((len(first) - at for at in breaks if at >= len(first) - end), default=0)
    return [name[start : len(name) - end] for name in names]


def _common_prefix_length(names: list[str]) -> int:
    """How many letters all begin with."""
    low, high = min(names), max(names)
    return next((at for at, letter in enumerate(low) if letter != high[at]), len(low))


def _truncate(text: str, tail: int, width: TextWidth, room: float) -> str:
    if len(text) <= MAX_CAPTION_LETTERS and width(text) <= room:
        return text
    number = found[0] if (found := _FINAL_NUMBER.search(text[-40:])) else ""
    tail = max(tail, len(number))
    # A name's running number may lose its first digits. Any other number is whole, or not there.
    runs = number.isdigit() and not text.endswith(f" {number}")
    while tail and width(f"…{text[-tail:]}") > room:
        tail = tail - 1 if tail > len(number) or runs else 0
    end, head = (
        text[len(text) - tail :] if tail else "",
        min(max(len(text) - max(tail, len(number)), 0), MAX_CAPTION_LETTERS),
    )
    while head and (over := width(f"{text[:head]}…{end}") / room) > 1:
        head = min(head - 1, int((head + tail + 1) / over))
    return f"{text[:head].rstrip()}…{end}"
