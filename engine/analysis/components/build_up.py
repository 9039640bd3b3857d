"""One image as the mean plus each eigenimage times its weight, term by term."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.eigenimages import Gallery, gallery_of
from engine.analysis.options import View
from engine.analysis.plotting.recipe_summary import recipe_text
from engine.analysis.plotting.thumbnails import in_rows, picture_tile, short_name
from engine.analysis.reconstruction import beside, differences
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.phrases import counted
from engine.core.progress import Progress
from engine.figures import drawing as d
from engine.figures.drawing import sentences
from engine.methods.model import without
from engine.pipeline.result import Analysis

TERMS = 6  # in the figure


@dataclass(frozen=True, eq=False)
class BuildUp:
    analysis: Analysis
    sample: int
    gallery: Gallery
    terms: list[int]  # the components up to k that are not skipped
    start: Array  # (D,) the mean, or a baseline
    patterns: Array | None  # (k, D) what each weight multiplies; None if a term has a column of weights

    def total(self, count: int) -> Array:
        """(D,) the sum up to so many terms."""
        analysis, later = self.analysis, tuple(self.terms[count:])
        features = without(analysis.features[self.sample : self.sample + 1], later)
        return np.asarray(
            analysis.model.rebuild(features)[0]
            if self.patterns is None
            else self.start + features[0] @ self.patterns
        )

    def term(self, count: int) -> d.Tile:
        """The last of so many terms, with its weight."""
        analysis = self.analysis
        if not count:
            name = "mean" if np.array_equal(self.start, analysis.model.mean) else "baseline"
            return picture_tile(analysis, analysis.samples.to_picture(self.start), f"≈ {name}")
        index = self.terms[count - 1]
        name = f"{analysis.method.prefixes[-1]}{index + 1}"
        if self.patterns is None:
            added = self.total(count) - self.total(count - 1)
            return d.Tile(self.gallery.signed(added, len(analysis.k) - 1, index), (f"+ {name}",))
        # The picture has unit length, as in the gallery, so the weight is in the source's units.
        length = float(np.linalg.norm(self.patterns[index])) or 1
        weight = analysis.unit * length * analysis.features[self.sample, index]
        digits = f"{abs(weight):,.0f}" if 1e3 <= abs(weight) < 1e7 else f"{abs(weight):.3g}"
        picture = self.gallery.signed(self.patterns[index] / length, 0, index)
        return d.Tile(picture, (f"{'−' if weight < 0 else '+'} {digits}", f"× {name}"))

    def so_far(self, count: int, errors: bool = False) -> d.Tile:
        analysis, total = self.analysis, self.total(count)
        is_k = analysis.method.compared and len(analysis.k) == 1 and not analysis.skipped
        error = beside(analysis, analysis.samples, self.sample, total, analysis.k).captions(View())[:errors]
        caption = f"k = {count:,}" if is_k else counted(count, "term")
        return picture_tile(analysis, analysis.samples.to_picture(total), caption, *error)

    def original(self) -> d.Tile:
        """As the model sees it, and so normalised if that is on."""
        samples = self.analysis.samples
        picture = samples.to_picture(samples.values([self.sample])[0])
        return picture_tile(self.analysis, picture, short_name(self.analysis.file(self.sample)))

    def stage(self, count: int) -> d.Drawing:
        """The image, the sum of so many terms, the last of them, and what is still lacking."""
        analysis, samples = self.analysis, self.analysis.samples
        total, term = self.total(count), self.term(count)
        changes = total - self.total(max(count - 1, 0)), samples.values([self.sample])[0] - total
        zero = samples.to_picture(0 * total)
        (added, lacking), bar = differences(
            analysis, np.stack([samples.to_picture(one) - zero for one in changes]), fixed=True
        )
        added = replace(
            added, caption=(" ".join(term.caption), "the last term") if count else ("No term yet",)
        )
        tiles = self.original(), self.so_far(count, True), added, replace(lacking, caption=("Still lacking",))
        return d.Drawing(d.Sheet(tiles, 4), color_bar=bar, recipe=recipe_text(analysis), title="Build-up")


def build_up(analysis: Analysis, view: View, progress: Progress) -> BuildUp:
    terms = [index for index in range(analysis.k[-1]) if index not in analysis.skipped]
    start, patterns = analysis.model.mean, None
    if not analysis.method.matrices:
        arrays = analysis.model.exported(analysis.k)
        start, patterns = arrays["mean"], arrays["components"]
    gallery = gallery_of(analysis, view, progress)
    return BuildUp(analysis, view.selection.current, gallery, terms, start, patterns)


TOOL = Tool(
    build_up,
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.contrast,
        view.color_map,
        view.selection.current,
    ),
    name="build_up",
    suits=lambda analysis: analysis.pictorial,
)


@TOOL.figure("build_up", "Build-up")
def build_up_figure(analysis: Analysis, view: View, found: BuildUp) -> d.Drawing:
    counts, whole = range(min(view.tiles or TERMS, len(found.terms)) + 1), len(found.terms)
    terms = [found.original(), *map(found.term, counts)]
    sums = [found.so_far(count) for count in (whole, *counts)]
    note = sentences(
        "Below each term is the sum so far, and below the image the whole sum",
        "Each axis has a whole column of weights, so what it adds is shown" * analysis.method.matrices,
        "The weights are in the source's units" * (analysis.unit != 1 and found.patterns is not None),
        "The image is normalised" * analysis.settings.normalize,
        analysis.contrast.key,
    )
    return d.Drawing(in_rows([terms, sums], wraps=True), color_bar=found.gallery.color_bar, note=note)
