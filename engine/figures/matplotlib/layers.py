"""Painting of the layers inside a plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import Bbox, IdentityTransform

from engine.figures import drawing as d
from engine.figures.matplotlib.legend import mark_style, symbol_path
from engine.figures.matplotlib.surface import PageBox, Surface
from engine.figures.matplotlib.text import text_width, truncate_to_width
from engine.figures.palette import SYMBOLS

MAX_VECTOR_POINTS = 5_000
"""A layer with more points than this becomes one image in SVG and PDF, to keep the file small and fast."""


def paint_layers(surface: Surface, axes: Axes, layers: Sequence[d.Layer], cell: PageBox) -> None:
    """Paint the layers that are measured in the axes' units."""
    scale = surface.scale
    for layer in layers:
        match layer:
            case d.Points():
                _paint_points(axes, layer, scale * float(np.clip(cell.width / (220 * scale), 0.35, 1)) ** 0.6)
            case d.Marks():
                crowd = float(np.clip((100 / max(1, len(layer.x))) ** 0.25, 0.25, 1))
                style = mark_style(layer.shape, layer.color, scale * crowd)
                axes.plot(layer.x, layer.y, zorder=4, rasterized=len(layer.x) > MAX_VECTOR_POINTS, **style)
            case d.Line(pairs=True):
                ends = list(np.c_[layer.x, layer.y].reshape(-1, 2, 2))
                axes.add_collection(
                    LineCollection(ends, colors=layer.color, lw=0.5 * scale, zorder=1.8), False
                )
            case d.Line():
                line: dict[str, Any] = {
                    "lw": (0.6 if layer.thin else 1.4) * scale,
                    "marker": "o" if layer.dots else "",
                    "ms": 3 * scale,
                }
                axes.plot(layer.x, layer.y, color=layer.color, zorder=1.8 if layer.thin else 2, **line)
            case d.Branches():
                width = scale * float(np.clip(14 / max(1, len(layer.codes)) ** 0.5, 0.35, 1.2))
                colors = to_rgba_array(layer.colors)[layer.codes]
                axes.add_collection(
                    LineCollection(list(layer.corners), colors=colors, lw=width, capstyle="projecting")
                )
            case d.Steps(bottom=None):
                axes.stairs(
                    layer.top,
                    layer.edges,
                    fill=True,
                    color=layer.color,
                    alpha=min(0.25, 0.9 / len(layers)),
                    lw=0,
                )
                axes.stairs(layer.top, layer.edges, color=layer.color, lw=1.1 * scale, zorder=2)
            case d.Steps():
                axes.stairs(layer.top, layer.edges, baseline=layer.bottom, fill=True, color=layer.color, lw=0)
            case d.Bars():
                nonzero = layer.heights != 0
                bottom = None if layer.bottom is None else layer.bottom[nonzero]
                axes.bar(layer.x[nonzero], layer.heights[nonzero], 0.75, bottom, color=layer.color, lw=0)
            case d.Rule():
                rule = axes.axvline if layer.vertical else axes.axhline
                rule(layer.value, color=layer.color, lw=0.7 * scale, ls=(0, (5, 3)), zorder=1.5)
            case d.Arrow():
                look = {"arrowstyle": "-|>", "color": d.INK, "lw": 1.3 * scale, "shrinkA": 0, "shrinkB": 0}
                axes.annotate("", layer.end, layer.start, arrowprops=look, zorder=5).set_in_layout(False)
            case d.Raster():
                surface.image_in_axes(axes, layer.image, (*layer.x, *layer.y), cell)


