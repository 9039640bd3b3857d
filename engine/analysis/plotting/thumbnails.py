"""Samples and the model's pictures as tiles, for the window's lists and for sheets of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring, find_chosen_column
from engine.core.dataset import Array
from engine.core.names import without_index
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures.color_maps import Contrast, draw_bar_chart
from engine.figures.drawing import aspect_ratio, join_sentences
from engine.figures.overlays import draw_outline
from engine.pipeline.result import Analysis

MAX_RECONSTRUCTED_SAMPLES = 10


def render_values(analysis: Analysis, picture: Array) -> Array:
    """The model's values as (H, W, 3) uint8.

    A table's row becomes bars about the mean. A vector of an image is shown by the real image nearest to it.
    """
    if picture.ndim > 1:
        shown = analysis.model_contrast.to_rgb(picture)
        return draw_outline(shown, picture) if analysis.feature_kind.has_outlines else shown
    if analysis.has_images:
        gaps = analysis.scores - analysis.model.project(picture[None], analysis.k)
        return thumbnail(analysis, int(np.einsum("ij,ij->i", gaps, gaps).argmin()))
    return draw_bar_chart(
        picture - analysis.model.mean, 2.5 * float(np.sqrt(analysis.model.spectrum.total / 2))
    )


def nearest_image_note(analysis: Analysis) -> str:
    """For a figure of what the model makes."""
    return "A vector has no picture, so the real image nearest to it is shown" * analysis.is_embedding


def thumbnail(
    analysis: Analysis, sample: int, pictures: Samples | None = None, contrast: Contrast | None = None
) -> Array:
    """(H, W, 3) uint8, aligned and evened out if those are on. `images` are new ones, prepared alike."""
    pictures = analysis.images if pictures is None else pictures
    if pictures.gain is None and pictures.mask is None:
        picture = pictures.images([sample])[0]
    else:
        picture = pictures.to_image(pictures.values([sample])[0])
    return (
        (contrast or analysis.contrast).to_rgb(picture)
        if analysis.has_images
        else render_values(analysis, picture)
    )


def short_name(file: str) -> str:
    """`#12` for a member of a stack or table, whose file's name would take up the whole caption."""
    return file.removeprefix(without_index(file)) or file if len(file) > 14 else file


def describe_sample(analysis: Analysis, sample: int) -> str:
    """A sample's name, class and cluster, one a line."""
    name, clustering = analysis.classes.text_at(sample), analysis.clustering
    lines = [analysis.file(sample), *[f"Class: {name}"] * bool(name)]
    return "\n".join(lines + ([f"Cluster: {clustering.clusters.text_at(sample)}"] if clustering else []))


def sample_tile(analysis: Analysis, view: View, sample: int, *caption: str) -> d.Tile:
    """A sample's tile, with its name and its colour."""
    colors, sample = choose_coloring(analysis, view.color_by), int(sample)
    return d.Tile(
        partial(thumbnail, analysis, sample),
        (short_name(analysis.file(sample)), *filter(None, caption)),
        colors.colors[colors.groups.codes[sample]] if colors.title else "",
        help="\n".join(
            [
                describe_sample(analysis, sample),
                *(line for line in caption if line != analysis.classes.text_at(sample)),
            ]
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
    column = find_chosen_column(analysis, view.color_by)

    def tile(place: int) -> d.Tile:
        sample = int(samples[place])
        lines = caption(place) if caption else [(column or analysis.classes).text_at(sample)]
        return replace(sample_tile(analysis, view, sample, *lines), selected=sample in view.selection)

    # Bars are drawn about the mean, so that is among what the pictures are made from.
    pictures = analysis.images, analysis.contrast, None if analysis.has_images else analysis.model.mean
    inputs = (
        view.selection,
        analysis.classes,
        choose_coloring(analysis, view.color_by).groups
        if column or analysis.has_classes or analysis.clustering
        else None,
        source,
    )
    return d.Tiles(len(samples), tile, aspect_ratio(analysis.images.shape), pictures, inputs, samples)


def values_tile(analysis: Analysis, picture: Array, *caption: str) -> d.Tile:
    """A tile for values in the shape of the features, such as a reconstruction."""
    return d.Tile(render_values(analysis, picture), caption)


def arrange_in_rows(
    rows: Sequence[Sequence[d.Tile | None]], names: Sequence[str] = (), **more: Any
) -> d.ContactSheet:
    columns = max(map(len, rows), default=0)
    tiles = tuple(tile for row in rows for tile in (*row, *[None] * (columns - len(row))))
    return d.ContactSheet(tiles, columns, tuple(names), **more) if columns else d.ContactSheet(())


def sheet_drawing(analysis: Analysis, sheet: d.ContactSheet, *notes: str, **more: Any) -> d.Drawing:
    key = "Bars show how far each column is from its mean" if sheet.tiles and not analysis.has_images else ""
    return d.Drawing(
        sheet, note=join_sentences(*notes, key, analysis.contrast.channel_note), **{"brief": "", **more}
    )


def truncation_note(shown: int, count: int) -> str:
    return f"The first {shown:,} of {count:,}" if shown < count else ""


def take_evenly(samples: Array, most: int) -> Array:
    """At most this many, evenly spaced, in their order."""
    return samples if len(samples) <= most else samples[np.arange(most) * len(samples) // most]


def spread_order(count: int) -> tuple[int, ...]:
    """The places below `count`, in an order whose every start is spread over them all."""
    return tuple(np.argsort(np.arange(count) * 0.6180339887 % 1).tolist())


def first_tiles_sheet(view: View, tiles: d.Tiles, usual: int) -> d.ContactSheet:
    """The first tiles: as many as the view asks for, or the usual number."""
    return d.ContactSheet(tiles.first(view.tiles or usual), counted=bool(view.tiles))


def choose_samples_to_rebuild(analysis: Analysis, view: View, few: int = 6) -> list[int]:
    """Up to ten selected samples; else the current one and a few others, of other classes if possible."""
    if len(view.figure_samples):
        return [int(sample) for sample in view.figure_samples[: view.tiles or MAX_RECONSTRUCTED_SAMPLES]]
    few = view.tiles or few
    first, codes = view.selection.current, analysis.classes.codes
    others = np.unique(codes, return_index=True)[1]
    others = take_evenly(others[codes[others] != codes[first]], few - 1)
    rest = (take_evenly(np.arange(len(analysis)), few) + first + len(analysis) // (2 * few)) % len(analysis)
    return list(dict.fromkeys([first, *others.tolist(), *rest.tolist()]))[:few]


def can_show_in_color(analysis: Analysis) -> bool:
    """Whether signed values can be shown as a change of colour."""
    return analysis.inputs.channels == 3 and not analysis.dataset.bands and analysis.contrast.channel is None
