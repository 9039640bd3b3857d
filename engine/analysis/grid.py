"""All the samples, in the order that the user asks for."""

from dataclasses import replace

import numpy as np

from engine.analysis.coloring import coloring
from engine.analysis.column_plots import column_axis
from engine.analysis.tiling import sample_tiles, spread
from engine.analysis.tool import plain_tool
from engine.analysis.view import View
from engine.core.dataset import Array, Dataset, Grouping, full_scale
from engine.core.memo import remembered
from engine.core.values import rank_text
from engine.figures import drawing as d
from engine.figures.color_maps import Contrast
from engine.figures.drawing import aspect_of, sentences
from engine.figures.printing import MOST_NAMED
from engine.pipeline.result import Analysis

MOST_IMAGES, MOST_ROWS = 500, 300
TOOL = plain_tool()


@remembered
def _ordered(classes: Grouping, name: str, key: Array | None) -> Array:
    shown = np.arange(len(classes.codes))
    if name in classes.names:
        shown = np.flatnonzero(classes.codes == classes.names.index(name))
    if key is None:
        return shown
    order: Array = shown[np.argsort(key[shown], kind="stable" if key.dtype.kind == "u" else None)]
    return order


def grid_tiles(analysis: Analysis, view: View) -> d.Tiles:
    """Below each name is the class, or else the number that they are sorted by."""
    values = {"error": analysis.errors, "score": analysis.coordinates.column(view.component)}.get(
        view.grid_sort
    )
    if values is None:
        # As unsigned numbers, the codes send the unlabelled to the end.
        key = analysis.classes.codes.astype(np.uint32) if view.grid_sort == "class" else None
        return sample_tiles(analysis, view, _ordered(analysis.classes, view.grid_class, key))
    order = _ordered(analysis.classes, view.grid_class, -values if view.grid_sort == "error" else values)
    return sample_tiles(analysis, view, order, lambda place: [f"{values[order[place]]:.3g}"], values)


def preview_tiles(preview: Dataset) -> d.Tiles:
    """What has been read of a source that is being opened. They cannot be selected yet."""
    contrast, scale = Contrast.fitted(preview.pixels[:8]), full_scale(preview.pixels.dtype)

    def tile(index: int) -> d.Tile:
        return d.Tile(lambda: contrast.show(preview.pixels[index] / scale), (preview.files[index],))

    return d.Tiles(
        len(preview.files), tile, aspect_of(preview.shape), (preview.name, preview.shape, contrast)
    )


@TOOL.figure("images", "Images")
def images(analysis: Analysis, view: View, _: None) -> d.Drawing:
    tiles, colors = grid_tiles(analysis, view), coloring(analysis)
    assert tiles.samples is not None
    places = spread(np.arange(tiles.size), MOST_IMAGES if analysis.has_pictures else MOST_ROWS)
    shown = tiles.samples[places]
    legend, note = colors.legend(among=shown), _note(analysis, view, len(shown), tiles.size)
    if analysis.has_pictures:
        some = tuple(
            replace(tile, caption=tile.caption[: len(shown) <= MOST_NAMED]) for tile in tiles.at(places)
        )
        framed = "Selected images are framed" if any(tile.selected for tile in some) else ""
        return d.Drawing(d.Sheet(some), legend, note=sentences(note, framed))
    columns, codes = spread(np.arange(analysis.samples.size), 1000), colors.groups.codes[shown]
    lines = np.stack(np.broadcast_arrays(columns + 1, analysis.samples.values(shown)[:, columns]), axis=2)
    layer: d.Layer = d.Branches(lines, codes, colors.colors)
    if len(columns) == 1:
        layer = d.Points(lines[:, 0, 0], lines[:, 0, 1], codes, colors.colors)
    plot = d.Plot((layer,), column_axis(analysis), d.Axis("Value"))
    return d.Drawing.of(plot, legend, note=sentences(note, "Each line is one row"), title="Rows")


def _note(analysis: Analysis, view: View, shown: int, count: int) -> str:
    order = {
        "class": "class",
        "score": f"{analysis.coordinates.name(view.component)} score, lowest first",
        "error": f"reconstruction error at k = {rank_text(analysis.k)}, largest first",
    }.get(view.grid_sort, "name")
    of_class = f" of class {view.grid_class}" if view.grid_class in analysis.classes.names else ""
    which = f"{analysis.counted(count)}{of_class}, by {order}"
    return which if shown == count else f"{shown:,} evenly spaced of {which}"
