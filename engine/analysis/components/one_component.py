"""What the scatter's axes mean: PCA's components, or the principal coordinates of the 2D methods.

Pictures are pixel values in the samples' shape, unclipped, and NaN outside the region.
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

SWEEP_DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)
MAX_SHUFFLED_SCORES = 1_000_000  # scores


@dataclass(frozen=True, eq=False)
class ClassSeparation:
    shares: Array  # (c,) of each axis's variance over the labelled samples, the part between class means
    chance: float  # what shuffled classes give on average
    limit: float  # what the best of all the axes passes with shuffled classes only once in 20 times

    @property
    def best_pair(self) -> tuple[int, int] | None:
        """The two of largest share that pass the limit. A lone one goes with the leading other axis."""
        passing = [
            axis
            for axis in np.argsort(-self.shares, kind="stable")[:2].tolist()
            if self.shares[axis] > self.limit
        ]
        return (passing[0], [*passing, int(passing[0] == 0)][1]) if passing else None


def find_class_separation(analysis: Analysis, progress: Progress = silent) -> ClassSeparation | None:
    """None unless there are two classes, one of them with two samples, and the axes have not seen them."""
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
    present, own = np.unique(codes[labelled], return_inverse=True)
    if not 1 < len(present) < len(labelled):
        return None
    shares = _between_class_shares(points, labelled, own, progress)
    if is_recording(analysis) or len(labelled) * points.shape[1] <= MAX_SHUFFLED_SCORES:
        design = make_study_design(analysis, labelled, "", progress)
        limit = critical_value(
            _largest_shuffled_shares(points[design.samples], codes[design.samples], design.scheme, progress)
        )
    else:  # so many samples are as good as normal
        from scipy.special import betaincinv

        limit = float(
            betaincinv(
                (len(present) - 1) / 2, (len(own) - len(present)) / 2, 1 - SIGNIFICANCE_LEVEL / len(shares)
            )
        )
    return ClassSeparation(shares, (len(present) - 1) / (len(own) - 1), limit)


def _largest_shuffled_shares(
    points: Array, codes: Array, null: PermutationScheme, progress: Progress
) -> Array:
    """For each shuffle of the classes, the largest of the axes' shares."""
    cloud, best = DistanceCoordinates(points - points.mean(axis=0), np.ones(points.shape[1])), list[Array]()
    totals = np.maximum(np.square(cloud.points).sum(axis=0), np.finfo(float).tiny)
    block = BLOCK_VALUES // 4 // max(len(codes), (codes.max() + 1) * points.shape[1])
    for orders in null.generate_permutations(LIMIT_PERMUTATIONS, max(1, block)):
        progress("Comparing the classes", 0, 0)
        sizes, means = cloud.centroids(codes[orders])
        best.append((np.einsum("bg,bgc->bc", sizes, np.square(means)) / totals).max(axis=1))
    return np.concatenate(best).clip(max=1)


def _between_class_shares(points: Array, labelled: Array, codes: Array, progress: Progress) -> Array:
    order, shares = labelled[np.argsort(codes, kind="stable")], np.zeros(points.shape[1])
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
    images: Array  # (7, *shape) the mean, moved along the axis by each of DEVIATIONS
    lowest: Array  # (n,) real samples, the lowest score first
    highest: Array  # (n,) the highest first; none is in both
    separation: ClassSeparation | None
    eigenimage: d.Tile | None = None
    color_bar: d.ColorBar | None = None  # of the eigenimage


