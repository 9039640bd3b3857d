"""Samples and the model's pictures as tiles, for the window's lists and for sheets of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import coloring, column_of
from engine.core.dataset import Array
from engine.core.names import without_index
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures.color_maps import Contrast, bars
from engine.figures.drawing import aspect_of, sentences
from engine.figures.overlays import with_outline
from engine.pipeline.result import Analysis

MOST_REBUILT = 10


def show(analysis: Analysis, picture: Array) -> Array:
    """The model's values as (H, W, 3) uint8.

    A table's row becomes bars about the mean. A vector of an image is shown by the real image nearest to it.
    """
    if picture.ndim > 1:
        shown = analysis.model_contrast.show(picture)
        return with_outline(shown, picture) if analysis.kind.has_outlines else shown
    if analysis.has_pictures:
        gaps = analysis.features - analysis.model.project(picture[None], analysis.k)
        return thumbnail(analysis, int(np.einsum("ij,ij->i", gaps, gaps).argmin()))
    return bars(picture - analysis.model.mean, 2.5 * float(np.sqrt(analysis.model.spectrum.total / 2)))


def stand_in_note(analysis: Analysis) -> str:
    """For a figure of what the model makes."""
    return "A vector has no picture, so the real image nearest to it is shown" * analysis.pictures_only


def thumbnail(
    analysis: Analysis, sample: int, pictures: Samples | None = None, contrast: Contrast | None = None
) -> Array:
    """(H, W, 3) uint8, aligned and evened out if those are on. `pictures` are new ones, prepared alike."""
    pictures = analysis.pictures if pictures is None else pictures
    if pictures.gain is None and pictures.mask is None:
        picture = pictures.pictures([sample])[0]
    else:
        picture = pictures.to_picture(pictures.values([sample])[0])
    return (contrast or analysis.contrast).show(picture) if analysis.has_pictures else show(analysis, picture)


def short_name(file: str) -> str:
    """`#12` for a member of a stack or table, whose file's name would take up the whole caption."""
    return file.removeprefix(without_index(file)) or file if len(file) > 14 else file


def about(analysis: Analysis, sample: int) -> str:
    """A sample's name, class and cluster, one a line."""
    name, clustering = analysis.classes.name_of(sample), analysis.clustering
    lines = [analysis.file(sample), *[f"Class: {name}"] * bool(name)]
    return "\n".join(lines + ([f"Cluster: {clustering.clusters.name_of(sample)}"] if clustering else []))


def sample_tile(analysis: Analysis, view: View, sample: int, *caption: str) -> d.Tile:
    """A sample's tile, with its name and its colour."""
    colors, sample = coloring(analysis, view.color_by), int(sample)
    return d.Tile(
        partial(thumbnail, analysis, sample),
        (short_name(analysis.file(sample)), *filter(None, caption)),
        colors.colors[colors.groups.codes[sample]] if colors.title else "",
        help="\n".join(
            [about(analysis, sample), *(line for line in caption if line != analysis.classes.name_of(sample))]
        ),
    )


def sample_tiles(
    analysis: Analysis,
    view: View,
    samples: Array,
    caption: Callable[[int], Sequence[str]] | None = None,
    source: object = None,
) -> d.Tiles:
    """Below each name is its colour's value, or the `caption` for its place, which reads only `source`."""
    column = column_of(analysis, view.color_by)

    def tile(place: int) -> d.Tile:
        sample = int(samples[place])
        lines = caption(place) if caption else [(column or analysis.classes).name_of(sample)]
        return replace(sample_tile(analysis, view, sample, *lines), selected=sample in view.selection)

    # Bars are drawn about the mean, so that is among what the pictures are made from.
    pictures = analysis.pictures, analysis.contrast, None if analysis.has_pictures else analysis.model.mean
    inputs = (
        view.selection,
        analysis.classes,
        coloring(analysis, view.color_by).groups
        if column or analysis.has_classes or analysis.clustering
        else None,
        source,
    )
    return d.Tiles(len(samples), tile, aspect_of(analysis.pictures.shape), pictures, inputs, samples)


def picture_tile(analysis: Analysis, picture: Array, *caption: str) -> d.Tile:
    """A tile for values in the shape of the features, such as a reconstruction."""
    return d.Tile(show(analysis, picture), caption)


def in_rows(rows: Sequence[Sequence[d.Tile | None]], names: Sequence[str] = (), **more: Any) -> d.Sheet:
    columns = max(map(len, rows), default=0)
    tiles = tuple(tile for row in rows for tile in (*row, *[None] * (columns - len(row))))
    return d.Sheet(tiles, columns, tuple(names), **more) if columns else d.Sheet(())


def sheet_drawing(analysis: Analysis, sheet: d.Sheet, *notes: str, **more: Any) -> d.Drawing:
    key = (
        "Bars show how far each column is from its mean" if sheet.tiles and not analysis.has_pictures else ""
    )
    return d.Drawing(sheet, note=sentences(*notes, key, analysis.contrast.key), **{"brief": "", **more})


def first_of(shown: int, count: int) -> str:
    return f"The first {shown:,} of {count:,}" if shown < count else ""


def spread(samples: Array, most: int) -> Array:
    """At most this many, evenly spaced, in their order."""
    return samples if len(samples) <= most else samples[np.arange(most) * len(samples) // most]


def evenly(count: int) -> tuple[int, ...]:
    """The places below `count`, in an order whose every start is spread over them all."""
    return tuple(np.argsort(np.arange(count) * 0.6180339887 % 1).tolist())


def counted_sheet(view: View, tiles: d.Tiles, usual: int) -> d.Sheet:
    """The first tiles: as many as the view asks for, or the usual number."""
    return d.Sheet(tiles.first(view.tiles or usual), counted=bool(view.tiles))


def to_rebuild(analysis: Analysis, view: View, few: int = 6) -> list[int]:
    """Up to ten selected samples; else the current one and a few others, of other classes if possible."""
    if len(view.chosen):
        return [int(sample) for sample in view.chosen[: view.tiles or MOST_REBUILT]]
    few = view.tiles or few
    first, codes = view.selection.current, analysis.classes.codes
    others = np.unique(codes, return_index=True)[1]
    others = spread(others[codes[others] != codes[first]], few - 1)
    rest = (spread(np.arange(len(analysis)), few) + first + len(analysis) // (2 * few)) % len(analysis)
    return list(dict.fromkeys([first, *others.tolist(), *rest.tolist()]))[:few]


def in_color(analysis: Analysis) -> bool:
    """Whether signed values can be shown as a change of colour."""
    return analysis.samples.channels == 3 and not analysis.dataset.bands and analysis.contrast.channel is None
