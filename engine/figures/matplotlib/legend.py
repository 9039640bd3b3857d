"""A legend beside the figure, in as many columns as it needs, and the marks that it explains."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from engine.figures.captions import shortest
from engine.figures.drawing import FAINT, Entry, Legend
from engine.figures.matplotlib.surface import Box, Surface
from engine.figures.matplotlib.text import fitted, named, width_of
from engine.figures.palette import SYMBOLS

# In units of the lettering's size.
LINE, KEY, GAP, NARROWEST, WIDEST = 1.35, 1.5, 0.8, 7, 22
MOST_ENTRIES = 200


def symbol_path(symbol: int) -> Path:
    outline = SYMBOLS[symbol]
    return Path(np.vstack([outline, outline[:1]]), closed=True)


def mark_style(shape: str, color: str, scale: float) -> dict[str, Any]:
    """Line2D's arguments for a Marks.shape."""
    marker, size, face, edge, line = {
        "ring": ("o", 9, "none", color, 0.9),
        "dot": ("o", 6, color, "white", 0.7),
        "star": ("*", 12, "white", color, 1.1),
        "cross": ("x", 10, "none", color, 0.9),
    }[shape]
    return {"ls": "", "marker": marker, "ms": size * scale, "mfc": face, "mec": edge, "mew": line * scale}


@dataclass(frozen=True)
class LegendLayout:
    title: str
    entries: tuple[Entry, ...]  # the last may say how many are left out
    size: float
    rows: int
    columns: tuple[float, ...]  # the room for a name in each

    @property
    def width(self) -> float:
        return sum(self.columns) + len(self.columns) * (KEY + GAP) * self.size

    @classmethod
    def within(cls, legend: Legend, width: float, height: float, size: float) -> "LegendLayout":
        """Names are shortened before entries are left out."""
        entries, most_rows = legend.entries, max(2, int(height / (LINE * size)) - bool(legend.title))
        groups = [entry.name for entry in entries[:MOST_ENTRIES] if entry.code is not None]
        names = shortest(groups) or [entry.name for entry in entries[:MOST_ENTRIES]]
        least = min(max(3, *(width_of(name[:80], 1) for name in names)), NARROWEST)
        columns = ceil(min(len(entries), MOST_ENTRIES) / most_rows)
        columns = max(1, min(columns, int(width / size / (least + KEY + GAP) + 1e-6)))
        room = min(max(width / columns / size - KEY - GAP, 2), WIDEST)
        places = min(columns * most_rows, MOST_ENTRIES)
        if len(entries) > places:
            # The last entries explain marks such as the selection's, and matter more than one class.
            marks = tuple(entry for entry in entries[-3:] if entry.mark in ("ring", "dot", "star", "cross"))
            kept = max(0, places - 1 - len(marks))
            rest = Entry(f"+{len(entries) - kept - len(marks):,}", "none")
            entries = (*entries[:kept], rest, *marks)
        shown = iter(named([entry.name for entry in entries if entry.code is not None], 1, room))
        entries = tuple(
            replace(one, name=fitted(one.name, 1, room) if one.code is None else next(shown))
            for one in entries
        )
        rows, title = ceil(len(entries) / columns), min(room, width_of(legend.title[:16], 1) - KEY)
        parts = (entries[start : start + rows] for start in range(0, len(entries), rows))
        widths = (max(title, *(width_of(entry.name, 1) for entry in part)) for part in parts)
        return cls(legend.title, entries, size, rows, tuple(size * width for width in widths))

    def paint(self, surface: Surface, left: float, top: float) -> None:
        size, left = self.size, left + GAP * self.size
        if self.title:
            title = fitted(self.title, size, self.width - GAP * size + 0.01)
            surface.text(left, top - LINE * size / 2, title, va="center", color=FAINT)
            top -= LINE * size
        for index, entry in enumerate(self.entries):
            column, row = divmod(index, self.rows)
            x = left + sum(self.columns[:column]) + column * (KEY + GAP) * size
            y = top - (row + 0.5) * LINE * size
            surface.text(x + KEY * size, y - 0.36 * size, entry.name)
            _key(surface, entry, x + size / 2, y, size)


def has_long_name(legend: Legend) -> bool:
    """Whether a legend beside the figure would have to shorten one of its names."""
    return any(width_of(entry.name, 1) > WIDEST for entry in legend.entries)


def in_lines(legend: Legend, width: float, size: float) -> list[list[Entry]]:
    """The entries side by side, in as many lines as they take."""
    lines: list[list[Entry]] = []
    for entry in legend.entries:
        entry = replace(entry, name=fitted(entry.name, size, width - (KEY + GAP) * size))
        if lines and _length([*lines[-1], entry], size) <= width:
            lines[-1].append(entry)
        else:
            lines.append([entry])
    return lines


def _length(entries: list[Entry], size: float) -> float:
    return sum(width_of(entry.name, size) + (KEY + GAP) * size for entry in entries)


def paint_lines(surface: Surface, lines: list[list[Entry]], middle: float, top: float) -> None:
    size = surface.size
    for row, line in enumerate(lines):
        left, y = middle - (_length(line, size) - GAP * size) / 2, top - (row + 0.45) * 1.3 * size
        for at, entry in enumerate(line):
            x = left + _length(line[:at], size)
            surface.text(x + KEY * size, y - 0.36 * size, entry.name)
            _key(surface, entry, x + size / 2, y, size)


def _key(surface: Surface, entry: Entry, x: float, y: float, size: float) -> None:
    if entry.mark == "patch":
        surface.rectangle(Box(x - 0.45 * size, y - 0.45 * size, 0.9 * size, 0.9 * size), fc=entry.color, lw=0)
        return
    if isinstance(entry.mark, int):
        marker = MarkerStyle(symbol_path(entry.mark))
        key = Line2D([x], [y], marker=marker, ms=0.85 * size, color=entry.color, mew=0)
    elif entry.mark == "line":
        key = Line2D([x - 0.6 * size, x + 0.6 * size], [y, y], color=entry.color)
    else:
        key = Line2D([x], [y], **mark_style(entry.mark, entry.color, size / 10))
    key.set_transform(surface.points)
    surface.figure.add_artist(key)
