"""The figures made of pictures: the grid, the eigenimages and the reconstructions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.reconstruction import reconstruct
from engine.dataset import Array
from engine.display.gallery import Gallery
from engine.display.pictures import signed
from engine.display.rebuilt import original_name
from engine.display.samples import coloring, grid_order, show
from engine.display.view import View
from engine.export.figures import parts
from engine.export.figures.drawing import ColorBar, Drawing, Sheet, Tile
from engine.export.figures.titles import TITLES
from engine.progress import Progress
from engine.result import Analysis, rank_text

MOST_IMAGES = 500
MOST_NAMED = 60
MOST_EIGENIMAGES = 23
STAND_IN = "Originals that are missing or changed are shown by their saved thumbnails"


def images(analysis: Analysis, view: View, progress: Progress) -> Drawing:
    order, colors = grid_order(analysis, view), coloring(analysis, "class")
    shown, selected = parts.spread(order, MOST_IMAGES), set(view.selected)
    pictures = parts.thumbnails(analysis, shown, 128 if len(shown) > MOST_NAMED else 320, progress)
    tiles = tuple(
        Tile(
            picture,
            (parts.short_name(analysis.file(sample)),) if len(shown) <= MOST_NAMED else (),
            colors.colors[colors.groups.codes[sample]] if colors.title else "",
            sample in selected,
        )
        for sample, picture in zip(shown.tolist(), pictures, strict=True)
    )
    legend = parts.legend_of(replace(colors, groups=colors.groups.take(shown)))
    framed = "Selected images are framed" if any(tile.selected for tile in tiles) else ""
    note = parts.sentences(grid_note(analysis, view, len(shown), len(order)), framed)
    return Drawing("images", TITLES["images"], Sheet(tiles), legend if tiles else None, note=note)


def grid_note(analysis: Analysis, view: View, shown: int, count: int) -> str:
    order = {
        "class": "class",
        "score": f"{analysis.coordinates.name(view.component)} score, lowest first",
        "error": f"reconstruction error at k = {rank_text(analysis.k)}, largest first",
    }.get(view.grid_sort, "name")
    of_class = f" of class {view.grid_class}" if view.grid_class in analysis.classes.names else ""
    which = f"{analysis.counted(count)}{of_class}, by {order}"
    return which if shown == count else f"{shown:,} evenly spaced of {which}"


def eigenimages(analysis: Analysis, view: View) -> Drawing:
    gallery = Gallery(analysis, view.color_map, parts.current(analysis, view))
    kept = [
        tile
        for tile, (side, index) in enumerate(gallery.entries[: 8 * MOST_EIGENIMAGES])
        if index < max(analysis.k[side], 2)
    ][:MOST_EIGENIMAGES]
    tiles = [Tile(gallery.mean(), ("Mean",))]
    tiles += [Tile(gallery.picture(tile), (gallery.name(tile), gallery.share(tile))) for tile in kept]
    color_map = "gray" if gallery.color_map == "color" else gallery.color_map
    label = gallery.scale_label + (", in each channel" if gallery.color_map == "color" else "")
    first = f"The first {len(kept)} of k = {rank_text(analysis.k)}" if len(kept) < sum(analysis.k) else ""
    return Drawing(
        "eigenimages",
        TITLES["eigenimages"],
        Sheet(tuple(tiles)),
        color_bar=ColorBar(color_map, -gallery.limit, gallery.limit, label),
        note=parts.sentences(first, "Percentages are shares of the variance", gallery.explanation),
    )


def reconstruction(analysis: Analysis, view: View) -> Drawing:
    samples = parts.to_rebuild(analysis, view)
    results = [reconstruct(analysis, sample, analysis.k) for sample in samples]
    sheet, bar = rebuilt_sheet(
        analysis,
        [(parts.short_name(analysis.file(sample)),) for sample in samples],
        [result.original for result in results],
        [result.rebuilt for result in results],
        [tuple(result.quality.split(", ")) for result in results],
    )
    selected = len(parts.selection(analysis, view))
    note = parts.sentences(
        f"The first {len(samples)} of {selected:,} selected" if selected > len(samples) else "",
        STAND_IN if analysis.stand_in else "",
    )
    return Drawing("reconstruction", TITLES["reconstruction"], sheet, color_bar=bar, note=note)


def rebuilt_sheet(
    analysis: Analysis,
    names: Sequence[tuple[str, ...]],
    originals: Sequence[Array],
    rebuilt: Sequence[Array],
    qualities: Sequence[tuple[str, ...]],
) -> tuple[Sheet, ColorBar]:
    """Originals above their reconstructions and the differences, all in pixel values."""
    differences, bar = difference_tiles(analysis, np.subtract(originals, rebuilt))
    tiles = [Tile(show(analysis, picture), name) for picture, name in zip(originals, names, strict=True)]
    tiles += [Tile(show(analysis, picture), text) for picture, text in zip(rebuilt, qualities, strict=True)]
    rows = (original_name(analysis), f"k = {rank_text(analysis.k)}", "Difference")
    return Sheet((*tiles, *differences), len(names), rows), bar


def difference_tiles(analysis: Analysis, differences: Array) -> tuple[list[Tile], ColorBar]:
    """Differences (n, *shape) in pixel values, on one scale."""
    # With every component only rounding is left, which must not be blown up into a picture.
    least = 0.01 * (analysis.contrast.high - analysis.contrast.low)
    limit, colored = max(float(np.nanquantile(np.abs(differences), 0.999)), least), differences.ndim == 4
    tiles = [Tile(signed(values, limit, "color" if colored else "puor")) for values in differences]
    label = "Difference, in each channel" if colored else "Difference"
    end = analysis.dataset.unit * limit
    return tiles, ColorBar("gray" if colored else "puor", -end, end, label)
