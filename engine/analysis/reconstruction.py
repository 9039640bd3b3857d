"""The reconstruction of a sample from its scores, shown beside the original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, log10
from typing import Any

import numpy as np

from engine.analysis.anomaly_maps import draw_maps_with_nearest, nearest_tiles
from engine.analysis.options import View
from engine.analysis.plotting.column_plots import PALE_BAR_COLOR, column_axis, column_bars, small_multiples
from engine.analysis.plotting.thumbnails import (
    arrange_in_rows,
    can_show_in_color,
    choose_samples_to_rebuild,
    short_name,
    values_tile,
)
from engine.analysis.tool import tool_without_computation
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.core.setting_types import Rank, format_rank
from engine.features.kinds import describe_features
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.color_maps import signed_color_bar, signed_to_rgb
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from engine.pipeline.variants import name_components

DEFAULT_VIEW = View()
STRIP_K_VALUES = ("1", "3", "k", "all")


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """An original sample and its reconstruction at k.

    Both hold pixel values in the shape of a sample. The values are not clipped, and they are NaN outside the
    region.
    """

    k: Rank
    original: Array
    rebuilt: Array
    rmse: float  # The root mean squared error, in the source's units.
    # The peak value for the PSNR, in the source's units. For 8-bit pixels, it is the largest possible value.
    # For other data types, it is the range of the values in the set.
    peak: float

    @property
    def difference(self) -> Array:
        difference: Array = self.original - self.rebuilt
        return difference

    @property
    def psnr(self) -> float:
        """Return the PSNR in decibels. It is infinite if the only error is rounding."""
        return 20 * log10(self.peak / self.rmse) if self.rmse > 1e-9 * self.peak else inf

    @property
    def quality(self) -> str:
        if self.original.ndim == 1:
            return f"RMSE {self.rmse:.3g}" if self.psnr < inf else "RMSE 0"
        return (
            f"RMSE {error_text(self.rmse)}, PSNR {self.psnr:.1f} dB" if self.psnr < inf else "RMSE 0, PSNR ∞"
        )

    def captions(self, view: View) -> list[str]:
        return self.quality.split(", ") if view.errors else []


def error_text(rmse: float) -> str:
    """Format an RMSE.

    Values on the pixel scale from 0 to 1 get four decimals. Large counts are written as whole numbers, and
    other values get four significant digits.
    """
    if 1e-4 <= rmse < 1:
        return f"{rmse:.4f}"
    return f"{rmse:,.0f}" if 1e3 <= rmse < 1e9 else f"{rmse:.4g}"


def reconstruct(analysis: Analysis, sample: int, k: Rank) -> Reconstruction:
    """Reconstruct a sample at any k up to `analysis.highest_k`.

    If k exceeds the number of computed components, this may need a pass over all the pixels.
    """
    samples, model = analysis.inputs, analysis.model
    if not min(k):
        return compare_with_original(analysis, samples, sample, model.mean, k)
    result = compare_with_original(
        analysis,
        samples,
        sample,
        model.rebuild_sample(samples, sample, k, analysis.settings.skipped_components(k)),
        k,
    )
    if analysis.has_exact_features or not analysis.has_images:
        return result
    # Only a saved thumbnail of the original is available. An error measured on the thumbnail would be wrong,
    # so the error is computed from the saved scores.
    residual = model.residuals_without(k, analysis.settings.skipped_components(k))[sample]
    return replace(result, rmse=analysis.unit * samples.pixel_errors(residual, [sample]).item())


def compare_with_original(
    analysis: Analysis, samples: Samples, sample: int, values: Array, k: Rank
) -> Reconstruction:
    """Pair one sample with its reconstruction at k, and measure the error.

    The argument `samples` holds either the analysis's inputs or new samples. The argument `values` is the
    reconstruction, shape (D,). It is on the scale of the prepared samples, which the model was fitted to.
    """
    prepared = samples.values([sample])[0]
    original = samples.to_image(prepared, sample)
    rebuilt = samples.to_image(values, sample)
    rmse = samples.pixel_errors(np.square(prepared - values).sum(), [sample]).item()
    unit = analysis.unit
    span = analysis.model_contrast.high - analysis.model_contrast.low
    peak = 1 if analysis.inputs.pixels.itemsize == 1 else span
    return Reconstruction(k, original, rebuilt, unit * rmse, unit * peak)


def strip_ranks(analysis: Analysis, k: Rank, asked: Sequence[str] = STRIP_K_VALUES) -> list[tuple[Rank, str]]:
    """Return the values of k for a row of reconstructions, each with its caption.

    The argument `asked` lists the wanted values. Each is a number, "k" or "all". The result is in ascending
    order and has no repeats.
    """
    highest, model = analysis.highest_k, analysis.model
    named = {"k": k, "all": highest}
    ranks = sorted({named.get(word) or tuple(min(int(word), side) for side in highest) for word in asked})
    is_complete = highest == model.n_eigenvalues and model.spectrum.is_complete
    return [
        (rank, f"all {format_rank(rank)}" if is_complete and rank == highest else f"k = {format_rank(rank)}")
        for rank in (ranks if model.method.is_nested else [k])
    ]


def draw_strip(analysis: Analysis, sample: int, progress: Progress) -> d.Drawing:
    """Draw the sample's reconstruction at several values of k.

    For an embedding, draw the nearest images instead.
    """
    if analysis.is_embedding:
        near = nearest_tiles(analysis, sample, 5)
        return d.Drawing(arrange_in_rows([near], ("Nearest, with their distances",)))
    tiles = []
    for rank, caption in strip_ranks(analysis, analysis.k):
        progress("", 0, 0)
        tiles.append(values_tile(analysis, reconstruct(analysis, sample, rank).rebuilt, caption))
    return d.Drawing(d.ContactSheet(tuple(tiles), 4))


def difference_tiles(
    analysis: Analysis, values: Array, fixed: bool = False
) -> tuple[list[d.Tile], d.ColorBar]:
    """Return tiles and a colour bar for images of differences.

    The differences are in pixel values, shape (n, *shape). All tiles share one colour scale. If `fixed` is
    true, the scale does not adapt to the values. The user can then see that the differences fade as k grows.
    """
    span = analysis.model_contrast.high - analysis.model_contrast.low
    color_map = "color" if values.ndim == 4 and can_show_in_color(analysis) else "puor"
    # If all components are used, the differences are only rounding errors. The colour limit has a minimum, so
    # that the colour scale does not magnify those errors.
    limit = span / 2 if fixed else max(float(np.nanquantile(np.abs(values), 0.999)), 0.01 * span)
    shown = [analysis.contrast.select_channels(difference) for difference in values]
    # Each pixel shows the channel with the largest difference.
    if color_map != "color" and shown[0].ndim == 3:
        shown = [
            np.take_along_axis(difference, np.abs(difference).argmax(axis=2)[..., None], 2)[..., 0]
            for difference in shown
        ]
    tiles = [d.Tile(signed_to_rgb(difference, limit, color_map)) for difference in shown]
    label = (
        "Largest difference"
        if color_map != "color" and analysis.contrast.select_channels(values[0]).ndim == 3
        else "Difference"
    )
    return tiles, signed_color_bar(color_map, analysis.unit * limit, label)


def draw_reconstructions(
    analysis: Analysis,
    results: Sequence[Reconstruction],
    names: Sequence[str],
    view: View = DEFAULT_VIEW,
    **drawing_fields: Any,
) -> d.Drawing:
    """Draw the originals above their reconstructions and the differences.

    For vectors, draw each original as bars and its reconstruction as dots.
    """
    k_label = f"k = {format_rank(results[0].k)}"
    if analysis.skipped:
        k_label += f" − {len(analysis.skipped)}"
    if not analysis.components_are_images:
        legend = d.Legend(
            "", (d.LegendEntry("Original", PALE_BAR_COLOR), d.LegendEntry(k_label, palette.MARKER, "dot"))
        )
        return d.Drawing(_plot_rebuilt_rows(analysis, results, names), legend, **drawing_fields)
    maps, bar = difference_tiles(
        analysis, np.stack([result.difference for result in results]), fixed=not names[0]
    )
    rows = [
        [values_tile(analysis, result.original, name) for result, name in zip(results, names, strict=True)],
        [values_tile(analysis, result.rebuilt, *result.captions(view)) for result in results],
        maps,
    ]
    if not analysis.features_are_pixels:
        original_title = describe_features(analysis.settings.features).name.capitalize()
    elif analysis.specimens:
        original_title = "Object"
    else:
        original_title = "Original" if analysis.images.shifts is None else "Aligned"
    titles = (original_title, k_label, "Difference")
    return d.Drawing(arrange_in_rows(rows, titles, wraps=True), color_bar=bar, **drawing_fields)


def draw_one_reconstruction(
    analysis: Analysis, result: Reconstruction, is_thumbnail: bool = False
) -> d.Drawing:
    """Draw one original, its reconstruction and their difference side by side."""
    drawing = draw_reconstructions(analysis, [result], [""], note=result.quality)
    if not isinstance(body := drawing.body, d.ContactSheet):
        return drawing
    titles = ("Thumbnail", *body.row_names[1:]) if is_thumbnail else body.row_names
    tiles = (tile and replace(tile, caption=(title,)) for tile, title in zip(body.tiles, titles, strict=True))
    return replace(drawing, body=d.ContactSheet(tuple(tiles), 3))


def _plot_rebuilt_rows(
    analysis: Analysis, results: Sequence[Reconstruction], titles: Sequence[str]
) -> d.Panels:
    """Draw a small plot for each reconstructed vector. All plots share one scale."""
    both = np.array([(result.original, result.rebuilt) for result in results])
    low = min(0, float(both.min()))
    high = max(0, float(both.max()))
    y = d.Axis("Value", (low - 0.06 * (high - low) * (low < 0), high + 0.06 * (high - low) or 1))
    x = column_axis(analysis)
    positions = np.arange(1, both.shape[2] + 1)
    plots = []
    for (original, rebuilt), title in zip(both, titles, strict=True):
        many = len(positions) > 30
        color = palette.MARKER
        dots = d.Line(positions, rebuilt, color) if many else d.Marks(positions, rebuilt, "dot", color)
        plots.append(d.Plot((column_bars(original, PALE_BAR_COLOR), dots), x, y, title))
    return small_multiples(plots)


TOOL = tool_without_computation(name="reconstructions")


@TOOL.figure("reconstruction", "Reconstruction")
def reconstruction_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    samples = choose_samples_to_rebuild(analysis, view, 4 if view.ks else 6)
    n_selected = len(view.figure_samples)
    selection_note = (
        f"The first {len(samples)} of {n_selected:,} selected" if n_selected > len(samples) else ""
    )
    if analysis.is_embedding:
        return draw_maps_with_nearest(analysis, view, samples, selection_note)
    uses_saved_thumbnails = analysis.has_images and not analysis.has_exact_features
    highest_k = strip_ranks(analysis, analysis.k, view.ks)[-1][0] if view.ks else analysis.k
    skipping_note = ""
    if skipped := analysis.settings.skipped_components(highest_k):
        skipping_note = f"Rebuilt without {name_components(analysis.settings.method, skipped)}"
    note = join_sentences(
        selection_note,
        "Originals that are missing or changed are shown by their saved thumbnails"
        if uses_saved_thumbnails
        else "",
        skipping_note,
        analysis.contrast.channel_note,
        "Values are in standard deviations from each column's mean" if analysis.settings.scale else "",
    )
    if view.ks:
        return _draw_at_each_k(analysis, view, samples, note)
    results = [reconstruct(analysis, sample, analysis.k) for sample in samples]
    names = [
        short_name(analysis.file(sample))
        + (f", {result.quality}" if view.errors and not analysis.components_are_images else "")
        for sample, result in zip(samples, results, strict=True)
    ]
    return draw_reconstructions(analysis, results, names, view, note=note)


def _draw_at_each_k(analysis: Analysis, view: View, samples: list[int], note: str) -> d.Drawing:
    """Draw the reconstructions with a row for each sample and a column for each k."""
    ranks = strip_ranks(analysis, analysis.k, view.ks)
    note = join_sentences(
        note,
        f"{analysis.method.title} has other components at another k" if not analysis.method.is_nested else "",
    )
    names = [short_name(analysis.file(sample)) for sample in samples]
    results = [[reconstruct(analysis, sample, rank) for rank, _ in ranks] for sample in samples]
    if not analysis.components_are_images:
        titles = [f"{name}, {caption}" for name in names for _, caption in ranks]
        plots = _plot_rebuilt_rows(analysis, [result for row in results for result in row], titles)
        legend = d.Legend(
            "", (d.LegendEntry("Original", PALE_BAR_COLOR), d.LegendEntry("Rebuilt", palette.MARKER, "dot"))
        )
        return d.Drawing(replace(plots, columns=len(ranks)), legend, note=note)
    rows = [
        [
            values_tile(analysis, row[0].original, name),
            *(
                values_tile(analysis, result.rebuilt, caption, *result.captions(view)[:1])
                for result, (_, caption) in zip(row, ranks, strict=True)
            ),
        ]
        for name, row in zip(names, results, strict=True)
    ]
    return d.Drawing(
        arrange_in_rows(rows, counted=True),
        note=join_sentences("Each original is beside its reconstructions", note),
    )
