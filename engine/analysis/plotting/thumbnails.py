"""Tiles that show samples and model outputs, for the window's lists and for contact sheets."""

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


def render_values(analysis: Analysis, values: Array) -> Array:
    """Render one sample's feature values as an RGB image. The result has shape (H, W, 3) and type uint8.

    A table's row becomes bars that show its deviation from the mean. An embedding is shown as the real image
    that is nearest to it.
    """
    if values.ndim > 1:
        shown = analysis.model_contrast.to_rgb(values)
        return draw_outline(shown, values) if analysis.feature_kind.has_outlines else shown
    if analysis.has_images:
        differences = analysis.scores - analysis.model.project(values[None], analysis.k)
        return thumbnail(analysis, int(np.einsum("ij,ij->i", differences, differences).argmin()))
    return draw_bar_chart(
        values - analysis.model.mean, 2.5 * float(np.sqrt(analysis.model.spectrum.total / 2))
    )


def nearest_image_note(analysis: Analysis) -> str:
    """For embeddings, return a note that each vector is shown as the nearest real image."""
    return (
        "A vector has no picture, so the real image nearest to it is shown" if analysis.is_embedding else ""
    )


def thumbnail(
    analysis: Analysis, sample: int, images: Samples | None = None, contrast: Contrast | None = None
) -> Array:
    """Render a sample as an RGB image (H, W, 3) uint8, aligned and normalised as the settings say.

    To render a sample from outside the analysis, pass `images` that were prepared in the same way.
    """
    images = analysis.images if images is None else images
    if images.gain is None and images.mask is None:
        image = images.images([sample])[0]
    else:
        image = images.to_image(images.values([sample])[0])
    return (
        (contrast or analysis.contrast).to_rgb(image)
        if analysis.has_images
        else render_values(analysis, image)
    )


def short_name(file: str) -> str:
    """Shorten a long sample name to its index, such as `#12`, if the sample is in a stack or a table.

    The file's name would otherwise fill the whole caption.
    """
    if len(file) <= 14:
        return file
    return file.removeprefix(without_index(file)) or file


def describe_sample(analysis: Analysis, sample: int) -> str:
    """Return a sample's name, class and cluster on separate lines."""
    name = analysis.classes.text_at(sample)
    clustering = analysis.clustering
    lines = [analysis.file(sample)]
    if name:
        lines.append(f"Class: {name}")
    if clustering:
        lines.append(f"Cluster: {clustering.clusters.text_at(sample)}")
    return "\n".join(lines)


def sample_tile(analysis: Analysis, view: View, sample: int, *caption: str) -> d.Tile:
    """Return a sample's tile, with its name and its colour."""
    colors = choose_coloring(analysis, view.color_by)
    sample = int(sample)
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
    """Return tiles for the samples. Each tile is made only when it is needed.

    Below the sample's name, a tile shows `caption(position)`. Without `caption`, the tile shows the sample's
    class, or its value in the column used for colouring. If `caption` reads other data, pass that data in the
    argument `source`. The tiles are then redrawn when the data changes.
    """
    column = find_chosen_column(analysis, view.color_by)

    def tile(position: int) -> d.Tile:
        sample = int(samples[position])
        lines = caption(position) if caption else [(column or analysis.classes).text_at(sample)]
        return replace(sample_tile(analysis, view, sample, *lines), selected=sample in view.selection)

    # A table's bars show deviations from the mean, so their cache key includes the mean.
    image_key = analysis.images, analysis.contrast, None if analysis.has_images else analysis.model.mean
    details_key = (
        view.selection,
        analysis.classes,
        choose_coloring(analysis, view.color_by).groups
        if column or analysis.has_classes or analysis.clustering
        else None,
        source,
    )
    return d.Tiles(len(samples), tile, aspect_ratio(analysis.images.shape), image_key, details_key, samples)


def values_tile(analysis: Analysis, values: Array, *caption: str) -> d.Tile:
    """Return a tile for an array that is shaped like one sample's features, such as a reconstruction."""
    return d.Tile(render_values(analysis, values), caption)


def arrange_in_rows(
    rows: Sequence[Sequence[d.Tile | None]], names: Sequence[str] = (), **sheet_fields: Any
) -> d.ContactSheet:
    """Return a contact sheet with the given rows. Short rows are padded with empty cells."""
    columns = max(map(len, rows), default=0)
    tiles = tuple(tile for row in rows for tile in (*row, *[None] * (columns - len(row))))
    return d.ContactSheet(tiles, columns, tuple(names), **sheet_fields) if columns else d.ContactSheet(())


def sheet_drawing(analysis: Analysis, sheet: d.ContactSheet, *notes: str, **drawing_fields: Any) -> d.Drawing:
    """Return a drawing of a contact sheet with the given notes.

    Add a note that explains the bars or the channels in the tiles.
    """
    bars_note = (
        "Bars show how far each column is from its mean" if sheet.tiles and not analysis.has_images else ""
    )
    return d.Drawing(
        sheet,
        note=join_sentences(*notes, bars_note, analysis.contrast.channel_note),
        **{"brief": "", **drawing_fields},
    )


def truncation_note(shown: int, count: int) -> str:
    return f"The first {shown:,} of {count:,}" if shown < count else ""


def take_evenly(samples: Array, max_count: int) -> Array:
    """Return at most `max_count` of the samples, evenly spaced and in their original order."""
    return samples if len(samples) <= max_count else samples[np.arange(max_count) * len(samples) // max_count]


def spread_order(count: int) -> tuple[int, ...]:
    """Return the indices 0 to `count` - 1, reordered so that the first few cover the whole range evenly."""
    return tuple(np.argsort(np.arange(count) * 0.6180339887 % 1).tolist())


def first_tiles_sheet(view: View, tiles: d.Tiles, default_count: int) -> d.ContactSheet:
    """Return a contact sheet of the first tiles. Show `default_count` tiles unless the view sets a number."""
    return d.ContactSheet(tiles.first(view.tiles or default_count), counted=bool(view.tiles))


def choose_samples_to_rebuild(analysis: Analysis, view: View, count: int = 6) -> list[int]:
    """Return the first selected samples.

    If nothing is selected, return the current sample and a few others. The others come from different classes
    if possible.
    """
    if len(view.figure_samples):
        return [int(sample) for sample in view.figure_samples[: view.tiles or MAX_RECONSTRUCTED_SAMPLES]]
    count = view.tiles or count
    first, codes = view.selection.current, analysis.classes.codes
    others = np.unique(codes, return_index=True)[1]
    others = take_evenly(others[codes[others] != codes[first]], count - 1)
    rest = (take_evenly(np.arange(len(analysis)), count) + first + len(analysis) // (2 * count)) % len(
        analysis
    )
    return list(dict.fromkeys([first, *others.tolist(), *rest.tolist()]))[:count]


def can_show_in_color(analysis: Analysis) -> bool:
    """Return whether the features are RGB. If they are, signed values can be shown as a change of colour."""
    return analysis.inputs.channels == 3 and not analysis.dataset.bands and analysis.contrast.channel is None
