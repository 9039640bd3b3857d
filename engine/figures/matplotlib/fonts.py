"""Finds fonts for any writing system. If a PDF cannot embed a font, a TrueType copy of it is made."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry

from engine.figures.matplotlib.text import replace_unprintable

BASE_FONT = "DejaVu Sans"


def find_fallback_fonts(content: object) -> dict[FontEntry, set[int]]:
    """Find system fonts for the letters that the base font lacks. Return each font with its letters."""
    wanted = set(map(ord, replace_unprintable("".join(_find_texts(content))))) - _code_points(
        font_manager.findfont(BASE_FONT)
    )
    chosen = {}
    for font in _system_fonts() if wanted else ():
        if found := wanted & _code_points(font.fname):
            chosen[font] = found
            wanted -= found
        if not wanted:
            break
    return chosen


@contextmanager
def font_families(content: object, truetype: bool) -> Iterator[list[str]]:
    """Yield the font families that the content needs.

    Journals ask for TrueType fonts, and matplotlib can embed only a .ttf file as TrueType. So if the argument
    `truetype` is True, each font in another format is replaced by a temporary .ttf copy.
    """
    fonts, listed = find_fallback_fonts(content), font_manager.fontManager.ttflist
    others = [font for font in fonts if truetype and not font.fname.lower().endswith(".ttf")]
    if not others:
        yield [BASE_FONT, *(font.name for font in fonts)]
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copies = {}
        for index, font in enumerate(others):
            _copy_as_truetype(font, fonts[font], path := Path(folder, f"{index}.ttf"))
            # matplotlib caches the file of each family, so every copy needs a name that is never reused.
            copies[font] = FontEntry(
                str(path), name=f"{Path(folder).name} {index}", weight=400, size="scalable"
            )
        listed += copies.values()
        try:
            yield [BASE_FONT, *(copies.get(font, font).name for font in fonts)]
        finally:
            listed[:] = [font for font in listed if font not in copies.values()]


def _copy_as_truetype(font: FontEntry, letters: set[int], path: Path) -> None:
    """Write a TrueType font that holds only these letters of the `font`."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.cu2quPen import Cu2QuPen
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen
    from fontTools.ttLib import TTFont

    with TTFont(font.fname, fontNumber=0, lazy=True) as source:
        known, outlines = source.getBestCmap(), source.getGlyphSet()
        names = {letter: f"u{letter:04X}" for letter in sorted(letters) if letter in known}
        glyphs, metrics = {".notdef": TTGlyphPen(None).glyph()}, {".notdef": (0, 0)}
        for letter, name in names.items():
            outlines[known[letter]].draw(recording := DecomposingRecordingPen(outlines))
            recording.replay(Cu2QuPen(pen := TTGlyphPen(None), 1, reverse_direction="glyf" not in source))
            glyphs[name], metrics[name] = pen.glyph(), source["hmtx"][known[letter]]
        builder, family = FontBuilder(source["head"].unitsPerEm), re.sub(r"\W", "", font.name, flags=re.ASCII)
        builder.setupGlyphOrder(list(glyphs))
        builder.setupCharacterMap(names)
        builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(metrics)
        builder.setupHorizontalHeader(ascent=source["hhea"].ascent, descent=source["hhea"].descent)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family or "Font"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


def _find_texts(value: object) -> Iterator[str]:
    """Yield every string inside nested tuples and dataclasses."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _find_texts(item)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _find_texts(getattr(value, field.name))


@cache
def _code_points(path: str) -> frozenset[int]:
    try:
        font = font_manager.get_font(path)
    # The font has been removed since matplotlib listed it, or it is a bitmap font.
    except OSError, RuntimeError:
        return frozenset()
    return frozenset(font.get_charmap())


@cache
def _system_fonts() -> list[FontEntry]:
    """Return one installed font of each family, with the regular sans-serif fonts first."""
    manager = font_manager.fontManager
    # matplotlib caches its list of fonts, so it would miss a font that the user has just installed.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        try:
            manager.addfont(path)
        except OSError, RuntimeError:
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
