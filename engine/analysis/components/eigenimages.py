"""The gallery of eigenimages, which shows the mean and each component."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from engine.analysis.components.extremes import ComponentExtremes, find_extremes
from engine.analysis.guidance.confounds import ConfoundHint
from engine.analysis.options import View
from engine.analysis.plotting.column_plots import PALE_BAR_COLOR, column_axis, column_bars, small_multiples
from engine.analysis.plotting.thumbnails import can_show_in_color, render_values
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.phrases import format_percent
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank, format_rank
from engine.figures import drawing as d
from engine.figures.color_maps import apply_color_map, draw_bar_chart, signed_color_bar, signed_to_rgb
from engine.figures.drawing import aspect_ratio, join_sentences
from engine.figures.overlays import draw_outline
from engine.pipeline.coordinates import compute_coordinates
from engine.pipeline.result import Analysis

MAX_DRAWN_EIGENIMAGES = 50
MAX_LOADING_PLOTS = 5
NEGATIVE_COLOR = "#e08214"
POSITIVE_COLOR = "#6a559b"


@dataclass(frozen=True, eq=False)
class EigenimageGallery:
    """The gallery's images: the mean at position 0, and then the components.

    Each image is rendered on demand.
    """

    analysis: Analysis
    color_map: str
    sample: int  # For the 2D methods, each tile shows what one axis contributes to this sample.
    # A (side, component) pair for each tile after the mean. The side is an index into the tuple k. For
    # (2D)²PCA, k holds two numbers: one for the row axes and one for the column axes.
    entries: list[tuple[int, int]]
    color_limit: float  # The largest absolute value on the colour bar that all tiles share.
    # The components of an embedding have no eigenimages. The images with extreme scores are shown instead.
    extremes: ComponentExtremes | None = None

    @property
    def color_bar(self) -> d.ColorBar | None:
        if not self.analysis.components_are_images:
            bar = d.ColorBar("puor", -1, 1, "Response", ("lowers", "0", "raises"))
            return bar if self.extremes and self.extremes.heat_maps else None
        label = "Relative to the tile's largest" if self.analysis.method.has_matrix_scores else "Loading"
        return signed_color_bar(self.color_map, self.color_limit, label)

    @property
    def explanation(self) -> str:
        """Return a note on how to read the tiles. It is empty for ordinary eigenimages."""
        analysis = self.analysis
        parts = []
        shape = self.analysis.inputs.shape
        if self.extremes:
            return join_sentences(self.extremes.explanation)
        if analysis.feature_kind.has_outlines:
            parts.append("The line is the mean shape's outline")
        if analysis.method.needs_classes:
            parts.append("Each is the weights that give a score")
        if analysis.method.has_matrix_scores:
            parts.append(f"Each axis (the strip) and what it contributes to {analysis.file(self.sample)}")
        if self.color_map == "color":
            parts.append("Mid-grey is no change; the colour shown is added as the score rises")
        elif len(shape) == 3 and analysis.contrast.select_channels(np.zeros((1, 1, shape[2]))).ndim == 3:
            *first, last = analysis.dataset.bands or ("red", "green", "blue")
            names = f"{('; ' if ',' in last else ', ').join(first)} and {last}"
            parts.append(
                f"{names[0].upper()}{names[1:]}, "
                f"{'left to right' if shape[0] >= shape[1] else 'from the top'}"
            )
        elif len(shape) == 3:
            parts.append(analysis.contrast.channel_note)
        return (
            join_sentences(*parts) if analysis.components_are_images else "Loadings: a bar for each column."
        )

    def caption(self, position: int) -> tuple[str, ...]:
        if not position:
            return ("Most typical" if self.extremes else "Mean",)
        side, index = self.entries[position - 1]
        ratio = self.analysis.model.spectra[side].ratios[index]
        return f"{self.analysis.method.prefixes[side]}{index + 1}", format_percent(ratio, 1)

    def image(self, position: int) -> Array:
        """Render the mean or component at this position as an RGB image, shape (H, W, 3) uint8."""
        analysis = self.analysis
        model = self.analysis.model
        samples = self.analysis.inputs
        if self.extremes:
            return self.extremes.mosaic(position - 1)
        if not position and analysis.components_are_images:
            return render_values(analysis, samples.to_image(model.mean))
        if not position:
            return draw_bar_chart(mean := analysis.in_own_units(model.mean), float(np.abs(mean).max()))
        side, index = self.entries[position - 1]
        values = model.eigenimage(side, index, lambda: samples.values([self.sample])[0] - model.mean)
        return (
            self.render_component(values, side, index)
            if analysis.components_are_images
            else draw_bar_chart(values, self.color_limit)
        )

    def render_component(self, values: Array, side: int, index: int) -> Array:
        """Render a component's values, shape (D,), as an RGB image."""
        analysis = self.analysis
        model = self.analysis.model
        samples = self.analysis.inputs
        shaped = values if samples.flat_mask is None else np.where(samples.flat_mask, values, np.nan)
        limit = (float(np.abs(values).max()) or 1) if model.method.has_matrix_scores else self.color_limit
        image = signed_to_rgb(
            analysis.contrast.select_channels(shaped.reshape(samples.shape)), limit, self.color_map
        )
        enlargement = 1
        if analysis.feature_kind.has_outlines:
            image = draw_outline(image, model.mean.reshape(samples.shape), faint=True)
            enlargement = image.shape[0] // samples.shape[0]
        if not model.method.has_matrix_scores:
            return image
        along = int(side == len(model.spectra) - 1)
        axis = model.axes_for_side(side)[index]
        axis = axis.repeat(enlargement)
        return _add_axis_strip(image, axis, along, signed_color_bar(self.color_map, 1, "").color_map)

    def tiles(self, k: Rank, hints: tuple[ConfoundHint, ...] = (), skipped: tuple[int, ...] = ()) -> d.Tiles:
        """Return the tiles of the mean and the components.

        A tile is pale if its component is skipped or comes after the first k. The other components have a
        check mark.
        """
        causes = (
            {}
            if self.analysis.method.has_matrix_scores
            else {hint.axis: hint for hint in hints if hint.cause}
        )

        def tile(position: int) -> d.Tile:
            image = partial(self.image, position)
            caption = self.caption(position)
            if not position:
                return d.Tile(
                    image,
                    caption,
                    help="The images nearest to the mean."
                    if self.extremes
                    else "The average of all the samples.",
                )
            side, index = self.entries[position - 1]
            eigenvalue = self.analysis.model.spectra[side].eigenvalues[index]
            what = "adds a variance of" if self.analysis.method.variance_note else "eigenvalue"
            help = f"{caption[0]}: {what} {eigenvalue:.6g}, {caption[1]} of the variance."
            if hint := causes.get(index):
                caption = (" ".join(caption), hint.cause)
                help = f"{help}\n{hint.text}"
            ticked = index not in skipped if side == len(k) - 1 and index < k[side] else None
            caption = (" ".join(self.caption(position)), "skipped") if ticked is False else caption
            return d.Tile(image, caption, faint=index >= k[side] or ticked is False, help=help, ticked=ticked)

        return d.Tiles(len(self.entries) + 1, tile, self.aspect, (self,), (k, hints, skipped))

    @cached_property
    def aspect(self) -> float:
        return aspect_ratio(self.image(1).shape)

    def draw_enlarged(self, position: int) -> d.Drawing:
        title = ": ".join(self.caption(position))
        explanation = ""
        if position:
            title += " of the variance"
            explanation = self.explanation
        if self.extremes:
            sheet = self.extremes.sheet(position - 1)
            note = f"{title}. {explanation}"
            return d.Drawing(
                sheet, None, self.color_bar if sheet.tiles[sheet.columns :] else None, note, title=title
            )
        if not self.analysis.components_are_images:
            return d.Drawing.of(self.plot_loadings(position), title=title)
        sheet = d.ContactSheet((d.Tile(self.image(position), (title,)),))
        return d.Drawing(sheet, None, self.color_bar if position else None, explanation, title=title)

    def plot_loadings(self, position: int) -> d.Plot:
        model = self.analysis.model
        x = column_axis(self.analysis)
        if not position:
            return d.Plot(
                (d.Rule(0), column_bars(self.analysis.in_own_units(model.mean), PALE_BAR_COLOR)),
                x,
                d.Axis("Value"),
                "Mean",
            )
        axis = model.axes[position - 1]
        limit = 1.08 * float(np.abs(model.axes[: max(position, MAX_LOADING_PLOTS)]).max())
        layers = (
            d.Rule(0),
            column_bars(axis.clip(min=0), POSITIVE_COLOR),
            column_bars(axis.clip(max=0), NEGATIVE_COLOR),
        )
        return d.Plot(
            layers, x, d.Axis("Loading", (-limit, limit)), self.analysis.coordinates.label(position - 1)
        )


