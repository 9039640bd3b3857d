"""What the scatter's axes mean: PCA's components, or the principal coordinates of the 2D methods.

Pictures are pixel values in the samples' shape, unclipped, and NaN outside the region.
"""

from dataclasses import dataclass

import numpy as np

from engine.analysis.tiling import in_rows, picture_tile, sample_tiles, sheet_drawing
from engine.analysis.tool import Columns, Tool
from engine.analysis.view import View
from engine.core.dataset import Array
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent
from engine.figures import drawing as d
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.result import Analysis

DEVIATIONS = (-3, -2, -1, 0, 1, 2, 3)


@dataclass(frozen=True, eq=False)
class Separation:
    shares: Array  # (c,) of each axis's variance over the labelled samples, the part between class means
    best_pair: tuple[int, int]  # the two axes of largest share, the better first; (0, 1) with one axis


def separation(analysis: Analysis, progress: Progress = silent) -> Separation | None:
    """None unless there are two classes, one of them with two samples."""
    codes, points = analysis.classes.codes, analysis.coordinates.points
    labelled = np.flatnonzero(codes >= 0)
    labelled = labelled[np.argsort(codes[labelled], kind="stable")]
    _, starts, sizes = np.unique(codes[labelled], return_index=True, return_counts=True)
    if len(sizes) < 2 or sizes.max() < 2:
        return None
    shares = np.zeros(points.shape[1])
    for part in blocks(len(shares), BLOCK_VALUES // len(labelled), "Comparing the classes", progress):
        scores = points[labelled, part]
        scores -= scores.mean(axis=0)
        between = (1 / sizes) @ np.square(np.add.reduceat(scores, starts))
        total = np.einsum("ij,ij->j", scores, scores)
        np.divide(between, total, out=shares[part], where=total > 0)
    first, second = [*np.argsort(-shares, kind="stable").tolist(), 1][:2]
    return Separation(np.minimum(shares, 1), (first, second))


@dataclass(frozen=True, eq=False)
class Sweep:
    coordinates: Coordinates
    axis: int
    pictures: Array  # (7, *shape) the mean, moved along the axis by each of DEVIATIONS
    lowest: Array  # (n,) real samples, the lowest score first
    highest: Array  # (n,) the highest first; none is in both
    separation: Separation | None


def sweep(analysis: Analysis, axis: int, extremes: int = 12, progress: Progress = silent) -> Sweep:
    column, along = analysis.coordinates.column(axis), direction(analysis, axis)
    scores = np.array(DEVIATIONS) * column.std(ddof=1)
    pictures = np.stack(
        [analysis.samples.to_picture(analysis.model.mean + score * along) for score in scores]
    )
    order, count = np.argsort(column), min(extremes, len(column) // 2)
    return Sweep(
        analysis.coordinates,
        axis,
        pictures,
        order[:count],
        order[::-1][:count],
        separation(analysis, progress),
    )


def direction(analysis: Analysis, axis: int) -> Array:
    """(D,) how the prepared values change for one unit along the axis; zero beyond the last axis."""
    model, coordinates = analysis.model, analysis.coordinates
    change: Array
    if axis >= coordinates.count:
        change = np.zeros_like(model.mean)
    elif not model.method.matrices:
        change = model.axes[axis]
    else:
        unit = (np.arange(coordinates.count) == axis).astype(float)
        change = model.rebuild(coordinates.features_at(unit, analysis.features))[0] - model.mean
    return change


TOOL = Tool(
    lambda analysis, view, progress: sweep(analysis, view.component, progress=progress),
    lambda analysis, view: (analysis.coordinates, analysis.classes, view.component),
)


def swept(analysis: Analysis, found: Sweep) -> list[d.Tile]:
    steps = [f"{step:+}σ".replace("-", "−") if step else "Mean" for step in DEVIATIONS]
    return [
        picture_tile(analysis, picture, step) for picture, step in zip(found.pictures, steps, strict=True)
    ]


def extreme_tiles(analysis: Analysis, view: View, found: Sweep, samples: Array) -> d.Tiles:
    scores = found.coordinates.column(found.axis)
    return sample_tiles(analysis, view, samples, lambda at: [f"{scores[samples[at]]:+.3g}"], found)


def shares_text(found: Sweep) -> str:
    if found.axis >= found.coordinates.count:
        return found.coordinates.label(found.axis)
    between = f", {found.separation.shares[found.axis]:.0%} of it between classes" if found.separation else ""
    share = found.coordinates.shares[found.axis]
    return f"{found.coordinates.name(found.axis)}: {share:.1%} of the variance{between}"


@TOOL.figure("component", "What a component means")
def sweep_figure(analysis: Analysis, view: View, found: Sweep) -> d.Drawing:
    ends = (
        extreme_tiles(analysis, view, found, end).first(len(DEVIATIONS))
        for end in (found.lowest, found.highest)
    )
    sheet = in_rows([swept(analysis, found), *ends], ("Sweep", "Lowest", "Highest"))
    what = f"The mean moved along it by standard deviations, and the {analysis.noun}s with its extreme scores"
    return sheet_drawing(analysis, sheet, shares_text(found), what, found.coordinates.note)


@TOOL.table("separation", "component,ratio,between_classes")
def separation_table(analysis: Analysis, view: View, found: Sweep) -> Columns:
    count = found.coordinates.count
    between = found.separation.shares if found.separation else np.full(count, np.nan)
    return np.arange(1, count + 1), found.coordinates.shares, between
