"""Text in figures: fonts for any script, and words cut or wrapped to the room they have."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.textpath import text_to_path

BASE_FONT = "DejaVu Sans"
# A control character would make an SVG invalid, and FreeType refuses a byte that is not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 200  # letters; measuring is slow, and no label has room for more


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def width_of(text: str, size: float) -> float:
    """In points, in the current fonts."""
    if not text.strip():
        return 0
    return text_to_path.get_text_width_height_descent(printable(text), FontProperties(size=size), False)[0]


def fitted(text: str, size: float, room: float) -> str:
    """The text, with "…" for as much of its middle as does not fit: names differ at either end."""
    text = printable(text)
    kept = min(len(text), _LONGEST)
    while kept > 1:
        cut = text if kept == len(text) else f"{text[: kept // 2]}…{text[-((kept + 1) // 2) :]}"
        if (width := width_of(cut, size)) <= room + 1e-6:
            return cut
        kept = min(kept - 1, int(kept * room / width) + 1)
    return text if len(text) < 2 else "…"


def wrapped(text: str, size: float, room: float) -> list[str]:
    if "\n" in text:
        return [line for paragraph in text.split("\n") for line in wrapped(paragraph, size, room)]
    lines: list[str] = []
    for word in printable(text).split(" "):
        if lines and width_of(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        elif word:
            lines.append(fitted(word, size, room))
    return lines


def fonts_for(drawing: object) -> list[FontEntry]:
    """The system's fonts for those letters of a drawing that the base font lacks."""
    wanted = set(map(ord, printable("".join(_texts(drawing))))) - _letters(font_manager.findfont(BASE_FONT))
    chosen = []
    for font in _system_fonts() if wanted else ():
        if found := wanted & _letters(font.fname):
            chosen.append(font)
            wanted -= found
        if not wanted:
            break
    return chosen


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _texts(item)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _texts(getattr(value, field.name))


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # removed since matplotlib listed it, or a bitmap font
        return frozenset()
    return frozenset(font.get_charmap())


@cache
def _system_fonts() -> list[FontEntry]:
    """One installed font of each family, the plain sans-serif ones first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once and for all, so it would miss one that was installed for this figure.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        try:
            manager.addfont(path)
        except (OSError, RuntimeError):
            continue

    def preference(font: FontEntry) -> tuple[bool, bool, bool, str]:
        sans = re.search("Sans|Gothic|Meiryo|Hei|Segoe|Arial", font.name)
        return font.weight not in (400, "normal"), not sans, "JP" not in font.name, font.name

    usable = [
        font
        for font in manager.ttflist
        if font.style == "normal"
        and "LastResort" not in font.name.replace(" ", "")
        and Path(font.fname).exists()
    ]
    families: dict[str, FontEntry] = {}
    for font in sorted(usable, key=preference):
        families.setdefault(font.name, font)
    return list(families.values())