def build_gallery(analysis: Analysis, view: View, progress: Progress = silent) -> EigenimageGallery:
    model = analysis.model
    color_map = view.color_map
    limit = 1.0
    if color_map not in ("puor", "gray") or not analysis.components_are_images:
        color_map = "color" if can_show_in_color(analysis) else "puor"
    # Let a few extreme loadings exceed the colour limit, so that the other loadings do not look pale.
    if not model.method.has_matrix_scores:
        magnitudes = np.abs(model.axes[:16, :: 1 + 7 * (len(model.mean) // 20_000)])
        limit = float(
            np.quantile(magnitudes[magnitudes > 1e-12], 0.998)
            if analysis.components_are_images
            else magnitudes.max()
        )
    counts = model.n_eigenvalues if model.method.has_matrix_scores else model.n_computed
    # For (2D)²PCA, the gallery alternates between column axes and row axes.
    sides = range(len(counts))[::-1]
    entries = [(side, index) for index in range(max(counts)) for side in sides if index < counts[side]]
    extremes = find_extremes(analysis, progress) if analysis.is_embedding else None
    return EigenimageGallery(analysis, color_map, view.selection.current, entries, limit, extremes)


TOOL = Tool(
    build_gallery,
    lambda analysis, view: (
        analysis.model,
        analysis.contrast,
        view.color_map,
        analysis.method.has_matrix_scores and view.selection.current,
    ),
    name="eigenimages",
)


@TOOL.figure("eigenimages", "Eigenimages")
def eigenimages_figure(analysis: Analysis, view: View, gallery: EigenimageGallery) -> d.Drawing:
    """Draw the first k components. If `view.tiles` is set, draw that number of components instead."""
    model = analysis.model
    max_count = MAX_DRAWN_EIGENIMAGES if analysis.has_images else MAX_LOADING_PLOTS
    if view.tiles and view.tiles > len(gallery.entries) and model.n_computed < analysis.highest_k:
        model = model.compute_components(analysis.inputs, model.choose_k(0, (view.tiles,)), silent)
        coordinates = compute_coordinates(model, analysis.k, analysis.settings)
        gallery = build_gallery(replace(analysis, model=model, coordinates=coordinates), view)
    entries = enumerate(gallery.entries[: view.tiles or 8 * max_count], 1)
    kept = [position for position, (side, index) in entries if view.tiles or index < max(analysis.k[side], 2)]
    kept = kept[: view.tiles or max_count]
    count_note = (
        f"The first {len(kept)} of k = {format_rank(analysis.k)}" if len(kept) < sum(analysis.k) else ""
    )
    if view.tiles and len(kept) < view.tiles:
        count_note = f"Only {len(kept)} were computed" + (
            "" if model.spectrum.is_complete else "; a higher k gives more"
        )
    if not analysis.has_images:
        plots = small_multiples([gallery.plot_loadings(position) for position in (0, *kept)], 2)
        return d.Drawing(plots, note=join_sentences(count_note), title="Loadings")
    tiles = gallery.tiles(analysis.k, skipped=analysis.skipped).at([0, *kept])
    note = join_sentences(
        count_note, gallery.explanation, "Percentages are shares of the variance" if not view.tiles else ""
    )
    return d.Drawing(d.ContactSheet(tiles, counted=bool(view.tiles)), None, gallery.color_bar, note)


def _add_axis_strip(image: Array, axis: Array, along: int, color_map: str) -> Array:
    """Add a strip that shows the axis's values.

    The strip goes below the image for a column axis, and to the left of the image for a row axis.
    """
    # If the channels are shown side by side, the axis is repeated for each of them.
    axis = np.resize(np.append(axis, np.nan), image.shape[along])
    thickness = max(3, max(image.shape[:2]) // 9)
    limit = float(np.nanmax(np.abs(axis)))
    strip = np.tile(axis, (thickness, 1))
    strip[: max(1, thickness // 4)] = np.nan
    strip_image = apply_color_map(strip, -limit, limit, color_map)
    return (
        np.vstack([image, strip_image]) if along else np.hstack([strip_image[::-1].transpose(1, 0, 2), image])
    )
