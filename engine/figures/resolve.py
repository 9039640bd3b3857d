"""Settle what a Drawing leaves to its renderer, for a page. What comes out can go to another process."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, inf

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import Range, padded_range
from engine.figures.options import FigureOptions

STAGE = "Composing figures"
MAX_NAMED_TILES = 60
DEFAULT_OPTIONS = FigureOptions()
LEAF_STRIP_SHARE = 0.05  # of a tree's height


def resolve_drawing(
    drawing: d.Drawing, options: FigureOptions = DEFAULT_OPTIONS, progress: Progress = silent
) -> d.Drawing:
    if isinstance(body := drawing.body, d.Panels):
        plots = tuple(_resolve_plot(plot, options.size or body.size, progress) for plot in body.plots)
        return replace(drawing, body=replace(body, plots=plots))
    tiles = [tile for tile in body.tiles if tile]
    pictures = iter(
        _load_images(
            tiles, 128 if len(tiles) > MAX_NAMED_TILES else 320 if len(tiles) > 24 else 800, progress
        )
    )
    made = tuple(tile and replace(tile, image=next(pictures), help="") for tile in body.tiles)
    return replace(drawing, body=replace(body, tiles=made))


def _load_images(tiles: Sequence[d.Tile], longest: int, progress: Progress) -> tuple[Array, ...]:
    """Each is shrunk by a whole factor if it has far more pixels than a figure can show."""
    from PIL import Image

    pictures = []
    for done, tile in enumerate(tiles):
        progress(STAGE, done, len(tiles))
        factor = max((picture := tile.pixels()).shape[:2]) // longest
        pictures.append(np.asarray(Image.fromarray(picture).reduce(factor)) if factor > 1 else picture)
    return tuple(pictures)


def _resolve_plot(plot: d.Plot, size: Range, progress: Progress) -> d.Plot:
    points, selected, layers = plot.first(d.Points), plot.first(d.Selected), list[d.Layer]()
    tight = plot.tight or bool(plot.first(d.Raster))
    for layer in plot.layers:
        match layer:
            case d.Points():
                seen = indices_in_range(layer, plot.x.range, plot.y.range)
                layers.append(layer.take(seen))
                tight = tight or len(seen) < len(layer.x)  # more room would show a false emptiness
            case d.Selected() if points:
                layers.append(d.Marks(points.x[layer.samples], points.y[layer.samples], "ring"))
            case d.Pictures() if points:
                chosen = selected.samples if selected else np.empty(0, int)
                layers.append(_place_thumbnails(plot, points, layer.tiles, chosen, size, progress))
            case d.Rug() if plot.y.range and not plot.first(d.Leaves):
                layers.append(d.Marks(layer.x, np.full(len(layer.x), 0.02 * plot.y.range[1]), "ring"))
            case d.Rug() | d.Leaves():
                pass
            case _:
                layers.append(layer)
    leaves, settled = plot.first(d.Leaves), replace(plot, layers=tuple(layers), tight=tight)
    return _add_leaves(settled, leaves, plot.first(d.Rug), progress) if leaves else settled


def indices_in_range(points: d.Points | d.Marks, x: Range | None, y: Range | None) -> Array:
    """Indices of those that lie in these ranges."""
    (left, right), (low, high) = sorted(x or (-inf, inf)), sorted(y or (-inf, inf))
    return np.flatnonzero((points.x >= left) & (points.x <= right) & (points.y >= low) & (points.y <= high))


def _place_thumbnails(
    plot: d.Plot, points: d.Points, tiles: d.Tiles, selected: Array, size: Range, progress: Progress
) -> d.Thumbnails:
    (left, right), (low, high) = (
        plot.x.range or padded_range(points.x),
        plot.y.range or padded_range(points.y),
    )
    inside = indices_in_range(points, (left, right), (low, high))
    longest = (12 if len(inside) < 150 else 16) * max(1, tiles.aspect)
    wide, tall = (right - left) / longest, (high - low) * tiles.aspect / longest * size[0] / size[1]
    if plot.equal:
        wide = max(right - left, (high - low) * size[0] / size[1]) / longest
        tall = wide * tiles.aspect
    # In a seeded order, or the first class would claim every place; and none that the frame would cut.
    whole = indices_in_range(points, (left + wide / 2, right - wide / 2), (low + tall / 2, high - tall / 2))
    order = np.random.default_rng(0).permutation(whole)
    order = order[np.argsort(~np.isin(order, selected), kind="stable")]
    shown = order[select_non_overlapping(points.x[order], points.y[order], (wide, tall))]
    frames = np.where(np.isin(shown, selected), d.INK, np.array(points.colors)[points.codes[shown]])
    pictures = _load_images(tiles.at(shown), 128, progress)
    return d.Thumbnails(points.x[shown], points.y[shown], pictures, tuple(frames.tolist()), (wide, tall))


def _add_leaves(plot: d.Plot, leaves: d.Leaves, rug: d.Rug | None, progress: Progress) -> d.Plot:
    assert plot.x.range and plot.y.range
    first, last, top = floor(plot.x.range[0]), ceil(plot.x.range[1]), plot.y.range[1]
    count, bottom, margin = last - first, -(LEAF_STRIP_SHARE + 0.02) * top, 0.005 * (last - first)
    below: list[d.Layer] = [
        d.Raster(leaves.colors[None, first:last], (first, last), (bottom + top / 100, -top / 100))
    ]
    if rug and len(rug.x):
        marks = np.full((1, len(leaves.colors), 3), 255, np.uint8)
        marks[0, rug.x.astype(int)] = palette.rgb((d.INK,))
        below.append(d.Raster(marks[:, first:last], (first, last), (bottom - 0.02 * top, bottom)))
        bottom -= 0.03 * top
    tiles = leaves.tiles.at(range(first, last) if count <= MAX_NAMED_TILES and leaves.shows_names else ())
    places = np.arange(first, last) + 0.5
    names = tuple(
        (place, tile.caption[0]) for place, tile in zip(places.tolist(), tiles, strict=False) if tile.caption
    )
    if tiles and leaves.shows_images:
        rows = 1 if count <= 24 else 2  # taking turns, each picture has two leaves' width
        room = top * min(0.25, 2.6 * rows * leaves.tiles.aspect / count)
        level, pictures = bottom - room * (np.arange(count) % rows), _load_images(tiles, 128, progress)
        below.append(d.Thumbnails(places, level, pictures, ("",) * count, (rows, room), True))
        bottom, margin = bottom - rows * room, margin + (rows - 1) / 2
    x = replace(plot.x, range=(first - margin, last + margin), names=names, all_names_or_none=True)
    y = replace(plot.y, range=(bottom, top))
    return replace(plot, layers=(*plot.layers, *below), x=x, y=y)


def select_non_overlapping(x: Array, y: Array, cell: tuple[float, float], most: int = 600) -> Array:
    """Indices of points whose pictures, `cell` wide and high in the points' units, do not overlap."""
    u, v = x / cell[0], y / cell[1]
    # One candidate for each half cell bounds the loop, however many points there are.
    columns = (2 * (u - u.min(initial=0))).astype(np.int64)
    rows = (2 * (v - v.min(initial=0))).astype(np.int64)
    columns, rows = columns - columns.min(initial=2**62), rows - rows.min(initial=2**62)
    first = np.full((columns.max(initial=0) + 1, rows.max(initial=0) + 1), -1)
    first[columns[::-1], rows[::-1]] = np.arange(len(u))[::-1]
    candidates = np.sort(first[first >= 0])
    placed: dict[tuple[int, int], tuple[float, float]] = {}
    kept = []
    for index, a, b in zip(candidates.tolist(), u[candidates].tolist(), v[candidates].tolist(), strict=True):
        column, row = int(a // 1), int(b // 1)
        near = (placed.get((column + i, row + j)) for i in (0, -1, 1) for j in (0, -1, 1))
        if not any(other and abs(other[0] - a) < 1 and abs(other[1] - b) < 1 for other in near):
            placed[column, row] = a, b
            kept.append(index)
    return np.array(kept[:most], int)
