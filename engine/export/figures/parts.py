"""Pieces that several figures share."""

import numpy as np

from engine.dataset import Array
from engine.display import palette
from engine.display.samples import Coloring, thumbnail
from engine.display.view import View
from engine.export.figures.drawing import Entry, Legend
from engine.progress import Progress, blocks
from engine.result import Analysis

MOST_REBUILT = 10
STAGE = "Composing figures"


def legend_of(coloring: Coloring, symbols: bool = False, more: tuple[Entry, ...] = ()) -> Legend | None:
    entries = tuple(
        Entry(name, coloring.colors[code], palette.symbol_of(code) if symbols else "patch")
        for code, name in coloring.legend()
    )
    return Legend(coloring.title, entries + more) if entries or more else None


def selection(analysis: Analysis, view: View) -> Array:
    """The selected samples, in the order given."""
    return np.array([sample for sample in view.selected if sample < len(analysis)], int)


def current(analysis: Analysis, view: View) -> int:
    return min(view.current, len(analysis) - 1)


def spread(samples: Array, most: int) -> Array:
    """At most this many, evenly spaced, in their order."""
    return samples if len(samples) <= most else samples[np.arange(most) * len(samples) // most]


def to_rebuild(analysis: Analysis, view: View, few: int = 6) -> list[int]:
    """Up to ten selected samples; else the current one and a few others, of other classes if possible."""
    if len(selected := selection(analysis, view)):
        return [int(sample) for sample in selected[:MOST_REBUILT]]
    first, codes = current(analysis, view), analysis.classes.codes
    others = np.unique(codes, return_index=True)[1]
    others = spread(others[codes[others] != codes[first]], few - 1)
    rest = (spread(np.arange(len(analysis)), few) + first + len(analysis) // (2 * few)) % len(analysis)
    return list(dict.fromkeys([first, *others.tolist(), *rest.tolist()]))[:few]


def short_name(file: str) -> str:
    """`#12` for a member of a stack or table, whose file's name would take up the whole caption."""
    _, mark, index = file.rpartition("#")
    return mark + index if mark and index.isdecimal() and len(file) > 14 else file


def reduced(picture: Array, longest: int) -> Array:
    """(H, W, 3) uint8, shrunk by a whole factor when it has far more pixels than a figure can show."""
    factor = max(picture.shape[:2]) // longest
    if factor < 2:
        return picture
    from PIL import Image

    return np.asarray(Image.fromarray(picture).reduce(factor))


def thumbnails(analysis: Analysis, samples: Array, longest: int, progress: Progress) -> tuple[Array, ...]:
    pictures = []
    for part in blocks(len(samples), 1, STAGE, progress):
        pictures.append(reduced(thumbnail(analysis, int(samples[part.start])), longest))
    return tuple(pictures)


def sentences(*parts: str) -> str:
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts if part)
