"""Measures of how unlike a model's training samples a new one is."""

from functools import cached_property

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, blocks
from engine.core.setting_types import Rank
from engine.features.filters import blurred, cropped, grey, planes_of, shrunk
from engine.features.samples import Samples
from engine.methods.distances import hotelling
from engine.methods.model import Model
from engine.methods.neighbours.exact import nearest
from engine.methods.sampling import drawn

MEASURES = ("residual", "T²", "edges", "contrast", "worst patch")
PATCHES = 16  # a side
REFERENCES = 1_000
"""The most training samples whose edges a new one is compared with."""
SIDE, CELLS, DIRECTIONS = 48, 8, 8
CALIBRATING = "Calibrating on held-out samples"


def residual_spread(model: Model, k: Rank, samples: Samples, progress: Progress) -> Array | None:
    """(D,) the typical residual of a model's own samples at each pixel, relative to the whole's."""
    if len(samples.shape) == 1:
        return None
    some, squares = spread_draw(samples), np.zeros(samples.size)
    for part in blocks(len(some), rows_at_once(samples), CALIBRATING, progress):
        left = samples.values(some[part]) - model.rebuild(model.features(k)[some[part]])
        squares += np.einsum("ij,ij->j", left, left)
    return pooled(squares, samples.shape, float(model.energy[some].sum()))


def spread_draw(samples: Samples) -> Array:
    """Fewer of large pictures, whose patches each average many pixels."""
    return drawn(np.arange(len(samples)), int(np.clip(8 * samples.block_rows, 64, REFERENCES // 2)))


def reference_draw(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:REFERENCES]


def rows_at_once(samples: Samples) -> int:
    """Each block reads all the components, so that of large pictures must not be too small."""
    return max(min(256, samples.block_rows), min(32, 4 * samples.block_rows))


def pooled(squares: Array, shape: tuple[int, ...], energy: float) -> Array:
    """The spread, from squared residuals (D,): blurred, and with a floor for pixels that never vary."""
    if squares.sum() <= 1e-9 * energy:  # all components were kept
        return np.ones(len(squares))
    planes = blurred(squares.reshape(*shape[:2], -1).transpose(2, 0, 1), 1).transpose(1, 2, 0).ravel()
    return np.asarray(np.sqrt(planes / planes.mean() + 0.02))


def worst_patches(samples: Samples, left: Array, spread: Array) -> Array:
    """(n,) from squared residuals (n, D)."""
    relative = planes_of(samples, left * (1 / spread**2).astype(left.dtype))
    patches = shrunk(sum(relative.swapaxes(0, 1), start=left.dtype.type(0)), PATCHES) / samples.channels
    return np.asarray(np.sqrt(patches.max(axis=(1, 2))))


def contrasts(samples: Samples, values: Array) -> Array:
    inside = values if samples.flat_mask is None else values[:, samples.flat_mask]
    channels = (inside[:, first :: samples.channels].std(axis=1) for first in range(samples.channels))
    return np.asarray(sum(channels) / samples.channels)


def novelty(
    model: Model, k: Rank, samples: Samples, spread: Array | None, stage: str, progress: Progress
) -> Array:
    """(n, 5) by MEASURES: RMSE, Hotelling's T², the edges' distance, the contrast, the worst patch.

    The patch's residual is relative to the `spread`, and so shows a small defect, or ink where none ever is.
    What a table or a tiny picture lacks is 0.

    A smooth stranger, such as a hand among faces, is rebuilt better than a new face is, from
    ordinary scores. What gives it away is that its edges run as those of no training sample do. These are
    taken from the reconstructions, so that the model is all that is needed.
    """
    known, measures = model.features(k), np.zeros((len(samples), len(MEASURES)))
    features, edges = np.empty((len(samples), *known.shape[1:])), Edges(samples, model)
    patterns = []
    for part in blocks(len(samples), rows_at_once(samples), stage, progress):
        values = samples.values(part)
        features[part] = model.project(values, k)
        left = np.square(values - model.rebuild(features[part]))
        measures[part, 0] = np.sqrt(left.sum(axis=1) / samples.active_size)
        if spread is not None:
            measures[part, 4] = worst_patches(samples, left, spread)
        if edges.exist:
            patterns.append(edges.of(edges.small(values)))
            measures[part, 3] = contrasts(samples, values)
    measures[:, 1] = hotelling(features, known)
    if edges.exist:
        some = known[reference_draw(len(known))]
        parts = blocks(len(some), rows_at_once(samples), stage, progress)
        usual = np.concatenate([edges.of(edges.small(model.rebuild(some[part]))) for part in parts])
        measures[:, 2] = nearest(usual, np.concatenate(patterns), "euclidean", 1, progress, stage)[1][:, 0]
    return measures


class Edges:
    """Histograms of oriented gradients on a coarse grid, whatever the brightness and contrast."""

    def __init__(self, samples: Samples, model: Model) -> None:
        self.samples = samples
        self.faint = 1e-6 * np.sqrt(model.spectrum.total / samples.active_size)  # only rounding is fainter
        self.exist = len(samples.shape) > 1 and min(self._inside.shape) >= CELLS

    @cached_property
    def _inside(self) -> Array:
        """(h, w) bool, clear of the region's rim, which would be the strongest edge of every picture."""
        mask = self.samples.mask
        whole = np.ones(self.samples.shape[:2]) if mask is None else cropped(self.samples, mask).astype(float)
        full = np.pad(shrunk(whole, SIDE) > 1 - 1e-9, 1, "edge")
        inside: Array = full[:-2, 1:-1] & full[2:, 1:-1] & full[1:-1, :-2] & full[1:-1, 2:]
        return inside

    def small(self, values: Array) -> Array:
        """Prepared values (n, D) as grey pictures (n, h, w). This is linear."""
        return shrunk(grey(planes_of(self.samples, values)), SIDE)

    def of(self, small: Array) -> Array:
        """Small pictures as patterns (n, 512) of length 1, or 0 for a picture with no edges."""
        down, across = np.gradient(small, axis=(1, 2))
        strength = np.sqrt(down * down + across * across)
        weights = (self._inside & (strength > self.faint)) / np.maximum(strength, self.faint)
        cells = [
            shrunk(np.square(np.maximum(np.cos(angle) * across + np.sin(angle) * down, 0)) * weights, CELLS)
            for angle in np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
        ]
        energy = np.stack(cells, axis=1).reshape(len(small), -1)
        total = energy.sum(axis=1, keepdims=True)
        patterns: Array = np.sqrt(energy / np.where(total > 0, total, 1))
        return patterns
