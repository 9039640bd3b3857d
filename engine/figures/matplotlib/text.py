"""Text in figures: words cut or wrapped to the room they have."""

import re
from collections.abc import Sequence
from functools import cache, partial

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from engine.figures.captions import fit_names, truncate_texts

LINE_HEIGHT_EMS = 1.3  # times the size of the text
# A control character would make an SVG invalid, and FreeType refuses a byte that is not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def text_width(text: str, size: float) -> float:
    """In points, in the current fonts. Without kerning it is a little too wide, and far quicker."""
    fonts = tuple(matplotlib.rcParams["font.family"])
    return size * sum(_letter_width(letter, fonts) for letter in replace_unprintable(text))


@cache
def _letter_width(letter: str, fonts: tuple[str, ...]) -> float:
    font = FontProperties(family=list(fonts), size=100)
    both, alone = (
        text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{letter}|", "||")
    )
    return (both - alone) / 100


def truncate_to_width(text: str, size: float, room: float) -> str:
    return truncate_texts([replace_unprintable(text)], partial(text_width, size=size), max(room, size))[0]


def fit_names_to_width(
    names: Sequence[str], size: float, room: float, known: Sequence[str] = ()
) -> list[str]:
    """Names that stand together, each within the room."""
    return fit_names(
        list(map(replace_unprintable, names)), partial(text_width, size=size), max(room, size), known
    )


def wrap_text(text: str, size: float, room: float, most: int = 1000) -> list[str]:
    """In at most `most` lines."""
    lines: list[str] = []
    for paragraph in text.split("\n"):
        for at, word in enumerate(replace_unprintable(paragraph).split()):
            if len(lines) == most or (at and text_width(f"{lines[-1]} {word}", size) <= room):
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return [truncate_to_width(line, size, room) for line in lines]
