"""Figures that explain one axis of the scatter.

They show a sweep (the mean image, moved along the axis in steps), the samples with extreme scores, and how
well the axis separates the classes. An axis is a component of PCA, or a principal coordinate of a 2D method.

Images hold pixel values in the shape of a sample. The values are not clipped, and they are NaN outside the
region.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.eigenimages import build_gallery
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import (
    arrange_in_rows,
    can_show_in_color,
    sample_tiles,
    sheet_drawing,
    thumbnail,
    values_tile,
)
from engine.analysis.statistics.permanova import DistanceCoordinates
from engine.analysis.statistics.study_design import make_study_design
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.phrases import format_percent
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent
from engine.figures import drawing as d
from engine.figures.color_maps import signed_color_bar, signed_to_rgb
from engine.figures.drawing import join_sentences
from engine.methods.permutation import (
    LIMIT_PERMUTATIONS,
    SIGNIFICANCE_LEVEL,
    PermutationScheme,
    critical_value,
)
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

SWEEP_DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)  # The steps of a sweep, in standard deviations from the mean.
MAX_SHUFFLED_SCORES = 1_000_000  # With more scores than this, a formula replaces the permutation test.


@dataclass(frozen=True, eq=False)
class ClassSeparation:
    """How well each of the c axes separates the labelled samples by class."""

    shares: Array  # The share of each axis's variance that lies between the class means, shape (c,).
    chance: float  # The expected value of each entry of `shares` if the class labels are shuffled.
    # The significance limit for `shares`. If the class labels are shuffled, the best axis exceeds this limit
    # only once in 20 times.
    limit: float

    @property
    def best_pair(self) -> tuple[int, int] | None:
        """Return the two axes that separate the classes best, or None if no axis is above `limit`.

        If only one axis is above `limit`, the second axis is the lowest-numbered of the remaining axes.
        """
        passing = [
            axis
            for axis in np.argsort(-self.shares, kind="stable")[:2].tolist()
            if self.shares[axis] > self.limit
        ]
        if not passing:
            return None
        if len(passing) == 1:
            passing.append(1 if passing[0] == 0 else 0)
        return passing[0], passing[1]


def find_class_separation(analysis: Analysis, progress: Progress = silent) -> ClassSeparation | None:
    """Measure how well each axis separates the classes.

    Return None if the method was fitted with the classes, if there are fewer than two classes, or if no class
    has two samples.
    """
    if analysis.method.needs_classes:
        return None
    return analysis.cache.get_or_compute(
        "class separation",
        analysis.coordinates,
        lambda: _measure_separation(analysis, progress),
        (analysis.classes,),
    )


def _measure_separation(analysis: Analysis, progress: Progress) -> ClassSeparation | None:
    codes, points = analysis.classes.codes, analysis.coordinates.points
    labelled = np.flatnonzero(codes >= 0)
    present, class_indices = np.unique(codes[labelled], return_inverse=True)
    if not 1 < len(present) < len(labelled):
        return None
    shares = _between_class_shares(points, labelled, class_indices, progress)
    if is_recording(analysis) or len(labelled) * points.shape[1] <= MAX_SHUFFLED_SCORES:
        design = make_study_design(analysis, labelled, "", progress)
        limit = critical_value(
            _largest_shuffled_shares(points[design.samples], codes[design.samples], design.scheme, progress)
        )
    else:
        # With this many samples, the class means are nearly normally distributed. If the classes do not
        # differ, the share of variance between the classes then follows a beta distribution.
        from scipy.special import betaincinv

        limit = float(
            betaincinv(
                (len(present) - 1) / 2,
                (len(class_indices) - len(present)) / 2,
                1 - SIGNIFICANCE_LEVEL / len(shares),
            )
        )
    return ClassSeparation(shares, (len(present) - 1) / (len(class_indices) - 1), limit)


def _largest_shuffled_shares(
    points: Array, codes: Array, scheme: PermutationScheme, progress: Progress
) -> Array:
    """Shuffle the class labels many times, and return one number for each shuffle.

    The number is the share of variance between the classes, on the axis where that share is largest.
    """
    centred = DistanceCoordinates(points - points.mean(axis=0), np.ones(points.shape[1]))
    best = list[Array]()
    totals = np.maximum(np.square(centred.points).sum(axis=0), np.finfo(float).tiny)
    block = BLOCK_VALUES // 4 // max(len(codes), (codes.max() + 1) * points.shape[1])
    for orders in scheme.generate_permutations(LIMIT_PERMUTATIONS, max(1, block)):
        progress("Comparing the classes", 0, 0)
        sizes, means = centred.centroids(codes[orders])
        best.append((np.einsum("bg,bgc->bc", sizes, np.square(means)) / totals).max(axis=1))
    return np.concatenate(best).clip(max=1)


def _between_class_shares(points: Array, labelled: Array, codes: Array, progress: Progress) -> Array:
    order = labelled[np.argsort(codes, kind="stable")]
    shares = np.zeros(points.shape[1])
    sizes = np.unique(codes, return_counts=True)[1]
    for part in iter_blocks(len(shares), BLOCK_VALUES // len(labelled), "Comparing the classes", progress):
        scores = points[order, part]
        scores -= scores.mean(axis=0)
        between = (1 / sizes) @ np.square(np.add.reduceat(scores, np.cumsum(sizes) - sizes))
        total = np.einsum("ij,ij->j", scores, scores)
        np.divide(between, total, out=shares[part], where=total > 0)
    return shares.clip(max=1)


@dataclass(frozen=True, eq=False)
class Sweep:
    coordinates: Coordinates
    axis: int
    # The mean image, moved along the axis by each step in SWEEP_DEVIATIONS. The shape is (7, *shape).
    images: Array
    lowest: Array  # The samples with the lowest scores, lowest first, shape (n,).
    # The samples with the highest scores, highest first, shape (n,). No sample is also in `lowest`.
    highest: Array
    separation: ClassSeparation | None
    eigenimage: d.Tile | None = None
    color_bar: d.ColorBar | None = None  # The colour bar of the eigenimage.


def compute_sweep(analysis: Analysis, axis: int, extremes: int = 12, progress: Progress = silent) -> Sweep:
    column = analysis.coordinates.column(axis)
    along = axis_direction(analysis, axis)
    scores = np.array(SWEEP_DEVIATIONS) * column.std(ddof=1)
    images = np.stack([analysis.inputs.to_image(analysis.model.mean + score * along) for score in scores])
    order = np.argsort(column)
    count = min(extremes, len(column) // 2)
    return Sweep(
        analysis.coordinates,
        axis,
        images,
        order[:count].copy(),
        order[::-1][:count].copy(),
        find_class_separation(analysis, progress),
    )


def axis_direction(analysis: Analysis, axis: int) -> Array:
    """Return the change in the prepared values per unit along the axis, shape (D,).

    The change is zero if the axis does not exist.
    """
    model, coordinates = analysis.model, analysis.coordinates
    change: Array
    if axis >= coordinates.count:
        change = np.zeros_like(model.mean)
    elif not model.method.has_matrix_scores:
        change = model.pattern(axis)
    else:
        unit = (np.arange(coordinates.count) == axis).astype(float)
        change = model.rebuild(coordinates.inverse_transform(unit, analysis.scores))[0] - model.mean
    return change


def _compute_sweep_with_eigenimage(analysis: Analysis, view: View, progress: Progress) -> Sweep:
    sweep = compute_sweep(analysis, view.component, progress=progress)
    name = analysis.coordinates.name(view.component)
    if sweep.axis >= analysis.coordinates.count:
        return sweep
    # A principal coordinate is not one of the 2D method's own axes, so the gallery has no image of it.
    if analysis.method.has_matrix_scores:
        change = analysis.contrast.select_channels(
            analysis.inputs.to_image(axis_direction(analysis, sweep.axis))
        )
        limit = float(np.nanmax(np.abs(change))) or 1
        color_map = "color" if can_show_in_color(analysis) else "puor"
        tile = d.Tile(signed_to_rgb(change, limit, color_map), (name,))
        bar = signed_color_bar(color_map, limit, "Change")
        return replace(sweep, eigenimage=tile, color_bar=bar)
    gallery = build_gallery(analysis, view, progress)
    return replace(
        sweep, eigenimage=d.Tile(gallery.image(sweep.axis + 1), (name,)), color_bar=gallery.color_bar
    )


TOOL = Tool(
    _compute_sweep_with_eigenimage,
    lambda analysis, view: (analysis.coordinates, analysis.classes, view.component, view.color_map),
    name="one_component",
)


def sweep_tiles(analysis: Analysis, sweep: Sweep) -> list[d.Tile]:
    steps = [f"{step:+}σ".replace("-", "−") if step else "Mean" for step in SWEEP_DEVIATIONS]
    if analysis.is_embedding:
        scores = sweep.coordinates.column(sweep.axis)
        scores = scores / (scores.std(ddof=1) or 1)
        targets = np.linspace(scores.min(), scores.max(), len(SWEEP_DEVIATIONS))
        nearest = [int(np.abs(scores - target).argmin()) for target in targets]
        return [
            d.Tile(thumbnail(analysis, sample), (f"{scores[sample]:+z.1f}σ".replace("-", "−"),))
            for sample in nearest
        ]
    return [values_tile(analysis, image, step) for image, step in zip(sweep.images, steps, strict=True)]


def sweep_title(analysis: Analysis) -> str:
    if analysis.is_embedding:
        return "Real images along it, with their scores in standard deviations (σ)"
    return "The mean, moved along it by standard deviations (σ)"


def draw_sweep_row(analysis: Analysis, sweep: Sweep) -> d.Drawing:
    """Draw the eigenimage and then the sweep in one row, for the window."""
    tiles = (*filter(None, [sweep.eigenimage]), *sweep_tiles(analysis, sweep))
    return d.Drawing(
        d.ContactSheet(tiles), color_bar=sweep.color_bar, note=join_sentences(sweep_title(analysis))
    )


def extreme_tiles(analysis: Analysis, view: View, sweep: Sweep, samples: Array) -> d.Tiles:
    scores = sweep.coordinates.column(sweep.axis)
    return sample_tiles(analysis, view, samples, lambda index: [f"{scores[samples[index]]:+.3g}"], sweep)


def shares_text(sweep: Sweep) -> str:
    if sweep.axis >= sweep.coordinates.count:
        return sweep.coordinates.label(sweep.axis)
    between = ""
    if separation := sweep.separation:
        between = f", {format_percent(separation.shares[sweep.axis], 1)} of it between classes"
        between += f" (chance: up to {format_percent(separation.limit, 1)})"
    share = sweep.coordinates.shares[sweep.axis]
    return f"{sweep.coordinates.name(sweep.axis)}: {format_percent(share, 1)} of the variance{between}"


@TOOL.figure("component", "What a component means")
def sweep_figure(analysis: Analysis, view: View, sweep: Sweep) -> d.Drawing:
    ends = (
        extreme_tiles(analysis, view, sweep, end).first(len(SWEEP_DEVIATIONS))
        for end in (sweep.lowest, sweep.highest)
    )
    rows: list[list[d.Tile | None]] = [[*sweep_tiles(analysis, sweep)], *map(list[d.Tile | None], ends)]
    order: tuple[int, ...] = 0, 6, 3, 1, 5, 2, 4
    if sweep.eigenimage:
        rows = [[sweep.eigenimage, *rows[0]], *([None, *row] for row in rows[1:])]
        order = (0, *(column + 1 for column in order))
    sheet = arrange_in_rows(rows, ("Sweep", "Lowest", "Highest"), order=order)
    what = f"{sweep_title(analysis)}, and the {analysis.noun}s with its extreme scores"
    return sheet_drawing(
        analysis, sheet, shares_text(sweep), what, sweep.coordinates.note, color_bar=sweep.color_bar
    )


@TOOL.table("separation", "component,ratio,between_classes,chance,limit")
def separation_table(analysis: Analysis, view: View, sweep: Sweep) -> TableColumns:
    count = sweep.coordinates.count
    between = sweep.separation.shares if sweep.separation else np.full(count, np.nan)
    levels = (sweep.separation.chance, sweep.separation.limit) if sweep.separation else (np.nan, np.nan)
    return np.arange(1, count + 1), sweep.coordinates.shares, between, np.tile(levels, (count, 1))
