"""Measuring of text in figures, and truncating or wrapping it to a given width."""

import re
from collections.abc import Sequence
from functools import cache, partial

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from engine.figures.captions import fit_names, truncate_texts

LINE_HEIGHT_EMS = 1.3
# A control character would make an SVG invalid, and FreeType refuses bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def text_width(text: str, size: float) -> float:
    """Return the text's width in points, in the current fonts.

    Kerning is ignored, which makes the result a little too wide but is much faster.
    """
    fonts = tuple(matplotlib.rcParams["font.family"])
    return size * sum(_letter_width(letter, fonts) for letter in replace_unprintable(text))


@cache
def _letter_width(letter: str, fonts: tuple[str, ...]) -> float:
    """Return a letter's width in ems. It is measured between two bars, to include the space around it."""
    font = FontProperties(family=list(fonts), size=100)
    both, alone = (
        text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{letter}|", "||")
    )
    return (both - alone) / 100


def truncate_to_width(text: str, size: float, room: float) -> str:
    return truncate_texts([replace_unprintable(text)], partial(text_width, size=size), max(room, size))[0]


def fit_names_to_width(
    names: Sequence[str], size: float, room: float, subtitles: Sequence[str] = ()
) -> list[str]:
    """Shorten names that are shown together, so that each fits into `room` and they stay distinct."""
    return fit_names(
        list(map(replace_unprintable, names)), partial(text_width, size=size), max(room, size), subtitles
    )


def wrap_text(text: str, size: float, room: float, max_lines: int = 1000) -> list[str]:
    """Break the text into at most `max_lines` lines of width `room`, and truncate what does not fit."""
    lines: list[str] = []
    for paragraph in text.split("\n"):
        for index, word in enumerate(replace_unprintable(paragraph).split()):
            if len(lines) == max_lines or (index and text_width(f"{lines[-1]} {word}", size) <= room):
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return [truncate_to_width(line, size, room) for line in lines]
