"""What the scatter's axes mean: PCA's components, or the principal coordinates of the 2D methods.

Pictures are pixel values in the samples' shape, unclipped, and NaN outside the region.
"""

from dataclasses import dataclass

import numpy as np

from engine.dataset import Array
from engine.methods.pca import Pca
from engine.progress import Progress, blocks, silent
from engine.result import Analysis
from engine.samples import BLOCK_VALUES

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
    scores: Array  # (7,) at DEVIATIONS
    pictures: Array  # (7, *shape) the mean, moved along the axis to each score
    lowest: Array  # (n,) real samples, the lowest score first
    highest: Array  # (n,) the highest first; none is in both


def sweep(analysis: Analysis, axis: int, extremes: int = 5) -> Sweep:
    column, direction = analysis.coordinates.column(axis), _direction(analysis, axis)
    scores = np.array(DEVIATIONS) * column.std(ddof=1)
    pictures = [analysis.samples.to_picture(analysis.model.mean + score * direction) for score in scores]
    order, count = np.argsort(column), min(extremes, len(column) // 2)
    return Sweep(scores, np.stack(pictures), order[:count], order[::-1][:count])


@dataclass(frozen=True, eq=False)
class Editor:
    """Sliders for one sample's leading scores. Make it once a sample; `picture` runs while dragging."""

    analysis: Analysis
    sample: int
    scores: Array  # (n,) the sample's own, on the first n axes
    deviations: Array  # (n,) the set's standard deviation on each
    rebuilt: Array  # (D,) prepared values at k
    directions: Array  # (n, D)

    @classmethod
    def of(cls, analysis: Analysis, sample: int, count: int = 8) -> "Editor":
        """With at most `count` scores: PCA has no more than k, as the rest play no part in the picture."""
        model = analysis.model
        points = analysis.coordinates.points[
            :, : min(count, *analysis.k) if isinstance(model, Pca) else count
        ]
        return cls(
            analysis,
            sample,
            points[sample].copy(),
            points.std(axis=0, ddof=1),
            model.rebuild_sample(analysis.samples, sample, analysis.k),
            np.stack([_direction(analysis, axis) for axis in range(points.shape[1])]),
        )

    def picture(self, scores: Array) -> Array:
        """The sample's reconstruction at k, with these (n,) in place of its own scores."""
        values = self.rebuilt + (scores - self.scores) @ self.directions
        return self.analysis.samples.to_picture(values, self.sample)


@dataclass(frozen=True, eq=False)
class Probe:
    picture: Array  # what the model makes at the point, with every other score at zero
    nearest: int  # the sample that is nearest in the plane


@dataclass(frozen=True, eq=False)
class Plane:
    """Two axes of the scatter. Make it once a pair; `probe` runs while dragging."""

    analysis: Analysis
    points: Array  # (2, N)
    directions: Array  # (2, D)

    @classmethod
    def of(cls, analysis: Analysis, across: int, up: int) -> "Plane":
        directions = np.stack([_direction(analysis, across), _direction(analysis, up)])
        points = np.stack([analysis.coordinates.column(across), analysis.coordinates.column(up)])
        # With one axis on both, a point stands for the mean of its two scores.
        return cls(analysis, points, directions / 2 if across == up else directions)

    def probe(self, x: float, y: float) -> Probe:
        values = self.analysis.model.mean + np.array([x, y]) @ self.directions
        squares = np.square(self.points[0] - x) + np.square(self.points[1] - y)
        return Probe(self.analysis.samples.to_picture(values), int(squares.argmin()))


def _direction(analysis: Analysis, axis: int) -> Array:
    """(D,) how the prepared values change for one unit along the axis; zero beyond the last axis."""
    model, coordinates = analysis.model, analysis.coordinates
    direction: Array
    if axis >= coordinates.count:
        direction = np.zeros_like(model.mean)
    elif isinstance(model, Pca):
        direction = model.axes[axis]
    else:
        unit = (np.arange(coordinates.count) == axis).astype(float)
        direction = model.rebuild(coordinates.features_at(unit, analysis.features))[0] - model.mean
    return direction
