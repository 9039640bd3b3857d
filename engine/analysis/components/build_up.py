"""The build-up of one image, term by term: the mean plus each eigenimage times its weight."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.eigenimages import EigenimageGallery, build_gallery
from engine.analysis.options import View
from engine.analysis.plotting.recipe_summary import recipe_text
from engine.analysis.plotting.thumbnails import arrange_in_rows, short_name, values_tile
from engine.analysis.reconstruction import compare_with_original, difference_tiles
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.phrases import format_count
from engine.core.progress import Progress
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences
from engine.methods.model import zero_components
from engine.pipeline.result import Analysis

DEFAULT_TERM_COUNT = 6  # The figure shows this many terms unless its options ask for another number.


@dataclass(frozen=True, eq=False)
class BuildUp:
    analysis: Analysis
    sample: int
    gallery: EigenimageGallery
    terms: list[int]  # The indices of the components up to k that are not skipped.
    start: Array  # The image that the sum starts from, which is the mean or a baseline, shape (D,).
    # The image of each term before it is multiplied by its weight, shape (k, D). This is None for the 2D
    # methods, because each of their terms has a whole column of weights.
    patterns: Array | None

    def partial_sum(self, count: int) -> Array:
        """Return the start image plus the first `count` terms, shape (D,)."""
        analysis = self.analysis
        later = tuple(self.terms[count:])
        scores = zero_components(analysis.scores[self.sample : self.sample + 1], later)
        return np.asarray(
            analysis.model.rebuild(scores)[0]
            if self.patterns is None
            else self.start + scores[0] @ self.patterns
        )

    def term_tile(self, count: int) -> d.Tile:
        """Return the tile of one term, with its weight.

        The argument `count` is the term's number. Term 0 is the start image.
        """
        analysis = self.analysis
        if not count:
            name = "mean" if np.array_equal(self.start, analysis.model.mean) else "baseline"
            return values_tile(analysis, analysis.inputs.to_image(self.start), f"≈ {name}")
        index = self.terms[count - 1]
        name = f"{analysis.method.prefixes[-1]}{index + 1}"
        if self.patterns is None:
            added = self.partial_sum(count) - self.partial_sum(count - 1)
            return d.Tile(self.gallery.render_component(added, len(analysis.k) - 1, index), (f"+ {name}",))
        # Scale the pattern to unit length, as in the gallery, so that the weight is in the source's units.
        length = float(np.linalg.norm(self.patterns[index])) or 1
        weight = analysis.unit * length * analysis.scores[self.sample, index]
        digits = f"{abs(weight):,.0f}" if 1e3 <= abs(weight) < 1e7 else f"{abs(weight):.3g}"
        image = self.gallery.render_component(self.patterns[index] / length, 0, index)
        return d.Tile(image, (f"{'−' if weight < 0 else '+'} {digits}", f"× {name}"))

    def partial_sum_tile(self, count: int, errors: bool = False) -> d.Tile:
        analysis = self.analysis
        total = self.partial_sum(count)
        is_k = analysis.method.is_always_compared and len(analysis.k) == 1 and not analysis.skipped
        result = compare_with_original(analysis, analysis.inputs, self.sample, total, analysis.k)
        error = result.captions(View())[:1] if errors else []
        caption = f"k = {count:,}" if is_k else format_count(count, "term")
        return values_tile(analysis, analysis.inputs.to_image(total), caption, *error)

    def original_tile(self) -> d.Tile:
        """Return a tile of the image as the model receives it, which includes any normalisation."""
        samples = self.analysis.inputs
        image = samples.to_image(samples.values([self.sample])[0])
        return values_tile(self.analysis, image, short_name(self.analysis.file(self.sample)))

    def draw_stage(self, count: int) -> d.Drawing:
        """Draw the image, the sum of `count` terms, the last of those terms, and the residual."""
        analysis, samples = self.analysis, self.analysis.inputs
        total = self.partial_sum(count)
        term = self.term_tile(count)
        changes = total - self.partial_sum(max(count - 1, 0)), samples.values([self.sample])[0] - total
        zero = samples.to_image(0 * total)
        (added, residual), bar = difference_tiles(
            analysis, np.stack([samples.to_image(change) - zero for change in changes]), fixed=True
        )
        added = replace(
            added, caption=(" ".join(term.caption), "the last term") if count else ("No term yet",)
        )
        tiles = (
            self.original_tile(),
            self.partial_sum_tile(count, True),
            added,
            replace(residual, caption=("Still lacking",)),
        )
        return d.Drawing(
            d.ContactSheet(tiles, 4), color_bar=bar, recipe=recipe_text(analysis), title="Build-up"
        )


def prepare_build_up(analysis: Analysis, view: View, progress: Progress) -> BuildUp:
    terms = [index for index in range(analysis.k[-1]) if index not in analysis.skipped]
    start = analysis.model.mean
    patterns = None
    if not analysis.method.has_matrix_scores:
        arrays = analysis.model.export_arrays(analysis.k)
        start, patterns = arrays["mean"], arrays["components"]
    gallery = build_gallery(analysis, view, progress)
    return BuildUp(analysis, view.selection.current, gallery, terms, start, patterns)


TOOL = Tool(
    prepare_build_up,
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.contrast,
        view.color_map,
        view.selection.current,
    ),
    name="build_up",
    applies_to=lambda analysis: analysis.components_are_images,
)


@TOOL.figure("build_up", "Build-up")
def build_up_figure(analysis: Analysis, view: View, found: BuildUp) -> d.Drawing:
    counts = range(min(view.tiles or DEFAULT_TERM_COUNT, len(found.terms)) + 1)
    n_terms = len(found.terms)
    terms = [found.original_tile(), *map(found.term_tile, counts)]
    sums = [found.partial_sum_tile(count) for count in (n_terms, *counts)]
    note = join_sentences(
        "Below each term is the sum so far, and below the image the whole sum",
        "Each axis has a whole column of weights, so what it adds is shown"
        if analysis.method.has_matrix_scores
        else "",
        "The weights are in the source's units" if analysis.unit != 1 and found.patterns is not None else "",
        "The image is normalised" if analysis.settings.normalize else "",
        analysis.contrast.channel_note,
    )
    return d.Drawing(arrange_in_rows([terms, sums], wraps=True), color_bar=found.gallery.color_bar, note=note)
