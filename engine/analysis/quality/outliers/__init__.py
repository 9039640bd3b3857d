"""Find outliers, the samples that are unlike the rest. The module `scores` has the measures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.analysis import anomaly_maps
from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE, choose_coloring, selected_entry
from engine.analysis.plotting.thumbnails import arrange_in_rows, sample_tiles, sheet_drawing, truncation_note
from engine.analysis.quality.outliers.cut_off import calibrate_cut_off
from engine.analysis.quality.outliers.scores import compute_measures, robust_z_scores
from engine.analysis.reconstruction import difference_tiles, reconstruct
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock, Heading, ReportPart, ReportTable
from engine.core.progress import Progress, silent
from engine.features.network.patches import average_worst_patches
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences
from engine.methods.distances import hotelling_t2
from engine.pipeline.result import Analysis

MIN_SAMPLES = 8
TILES_PER_ROW = 8
MAX_TILES_WITHOUT_IMAGES = 32
MAX_LABELLED_POINTS = 5


@dataclass(frozen=True, eq=False)
class Outliers:
    """All samples, with the most unusual first. Each array has shape (N,), or is empty if `reason` is set."""

    samples: Array
    scores: Array  # How much more unusual each sample is than a typical one, in robust standard deviations.
    # Hotelling's T² at k and the reconstruction errors. Both are in the analysis's order, not ranked.
    t2_and_residuals: tuple[Array, Array]
    reason: str = ""  # A sentence that says why the list cannot be made. It is empty if there is a list.
    cut_off: float = np.inf  # A sample with a higher score counts as an outlier.

    @property
    def t2(self) -> Array:
        return np.take(self.t2_and_residuals[0], self.samples)

    @property
    def residuals(self) -> Array:
        return np.take(self.t2_and_residuals[1], self.samples)

    @cached_property
    def count(self) -> int:
        """Return the number of samples beyond the cut-off. They come first in the list."""
        return int((self.scores > self.cut_off).sum())


def find_outliers(analysis: Analysis, progress: Progress = silent) -> Outliers:
    if len(analysis) < MIN_SAMPLES:
        reason = f"Outliers need at least {analysis.format_count(MIN_SAMPLES)}, to tell what is typical."
        return Outliers(np.empty(0, int), np.empty(0), (np.empty(0), np.empty(0)), reason)
    return _rank_samples(analysis, progress)


def _rank_samples(analysis: Analysis, progress: Progress) -> Outliers:
    model = analysis.model
    # The other measures use downsampled images, which lack fine detail. The residual of the analysis's own
    # model is added because it includes that detail.
    own = robust_z_scores(np.sqrt(model.residuals(analysis.k))[:, None], np.sqrt(model.energy.mean()))
    scores = _pool_measures(own[:, 0], compute_measures(analysis, progress))
    if (maps := anomaly_maps.compute_anomaly_maps(analysis, np.arange(len(analysis)), progress)) is not None:
        # A small defect hardly changes an image's embedding, so an average with the other measures would hide
        # it. The larger of the two scores is used instead.
        scores = np.maximum(scores, robust_z_scores(average_worst_patches(maps)[:, None], 1)[:, 0])
    ranked, features = np.argsort(-scores, kind="stable"), model.training_scores(analysis.k)
    t2_and_residuals = hotelling_t2(features, features), analysis.errors
    return Outliers(ranked, scores[ranked], t2_and_residuals, cut_off=calibrate_cut_off(scores))


def _pool_measures(own: Array, measures: Array) -> Array:
    """Combine the robust z-scores of all measures into their root mean square."""
    squares = np.square(own)
    for column in measures.T:
        squares += np.square(robust_z_scores(column.copy(), 1))
    return np.asarray(np.sqrt(squares / (measures.shape[1] + 1)))


TOOL = Tool(
    lambda analysis, view, progress: find_outliers(analysis, progress),
    lambda analysis, view: (analysis.model, analysis.k, analysis.skipped),
    "Looking for outliers…",
    lambda found: found.reason,
    name="outliers",
)


def summary(analysis: Analysis, found: Outliers) -> str:
    which = (
        f"{analysis.format_count(found.count)} {'is' if found.count == 1 else 'are'}"
        if found.count
        else f"No {analysis.noun} is"
    )
    sentence = f"{which} beyond the cut-off, a score of {found.cut_off:.1f}."
    return f"{sentence} {anomaly_maps.missing_patches_note(analysis)}".strip()


def outlier_tiles(analysis: Analysis, view: View, found: Outliers) -> d.Tiles:
    """Return a tile for each sample in ranked order. Samples below the cut-off are drawn faint."""
    tiles = sample_tiles(analysis, view, found.samples, lambda at: [f"score {found.scores[at]:.1f}"], found)
    return replace(
        tiles, tile=lambda at: replace(tiles.tile(at), faint=bool(found.scores[at] <= found.cut_off))
    )


@TOOL.figure("outliers", "Outliers")
def outliers_figure(analysis: Analysis, view: View, found: Outliers) -> d.Drawing:
    """Draw the most unusual samples, each above a map of where it differs from its reconstruction."""
    most = 2 * TILES_PER_ROW if analysis.has_images else MAX_TILES_WITHOUT_IMAGES
    tiles = outlier_tiles(analysis, view, found).first(view.tiles or min(most, found.count) or TILES_PER_ROW)
    which = (
        truncation_note(len(tiles), found.count) if found.count else f"These {len(tiles)} come nearest to it"
    )
    which = (
        f"The last {len(tiles) - found.count} here are within it" if 0 < found.count < len(tiles) else which
    )
    note = join_sentences(summary(analysis, found), which, "Scores are in robust standard deviations")
    shown = found.samples[: len(tiles)].tolist()
    maps = anomaly_maps.anomaly_map_tiles(analysis, shown)
    bar = anomaly_maps.ANOMALY_COLOR_BAR
    below = anomaly_maps.ANOMALY_MAP_NOTE
    if analysis.components_are_images and analysis.has_originals:
        rebuilt = (reconstruct(analysis, sample, analysis.k) for sample in shown)
        maps, bar = difference_tiles(
            analysis, np.stack([reconstruction.difference for reconstruction in rebuilt])
        )
        below = f"Below each is its difference from its reconstruction at k = {analysis.k_text}"
    if not maps:
        return sheet_drawing(analysis, d.ContactSheet(tiles), note)
    return sheet_drawing(analysis, arrange_in_rows([tiles, maps], wraps=True), note, below, color_bar=bar)


@TOOL.figure("residuals", "Residual against T²")
def residual_figure(analysis: Analysis, view: View, found: Outliers) -> d.Drawing:
    colors = choose_coloring(analysis, view.color_by)
    worst = found.samples[: min(MAX_LABELLED_POINTS, found.count)]
    (x, y), files = (values[worst] for values in found.t2_and_residuals), analysis.files(worst)
    ranks = [d.Label(x[rank], y[rank], str(rank + 1), (4, 3)) for rank in range(len(files))]
    layers: tuple[d.Layer, ...] = (
        *colors.points(*found.t2_and_residuals, view),
        *ranks,
        d.Marks(x, y, "ring", palette.MARKER),
    )
    at = f"at k = {analysis.k_text}"
    plot = d.Plot(layers, d.Axis(f"Hotelling's T² {at}"), d.Axis(f"Residual (RMSE) {at}"))
    ringed = "; ".join(f"{rank}: {file}" for rank, file in enumerate(files, 1))
    note = join_sentences(summary(analysis, found), ringed and f"The worst are ringed. {ringed}")
    return d.Drawing.of(
        plot, colors.legend(*selected_entry(view), symbols=True), SCATTER_SIZE, note=note, brief=""
    )


@TOOL.table("outliers", "file,score,residual,t2", "(,beyond)?")
def outliers_table(analysis: Analysis, view: View, found: Outliers) -> TableColumns:
    beyond = ["true"] * found.count + ["false"] * (len(found.samples) - found.count)
    return (
        analysis.files(found.samples),
        found.scores,
        found.residuals,
        found.t2,
        ColumnBlock(["beyond"], beyond),
    )


@TOOL.report_section
def report(analysis: Analysis, view: View, found: Outliers) -> list[ReportPart]:
    worst = zip(
        analysis.files(found.samples[: min(10, found.count)]),
        found.scores,
        found.residuals,
        found.t2,
        strict=False,
    )
    rows = [(file, f"{score:.1f}", f"{residual:.3g}", f"{t2:.1f}") for file, score, residual, t2 in worst]
    listing = [ReportTable(("File", "Score", "Residual", "T²"), rows, total_rows=found.count)] if rows else []
    return [Heading("Outliers"), found.reason or summary(analysis, found), *listing]
