"""One sample beside what the model makes of it."""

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
    """Pictures are pixel values in the samples' shape, unclipped, and NaN outside the region."""

    k: Rank
    original: Array
    rebuilt: Array
    rmse: float  # in the source's units
    peak: float  # likewise: 1 for 8-bit pixels, else the set's range, whatever type holds it

    @property
    def difference(self) -> Array:
        difference: Array = self.original - self.rebuilt
        return difference

    @property
    def psnr(self) -> float:
        """In decibels; infinite when only rounding is left."""
        return 20 * log10(self.peak / self.rmse) if self.rmse > 1e-9 * self.peak else inf

    @property
    def quality(self) -> str:
        if self.original.ndim == 1:
            return f"RMSE {self.rmse:.3g}" if self.psnr < inf else "RMSE 0"
        return (
            f"RMSE {error_text(self.rmse)}, PSNR {self.psnr:.1f} dB" if self.psnr < inf else "RMSE 0, PSNR ∞"
        )

    def captions(self, view: View) -> list[str]:
        return self.quality.split(", ") * view.errors


def error_text(rmse: float) -> str:
    """Four decimals suit pixel values from 0 to 1; counts and very small values get four digits."""
    return f"{rmse:.4f}" if 1e-4 <= rmse < 1 else f"{rmse:,.0f}" if 1e3 <= rmse < 1e9 else f"{rmse:.4g}"


def reconstruct(analysis: Analysis, sample: int, k: Rank) -> Reconstruction:
    """At any k up to `analysis.highest_k`. Beyond what is made, it may take a pass over all the pixels."""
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
    # The original is a thumbnail, but the saved scores know the true error.
    left = model.residuals_without(k, analysis.settings.skipped_components(k))[sample]
    return replace(result, rmse=analysis.unit * samples.pixel_errors(left, [sample]).item())


def compare_with_original(
    analysis: Analysis, samples: Samples, sample: int, values: Array, k: Rank
) -> Reconstruction:
    """One of `inputs`, the analysis's own or new ones, beside prepared values (D,) rebuilt at k."""
    prepared = samples.values([sample])[0]
    original, rebuilt = samples.to_image(prepared, sample), samples.to_image(values, sample)
    rmse = samples.pixel_errors(np.square(prepared - values).sum(), [sample]).item()
    unit, span = analysis.unit, analysis.model_contrast.high - analysis.model_contrast.low
    peak = 1 if analysis.inputs.pixels.itemsize == 1 else span
    return Reconstruction(k, original, rebuilt, unit * rmse, unit * peak)


def strip_ranks(analysis: Analysis, k: Rank, asked: Sequence[str] = STRIP_K_VALUES) -> list[tuple[Rank, str]]:
    """Ascending and without repeats, each with its caption. Those `asked` are numbers, "k" and "all"."""
    most, model = analysis.highest_k, analysis.model
    named = {"k": k, "all": most}
    ranks = sorted({named.get(word) or tuple(min(int(word), side) for side in most) for word in asked})
    whole = most == model.n_eigenvalues and model.spectrum.is_complete
    return [
        (rank, f"all {format_rank(rank)}" if whole and rank == most else f"k = {format_rank(rank)}")
        for rank in (ranks if model.method.is_nested else [k])
    ]


def draw_strip(analysis: Analysis, sample: int, progress: Progress) -> d.Drawing:
    """The sample at other k or, where it cannot be rebuilt, the images that are nearest to it."""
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
    """(n, *shape) in pixel values, on one scale. A `fixed` one shows them fade as k grows."""
    span, color_map = (
        analysis.model_contrast.high - analysis.model_contrast.low,
        "color" if values.ndim == 4 and can_show_in_color(analysis) else "puor",
    )
    # With every component only rounding is left, which must not be blown up into a picture.
    limit = span / 2 if fixed else max(float(np.nanquantile(np.abs(values), 0.999)), 0.01 * span)
    shown = [analysis.contrast.select_channels(one) for one in values]
    if (
        color_map != "color" and shown[0].ndim == 3
    ):  # of its channels, each pixel shows the one that differs most
        shown = [np.take_along_axis(one, np.abs(one).argmax(axis=2)[..., None], 2)[..., 0] for one in shown]
    tiles = [d.Tile(signed_to_rgb(one, limit, color_map)) for one in shown]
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
    **more: Any,
) -> d.Drawing:
    """Originals above their reconstructions and the differences; for vectors, bars with dots."""
    k = f"k = {format_rank(results[0].k)}" + f" − {len(analysis.skipped)}" * bool(analysis.skipped)
    if not analysis.components_are_images:
        legend = d.Legend(
            "", (d.LegendEntry("Original", PALE_BAR_COLOR), d.LegendEntry(k, palette.MARKER, "dot"))
        )
        return d.Drawing(_plot_rebuilt_rows(analysis, results, names), legend, **more)
    maps, bar = difference_tiles(analysis, np.stack([one.difference for one in results]), fixed=not names[0])
    rows = [
        [values_tile(analysis, one.original, name) for one, name in zip(results, names, strict=True)],
        [values_tile(analysis, one.rebuilt, *one.captions(view)) for one in results],
        maps,
    ]
    first = "Object" if analysis.specimens else "Original" if analysis.images.shifts is None else "Aligned"
    if not analysis.features_are_pixels:
        first = describe_features(analysis.settings.features).name.capitalize()
    titles = (first, k, "Difference")
    return d.Drawing(arrange_in_rows(rows, titles, wraps=True), color_bar=bar, **more)


