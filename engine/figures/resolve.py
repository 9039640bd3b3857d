"""Prepares a Drawing for export. It lays out the layers that have no fixed positions, such as Pictures."""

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
# This limit has two uses. A dendrogram with more leaves than this shows no names. A contact sheet with more
# tiles than this uses small images.
MAX_NAMED_TILES = 60
DEFAULT_OPTIONS = FigureOptions()
LEAF_STRIP_SHARE = 0.05  # The colour strip below a dendrogram takes this share of the tree's height.


def resolve_drawing(
    drawing: d.Drawing, options: FigureOptions = DEFAULT_OPTIONS, progress: Progress = silent
) -> d.Drawing:
    """Load every image and lay out every layer, so that the drawing can be sent to another process."""
    if isinstance(body := drawing.body, d.Panels):
        plots = tuple(_resolve_plot(plot, options.size or body.size, progress) for plot in body.plots)
        return replace(drawing, body=replace(body, plots=plots))
    tiles = [tile for tile in body.tiles if tile]
    if len(tiles) > MAX_NAMED_TILES:
        side_pixels = 128
    elif len(tiles) > 24:
        side_pixels = 320
    else:
        side_pixels = 800
    images = iter(_load_images(tiles, side_pixels, progress))
    loaded = tuple(tile and replace(tile, image=next(images), help="") for tile in body.tiles)
    return replace(drawing, body=replace(body, tiles=loaded))


def _load_images(tiles: Sequence[d.Tile], side_pixels: int, progress: Progress) -> tuple[Array, ...]:
    """Make the tiles' images, and shrink each by an integer factor.

    Shrinking never makes an image's longer side smaller than `side_pixels`.
    """
    from PIL import Image

    images = []
    for done, tile in enumerate(tiles):
        progress(STAGE, done, len(tiles))
        factor = max((image := tile.pixels()).shape[:2]) // side_pixels
        images.append(np.asarray(Image.fromarray(image).reduce(factor)) if factor > 1 else image)
    return tuple(images)


def _resolve_plot(plot: d.Plot, size: Range, progress: Progress) -> d.Plot:
    points, selected, layers = plot.first(d.Points), plot.first(d.Selected), list[d.Layer]()
    tight = plot.tight or bool(plot.first(d.Raster))
    for layer in plot.layers:
        match layer:
            case d.Points():
                visible = indices_in_range(layer, plot.x.range, plot.y.range)
                layers.append(layer.take(visible))
                # If points outside the range were left out, do not widen the range. The added area would look
                # empty, although it has points.
                tight = tight or len(visible) < len(layer.x)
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
    leaves, resolved = plot.first(d.Leaves), replace(plot, layers=tuple(layers), tight=tight)
    return _add_leaves(resolved, leaves, plot.first(d.Rug), progress) if leaves else resolved


def indices_in_range(points: d.Points | d.Marks, x: Range | None, y: Range | None) -> Array:
    """Return the indices of the points that lie within both ranges. A range of None has no limits."""
    (left, right), (low, high) = sorted(x or (-inf, inf)), sorted(y or (-inf, inf))
    return np.flatnonzero((points.x >= left) & (points.x <= right) & (points.y >= low) & (points.y <= high))


def _place_thumbnails(
    plot: d.Plot, points: d.Points, tiles: d.Tiles, selected: Array, size: Range, progress: Progress
) -> d.Thumbnails:
    """Choose the samples whose images are shown in a scatter plot. Selected samples come first."""
    left, right = plot.x.range or padded_range(points.x)
    low, high = plot.y.range or padded_range(points.y)
    inside = indices_in_range(points, (left, right), (low, high))
    images_across = (12 if len(inside) < 150 else 16) * max(1, tiles.aspect)
    width, height = (
        (right - left) / images_across,
        (high - low) * tiles.aspect / images_across * size[0] / size[1],
    )
    if plot.equal:
        width = max(right - left, (high - low) * size[0] / size[1]) / images_across
        height = width * tiles.aspect
    # Images that the plot's edge would cut are left out. The others are tried in a seeded random order,
    # because otherwise the first class would take all the room.
    uncut = indices_in_range(
        points, (left + width / 2, right - width / 2), (low + height / 2, high - height / 2)
    )
    order = np.random.default_rng(0).permutation(uncut)
    order = order[np.argsort(~np.isin(order, selected), kind="stable")]
    shown = order[select_non_overlapping(points.x[order], points.y[order], (width, height))]
    frames = np.where(np.isin(shown, selected), d.INK, np.array(points.colors)[points.codes[shown]])
    images = _load_images(tiles.at(shown), 128, progress)
    return d.Thumbnails(points.x[shown], points.y[shown], images, tuple(frames.tolist()), (width, height))


def _add_leaves(plot: d.Plot, leaves: d.Leaves, rug: d.Rug | None, progress: Progress) -> d.Plot:
    """Add the colour strip, the selection, and the leaves' images and names below a dendrogram."""
    assert plot.x.range and plot.y.range
    first, last, top = floor(plot.x.range[0]), ceil(plot.x.range[1]), plot.y.range[1]
    count = last - first
    bottom = -(LEAF_STRIP_SHARE + 0.02) * top
    margin = 0.005 * count
    below: list[d.Layer] = [
        d.Raster(leaves.colors[None, first:last], (first, last), (bottom + top / 100, -top / 100))
    ]
    if rug and len(rug.x):
        marks = np.full((1, len(leaves.colors), 3), 255, np.uint8)
        marks[0, rug.x.astype(int)] = palette.rgb((d.INK,))
        below.append(d.Raster(marks[:, first:last], (first, last), (bottom - 0.02 * top, bottom)))
        bottom -= 0.03 * top
    tiles = leaves.tiles.at(range(first, last) if count <= MAX_NAMED_TILES and leaves.shows_names else ())
    positions = np.arange(first, last) + 0.5
    names = tuple(
        (position, tile.caption[0])
        for position, tile in zip(positions.tolist(), tiles, strict=False)
        if tile.caption
    )
    if tiles and leaves.shows_images:
        # The images alternate between two rows, so each can be as wide as two leaves.
        rows = 1 if count <= 24 else 2
        room = top * min(0.25, 2.6 * rows * leaves.tiles.aspect / count)
        level, images = bottom - room * (np.arange(count) % rows), _load_images(tiles, 128, progress)
        below.append(d.Thumbnails(positions, level, images, ("",) * count, (rows, room), True))
        bottom, margin = bottom - rows * room, margin + (rows - 1) / 2
    x = replace(plot.x, range=(first - margin, last + margin), names=names, all_names_or_none=True)
    y = replace(plot.y, range=(bottom, top))
    return replace(plot, layers=(*plot.layers, *below), x=x, y=y)


def select_non_overlapping(x: Array, y: Array, cell: tuple[float, float], most: int = 600) -> Array:
    """Return the indices of points whose images do not overlap. Earlier points have priority.

    `cell` is the width and height of an image, in the points' units.
    """
    u, v = x / cell[0], y / cell[1]
    # To keep the loop short, divide the plot into cells of half an image's size, and try one point per cell.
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