def _paint_points(axes: Axes, points: d.Points, scale: float) -> None:
    count = len(points.x)
    width = scale * float(np.clip(26 / max(count, 1) ** 0.27, 1.2, 6.5))
    colors = to_rgba_array(points.colors, 0.9 if count < 2000 else 0.7)
    symbols = np.maximum(points.codes, 0) % len(SYMBOLS) if points.symbols else np.zeros(count, int)
    positions = np.c_[points.x, points.y]
    # The points are shuffled, so that the last class does not cover the others.
    order = np.random.default_rng(0).permutation(count)
    paths = [symbol_path(symbol) for symbol in range(len(SYMBOLS))]
    collection = PathCollection(
        [paths[symbol] for symbol in symbols[order].tolist()] if symbols.any() else paths[:1],
        sizes=[width**2],
        offsets=positions[order],
        offset_transform=axes.transData,
        transform=IdentityTransform(),
        facecolors=colors[points.codes[order]],
        linewidths=0,
        rasterized=count > MAX_VECTOR_POINTS,
        zorder=2,
    )
    axes.add_collection(collection, autolim=False)


def place_layers(surface: Surface, axes: Axes, layers: Sequence[d.Layer], box: PageBox) -> None:
    """Paint the layers that are sized in typographic points. The plot must already be in its final place."""
    taken: list[Bbox] = []
    for layer in layers:
        match layer:
            case d.Label():
                taken += _paint_label(surface, axes, layer, box, taken)
            case d.Thumbnails():
                _paint_thumbnails(surface, axes, layer)
            case d.Counts():
                _paint_counts(surface, axes, layer, box)


def _paint_label(surface: Surface, axes: Axes, label: d.Label, box: PageBox, taken: list[Bbox]) -> list[Bbox]:
    """Paint the label, and return its bounding box in a list. If there is no free space, return []."""
    size = surface.size
    text = truncate_to_width(label.text, size, box.width - size if " " in label.text else 0.4 * box.width)
    width, (dx, dy) = text_width(text, size), np.multiply(label.offset, surface.scale)
    x, y = (axes.transData - surface.points).transform((label.x, label.y))
    left = np.clip(x + dx - width * (dx < 0), box.left + size / 2, box.left + box.width - width - size / 4)
    bottom = np.clip(y + dy - size * (dy < 0), box.bottom + size / 4, box.bottom + box.height - size)
    # Try positions until the label overlaps no other label. First move it up or down in the direction of its
    # offset, and then try the opposite direction.
    steps = np.r_[0:4, -1:-4:-1] * np.copysign(0.7 * size, dy)
    candidates = [Bbox.from_bounds(left, bottom + step, width, 1.2 * size) for step in steps]
    inside = (spot for spot in candidates if box.bottom <= spot.y0 <= box.bottom + box.height - size)
    if not (spot := next((spot for spot in inside if not any(map(spot.overlaps, taken))), None)):
        return []
    backing = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 0.8 * surface.scale}
    surface.text(left, spot.y0 + 0.2 * size, text, color=label.color, bbox=backing)
    return [spot]


def _paint_thumbnails(surface: Surface, axes: Axes, layer: d.Thumbnails) -> None:
    to_points = axes.transData - surface.points
    room = 0.94 * np.abs(to_points.transform(layer.cell) - to_points.transform((0, 0)))
    positions = to_points.transform(np.c_[layer.x, layer.y])
    for (x, y), image, color in zip(positions, layer.images, layer.colors, strict=True):
        sides = np.array(image.shape[1::-1])
        width, height = sides * (room / sides).min()
        box = PageBox(x - width / 2, y - height / (1 if layer.hanging else 2), width, height)
        surface.image_in_box(image, box)
        if color:
            surface.rectangle(box, fill=False, ec=color, lw=min(surface.scale, width / 16))


def _paint_counts(surface: Surface, axes: Axes, counts: d.Counts, box: PageBox) -> None:
    (rows, columns), size = counts.texts.shape, surface.size
    widest = text_width(max(counts.texts.ravel().tolist(), key=len), size)
    if box.height / rows >= size and box.width / columns >= widest + 0.2 * size:
        for row, column in np.argwhere(counts.texts != "").tolist():
            color, text = "white" if counts.dark[row, column] else d.INK, counts.texts[row, column]
            axes.text(column + 0.5, row + 0.5, text, color=color, ha="center", va="center_baseline")