def draw_one_reconstruction(
    analysis: Analysis, result: Reconstruction, is_thumbnail: bool = False
) -> d.Drawing:
    """One sample, with its pictures side by side."""
    drawing = draw_reconstructions(analysis, [result], [""], note=result.quality)
    if not isinstance(body := drawing.body, d.ContactSheet):
        return drawing
    titles = ("Thumbnail", *body.row_names[1:]) if is_thumbnail else body.row_names
    tiles = (tile and replace(tile, caption=(title,)) for tile, title in zip(body.tiles, titles, strict=True))
    return replace(drawing, body=d.ContactSheet(tuple(tiles), 3))


def _plot_rebuilt_rows(
    analysis: Analysis, results: Sequence[Reconstruction], titles: Sequence[str]
) -> d.Panels:
    """A small plot for each, all on one scale."""
    both = np.array([(one.original, one.rebuilt) for one in results])
    low, high = min(0, float(both.min())), max(0, float(both.max()))
    y = d.Axis("Value", (low - 0.06 * (high - low) * (low < 0), high + 0.06 * (high - low) or 1))
    x, places, plots = column_axis(analysis), np.arange(1, both.shape[2] + 1), []
    for (original, rebuilt), title in zip(both, titles, strict=True):
        many, ink = len(places) > 30, palette.MARKER
        dots = d.Line(places, rebuilt, ink) if many else d.Marks(places, rebuilt, "dot", ink)
        plots.append(d.Plot((column_bars(original, PALE_BAR_COLOR), dots), x, y, title))
    return small_multiples(plots)


TOOL = tool_without_computation(name="reconstructions")


@TOOL.figure("reconstruction", "Reconstruction")
def reconstruction_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    samples, selected = (
        choose_samples_to_rebuild(analysis, view, 4 if view.ks else 6),
        len(view.figure_samples),
    )
    first = f"The first {len(samples)} of {selected:,} selected" * (selected > len(samples))
    if analysis.is_embedding:
        return draw_maps_with_nearest(analysis, view, samples, first)
    stand_ins = analysis.has_images and not analysis.has_exact_features
    highest_k = strip_ranks(analysis, analysis.k, view.ks)[-1][0] if view.ks else analysis.k
    without = ""
    if skipped := analysis.settings.skipped_components(highest_k):
        without = f"Rebuilt without {name_components(analysis.settings.method, skipped)}"
    note = join_sentences(
        first,
        "Originals that are missing or changed are shown by their saved thumbnails" * stand_ins,
        without,
        analysis.contrast.channel_note,
        "Values are in standard deviations from each column's mean" * analysis.settings.scale,
    )
    if view.ks:
        return _draw_at_each_k(analysis, view, samples, note)
    results = [reconstruct(analysis, sample, analysis.k) for sample in samples]
    names = [
        short_name(analysis.file(sample))
        + f", {result.quality}" * (view.errors and not analysis.components_are_images)
        for sample, result in zip(samples, results, strict=True)
    ]
    return draw_reconstructions(analysis, results, names, view, note=note)


def _draw_at_each_k(analysis: Analysis, view: View, samples: list[int], note: str) -> d.Drawing:
    """A row for each sample, and a column for each k."""
    ranks = strip_ranks(analysis, analysis.k, view.ks)
    note = join_sentences(
        note, f"{analysis.method.title} has other components at another k" * (not analysis.method.is_nested)
    )
    names = [short_name(analysis.file(sample)) for sample in samples]
    results = [[reconstruct(analysis, sample, rank) for rank, _ in ranks] for sample in samples]
    if not analysis.components_are_images:
        titles = [f"{name}, {caption}" for name in names for _, caption in ranks]
        plots = _plot_rebuilt_rows(analysis, [one for row in results for one in row], titles)
        legend = d.Legend(
            "", (d.LegendEntry("Original", PALE_BAR_COLOR), d.LegendEntry("Rebuilt", palette.MARKER, "dot"))
        )
        return d.Drawing(replace(plots, columns=len(ranks)), legend, note=note)
    rows = [
        [
            values_tile(analysis, row[0].original, name),
            *(
                values_tile(analysis, one.rebuilt, caption, *one.captions(view)[:1])
                for one, (_, caption) in zip(row, ranks, strict=True)
            ),
        ]
        for name, row in zip(names, results, strict=True)
    ]
    return d.Drawing(
        arrange_in_rows(rows, counted=True),
        note=join_sentences("Each original is beside its reconstructions", note),
    )
