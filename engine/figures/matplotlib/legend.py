"""A legend beside the figure, in as many columns as it needs, and the marks that it explains."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from engine.figures.captions import shorten_names
from engine.figures.drawing import FAINT, Legend, LegendEntry
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import fit_names_to_width, text_width, truncate_to_width
from engine.figures.palette import SYMBOLS

ROW_HEIGHT_EMS = 1.35
KEY_WIDTH_EMS = 1.5  # The key is the symbol or colour patch before a name.
GAP_EMS = 0.8
MIN_NAME_EMS = 7  # Another column is added only if every column still has this much width for its names.
MAX_NAME_EMS = 22
MAX_LEGEND_ENTRIES = 200


def symbol_path(symbol: int) -> Path:
    outline = SYMBOLS[symbol]
    return Path(np.vstack([outline, outline[:1]]), closed=True)


def mark_style(shape: str, color: str, scale: float) -> dict[str, Any]:
    """Return the keyword arguments with which Line2D draws a `Marks.shape`."""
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
    entries: tuple[LegendEntry, ...]  # The entries that are shown. One of them may say how many are left out.
    size: float
    rows: int
    name_widths: tuple[float, ...]  # The width available for the names in each column, in points.

    @property
    def width(self) -> float:
        return sum(self.name_widths) + len(self.name_widths) * (KEY_WIDTH_EMS + GAP_EMS) * self.size

    @classmethod
    def fit(cls, legend: Legend, width: float, height: float, size: float) -> LegendLayout:
        """Fit the legend into a width and height in points. Shorten names before leaving out any entry."""
        entries = legend.entries
        max_rows = max(2, int(height / (ROW_HEIGHT_EMS * size)) - bool(legend.title))
        groups = [entry.name for entry in entries[:MAX_LEGEND_ENTRIES] if entry.code is not None]
        names = shorten_names(groups) or [entry.name for entry in entries[:MAX_LEGEND_ENTRIES]]
        min_name_width = min(max(3, *(text_width(name[:80], 1) for name in names)), MIN_NAME_EMS)
        columns = ceil(min(len(entries), MAX_LEGEND_ENTRIES) / max_rows)
        columns = max(1, min(columns, int(width / size / (min_name_width + KEY_WIDTH_EMS + GAP_EMS) + 1e-6)))
        room = min(max(width / columns / size - KEY_WIDTH_EMS - GAP_EMS, 2), MAX_NAME_EMS)
        capacity = min(columns * max_rows, MAX_LEGEND_ENTRIES)
        if len(entries) > capacity:
            # Keep the last entries, which explain marks such as the selection ring. Drop classes instead.
            marks = tuple(entry for entry in entries[-3:] if entry.mark in ("ring", "dot", "star", "cross"))
            kept = max(0, capacity - 1 - len(marks))
            rest = LegendEntry(f"+{len(entries) - kept - len(marks):,}", "none")
            entries = (*entries[:kept], rest, *marks)
        shown = iter(fit_names_to_width([entry.name for entry in entries if entry.code is not None], 1, room))
        entries = tuple(
            replace(one, name=truncate_to_width(one.name, 1, room) if one.code is None else next(shown))
            for one in entries
        )
        rows = ceil(len(entries) / columns)
        title_width = min(room, text_width(legend.title[:16], 1) - KEY_WIDTH_EMS)
        parts = (entries[start : start + rows] for start in range(0, len(entries), rows))
        widths = (max(title_width, *(text_width(entry.name, 1) for entry in part)) for part in parts)
        return cls(legend.title, entries, size, rows, tuple(size * width for width in widths))

    def paint(self, surface: Surface, left: float, top: float) -> None:
        size, left = self.size, left + GAP_EMS * self.size
        if self.title:
            title = truncate_to_width(self.title, size, self.width - GAP_EMS * size + 0.01)
            surface.text(left, top - ROW_HEIGHT_EMS * size / 2, title, va="center", color=FAINT)
            top -= ROW_HEIGHT_EMS * size
        for index, entry in enumerate(self.entries):
            column, row = divmod(index, self.rows)
            x = left + sum(self.name_widths[:column]) + column * (KEY_WIDTH_EMS + GAP_EMS) * size
            y = top - (row + 0.5) * ROW_HEIGHT_EMS * size
            surface.text(x + KEY_WIDTH_EMS * size, y - 0.36 * size, entry.name)
            _paint_key(surface, entry, x + size / 2, y, size)


def has_long_name(legend: Legend) -> bool:
    """Tell whether a legend beside the figure would have to shorten one of its names."""
    return any(text_width(entry.name, 1) > MAX_NAME_EMS for entry in legend.entries)


def wrap_legend(legend: Legend, width: float, size: float) -> list[list[LegendEntry]]:
    """Arrange the entries side by side, in as many lines as they need."""
    lines: list[list[LegendEntry]] = []
    for entry in legend.entries:
        entry = replace(
            entry, name=truncate_to_width(entry.name, size, width - (KEY_WIDTH_EMS + GAP_EMS) * size)
        )
        if lines and _line_width([*lines[-1], entry], size) <= width:
            lines[-1].append(entry)
        else:
            lines.append([entry])
    return lines


def _line_width(entries: list[LegendEntry], size: float) -> float:
    return sum(text_width(entry.name, size) + (KEY_WIDTH_EMS + GAP_EMS) * size for entry in entries)


def paint_legend_lines(surface: Surface, lines: list[list[LegendEntry]], middle: float, top: float) -> None:
    """Paint the lines from `wrap_legend`, each centred on `middle`."""
    size = surface.size
    for row, line in enumerate(lines):
        left, y = middle - (_line_width(line, size) - GAP_EMS * size) / 2, top - (row + 0.45) * 1.3 * size
        for at, entry in enumerate(line):
            x = left + _line_width(line[:at], size)
            surface.text(x + KEY_WIDTH_EMS * size, y - 0.36 * size, entry.name)
            _paint_key(surface, entry, x + size / 2, y, size)


def _paint_key(surface: Surface, entry: LegendEntry, x: float, y: float, size: float) -> None:
    if entry.mark == "patch":
        surface.rectangle(
            PageBox(x - 0.45 * size, y - 0.45 * size, 0.9 * size, 0.9 * size), fc=entry.color, lw=0
        )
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