def compute_sweep(analysis: Analysis, axis: int, extremes: int = 12, progress: Progress = silent) -> Sweep:
    column, along = analysis.coordinates.column(axis), axis_direction(analysis, axis)
    scores = np.array(SWEEP_DEVIATIONS) * column.std(ddof=1)
    pictures = np.stack([analysis.inputs.to_image(analysis.model.mean + score * along) for score in scores])
    order, count = np.argsort(column), min(extremes, len(column) // 2)
    return Sweep(
        analysis.coordinates,
        axis,
        pictures,
        order[:count].copy(),
        order[::-1][:count].copy(),
        find_class_separation(analysis, progress),
    )


def axis_direction(analysis: Analysis, axis: int) -> Array:
    """(D,) how the prepared values change for one unit along the axis; zero beyond the last axis."""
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
    found, name = (
        compute_sweep(analysis, view.component, progress=progress),
        analysis.coordinates.name(view.component),
    )
    if found.axis >= analysis.coordinates.count:
        return found
    if analysis.method.has_matrix_scores:  # a principal coordinate is none of the method's own axes
        change = analysis.contrast.select_channels(
            analysis.inputs.to_image(axis_direction(analysis, found.axis))
        )
        limit, colors = (
            float(np.nanmax(np.abs(change))) or 1,
            "color" if can_show_in_color(analysis) else "puor",
        )
        tile, bar = (
            d.Tile(signed_to_rgb(change, limit, colors), (name,)),
            signed_color_bar(colors, limit, "Change"),
        )
        return replace(found, eigenimage=tile, color_bar=bar)
    gallery = build_gallery(analysis, view, progress)
    return replace(
        found, eigenimage=d.Tile(gallery.image(found.axis + 1), (name,)), color_bar=gallery.color_bar
    )


TOOL = Tool(
    _compute_sweep_with_eigenimage,
    lambda analysis, view: (analysis.coordinates, analysis.classes, view.component, view.color_map),
    name="one_component",
)


def sweep_tiles(analysis: Analysis, found: Sweep) -> list[d.Tile]:
    steps = [f"{step:+}σ".replace("-", "−") if step else "Mean" for step in SWEEP_DEVIATIONS]
    if analysis.is_embedding:
        scores = found.coordinates.column(found.axis)
        scores = scores / (scores.std(ddof=1) or 1)
        places = np.linspace(scores.min(), scores.max(), len(SWEEP_DEVIATIONS))
        nearest = [int(np.abs(scores - place).argmin()) for place in places]
        return [
            d.Tile(thumbnail(analysis, one), (f"{scores[one]:+z.1f}σ".replace("-", "−"),)) for one in nearest
        ]
    return [values_tile(analysis, picture, step) for picture, step in zip(found.images, steps, strict=True)]


def sweep_title(analysis: Analysis) -> str:
    if analysis.is_embedding:
        return "Real images along it, with their scores in standard deviations (σ)"
    return "The mean, moved along it by standard deviations (σ)"


def draw_sweep_row(analysis: Analysis, found: Sweep) -> d.Drawing:
    """For the window: the eigenimage, and then the sweep."""
    tiles = (*filter(None, [found.eigenimage]), *sweep_tiles(analysis, found))
    return d.Drawing(
        d.ContactSheet(tiles), color_bar=found.color_bar, note=join_sentences(sweep_title(analysis))
    )


def extreme_tiles(analysis: Analysis, view: View, found: Sweep, samples: Array) -> d.Tiles:
    scores = found.coordinates.column(found.axis)
    return sample_tiles(analysis, view, samples, lambda at: [f"{scores[samples[at]]:+.3g}"], found)


def shares_text(found: Sweep) -> str:
    if found.axis >= found.coordinates.count:
        return found.coordinates.label(found.axis)
    between = ""
    if apart := found.separation:
        between = f", {format_percent(apart.shares[found.axis], 1)} of it between classes"
        between += f" (chance: up to {format_percent(apart.limit, 1)})"
    share = found.coordinates.shares[found.axis]
    return f"{found.coordinates.name(found.axis)}: {format_percent(share, 1)} of the variance{between}"


@TOOL.figure("component", "What a component means")
def sweep_figure(analysis: Analysis, view: View, found: Sweep) -> d.Drawing:
    ends = (
        extreme_tiles(analysis, view, found, end).first(len(SWEEP_DEVIATIONS))
        for end in (found.lowest, found.highest)
    )
    rows: list[list[d.Tile | None]] = [[*sweep_tiles(analysis, found)], *map(list[d.Tile | None], ends)]
    order: tuple[int, ...] = 0, 6, 3, 1, 5, 2, 4
    if found.eigenimage:
        rows = [[found.eigenimage, *rows[0]], *([None, *row] for row in rows[1:])]
        order = (0, *(column + 1 for column in order))
    sheet = arrange_in_rows(rows, ("Sweep", "Lowest", "Highest"), order=order)
    what = f"{sweep_title(analysis)}, and the {analysis.noun}s with its extreme scores"
    return sheet_drawing(
        analysis, sheet, shares_text(found), what, found.coordinates.note, color_bar=found.color_bar
    )


@TOOL.table("separation", "component,ratio,between_classes,chance,limit")
def separation_table(analysis: Analysis, view: View, found: Sweep) -> TableColumns:
    count = found.coordinates.count
    between = found.separation.shares if found.separation else np.full(count, np.nan)
    levels = (found.separation.chance, found.separation.limit) if found.separation else (np.nan, np.nan)
    return np.arange(1, count + 1), found.coordinates.shares, between, np.tile(levels, (count, 1))
