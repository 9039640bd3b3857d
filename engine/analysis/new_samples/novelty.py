"""Measures of how unlike a model's training samples a new one is."""

from functools import cached_property

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.features.filters import (
    crop_to_region,
    downsample,
    gaussian_blur,
    planes_to_grey,
    to_cropped_planes,
)
from engine.features.samples import Samples
from engine.methods.distances import hotelling_t2
from engine.methods.model import Model
from engine.methods.neighbours.exact import find_nearest
from engine.methods.sampling import subsample

MEASURES = ("residual", "T²", "edges", "contrast", "worst patch")
PATCHES_PER_SIDE = 16  # a side
MAX_REFERENCE_SAMPLES = 1_000
"""The most training samples whose edges a new one is compared with."""
EDGE_IMAGE_SIDE_PIXELS, EDGE_CELLS_PER_SIDE, EDGE_DIRECTIONS = 48, 8, 8
CALIBRATING = "Calibrating on held-out samples"


def residual_spread(model: Model, k: Rank, samples: Samples, progress: Progress) -> Array | None:
    """(D,) the typical residual of a model's own samples at each pixel, relative to the whole's."""
    if len(samples.shape) == 1:
        return None
    some, squares = choose_spread_samples(samples), np.zeros(samples.size)
    for part in iter_blocks(len(some), rows_per_block(samples), CALIBRATING, progress):
        left = samples.values(some[part]) - model.rebuild(model.training_scores(k)[some[part]])
        squares += np.einsum("ij,ij->j", left, left)
    return smooth_spread(squares, samples.shape, float(model.energy[some].sum()))


def choose_spread_samples(samples: Samples) -> Array:
    """Fewer of large pictures, whose patches each average many pixels."""
    return subsample(
        np.arange(len(samples)), int(np.clip(8 * samples.block_rows, 64, MAX_REFERENCE_SAMPLES // 2))
    )


def choose_reference_samples(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MAX_REFERENCE_SAMPLES]


def rows_per_block(samples: Samples) -> int:
    """Each block reads all the components, so that of large pictures must not be too small."""
    return max(min(256, samples.block_rows), min(32, 4 * samples.block_rows))


def smooth_spread(squares: Array, shape: tuple[int, ...], energy: float) -> Array:
    """The spread, from squared residuals (D,): blurred, and with a floor for pixels that never vary."""
    if squares.sum() <= 1e-9 * energy:  # all components were kept
        return np.ones(len(squares))
    planes = gaussian_blur(squares.reshape(*shape[:2], -1).transpose(2, 0, 1), 1).transpose(1, 2, 0).ravel()
    return np.asarray(np.sqrt(planes / planes.mean() + 0.02))


def worst_patches(samples: Samples, left: Array, spread: Array) -> Array:
    """(n,) from squared residuals (n, D)."""
    relative = to_cropped_planes(samples, left * (1 / spread**2).astype(left.dtype))
    patches = (
        downsample(sum(relative.swapaxes(0, 1), start=left.dtype.type(0)), PATCHES_PER_SIDE)
        / samples.channels
    )
    return np.asarray(np.sqrt(patches.max(axis=(1, 2))))


def contrasts(samples: Samples, values: Array) -> Array:
    inside = values if samples.flat_mask is None else values[:, samples.flat_mask]
    channels = (inside[:, first :: samples.channels].std(axis=1) for first in range(samples.channels))
    return np.asarray(sum(channels) / samples.channels)


def measure_novelty(
    model: Model, k: Rank, samples: Samples, spread: Array | None, stage: str, progress: Progress
) -> Array:
    """(n, 5) by MEASURES: RMSE, Hotelling's T², the edges' distance, the contrast, the worst patch.

    The patch's residual is relative to the `spread`, and so shows a small defect, or ink where none ever is.
    What a table or a tiny picture lacks is 0.

    A smooth stranger, such as a hand among faces, is rebuilt better than a new face is, from
    ordinary scores. What gives it away is that its edges run as those of no training sample do. These are
    taken from the reconstructions, so that the model is all that is needed.
    """
    known, measures = model.training_scores(k), np.zeros((len(samples), len(MEASURES)))
    features, edges = np.empty((len(samples), *known.shape[1:])), EdgeDescriptor(samples, model)
    patterns = []
    for part in iter_blocks(len(samples), rows_per_block(samples), stage, progress):
        values = samples.values(part)
        features[part] = model.project(values, k)
        left = np.square(values - model.rebuild(features[part]))
        measures[part, 0] = np.sqrt(left.sum(axis=1) / samples.active_size)
        if spread is not None:
            measures[part, 4] = worst_patches(samples, left, spread)
        if edges.is_usable:
            patterns.append(edges.describe(edges.shrink(values)))
            measures[part, 3] = contrasts(samples, values)
    measures[:, 1] = hotelling_t2(features, known)
    if edges.is_usable:
        some = known[choose_reference_samples(len(known))]
        parts = iter_blocks(len(some), rows_per_block(samples), stage, progress)
        usual = np.concatenate([edges.describe(edges.shrink(model.rebuild(some[part]))) for part in parts])
        measures[:, 2] = find_nearest(usual, np.concatenate(patterns), "euclidean", 1, progress, stage)[1][
            :, 0
        ]
    return measures


class EdgeDescriptor:
    """Histograms of oriented gradients on a coarse grid, whatever the brightness and contrast."""

    def __init__(self, samples: Samples, model: Model) -> None:
        self.samples = samples
        self.min_strength = 1e-6 * np.sqrt(
            model.spectrum.total / samples.active_size
        )  # only rounding is fainter
        self.is_usable = len(samples.shape) > 1 and min(self._inside.shape) >= EDGE_CELLS_PER_SIDE

    @cached_property
    def _inside(self) -> Array:
        """(h, w) bool, clear of the region's rim, which would be the strongest edge of every picture."""
        mask = self.samples.mask
        whole = (
            np.ones(self.samples.shape[:2])
            if mask is None
            else crop_to_region(self.samples, mask).astype(float)
        )
        full = np.pad(downsample(whole, EDGE_IMAGE_SIDE_PIXELS) > 1 - 1e-9, 1, "edge")
        inside: Array = full[:-2, 1:-1] & full[2:, 1:-1] & full[1:-1, :-2] & full[1:-1, 2:]
        return inside

    def shrink(self, values: Array) -> Array:
        """Prepared values (n, D) as grey pictures (n, h, w). This is linear."""
        return downsample(planes_to_grey(to_cropped_planes(self.samples, values)), EDGE_IMAGE_SIDE_PIXELS)

    def describe(self, small: Array) -> Array:
        """Small pictures as patterns (n, 512) of length 1, or 0 for a picture with no edges."""
        down, across = np.gradient(small, axis=(1, 2))
        strength = np.sqrt(down * down + across * across)
        weights = (self._inside & (strength > self.min_strength)) / np.maximum(strength, self.min_strength)
        cells = [
            downsample(
                np.square(np.maximum(np.cos(angle) * across + np.sin(angle) * down, 0)) * weights,
                EDGE_CELLS_PER_SIDE,
            )
            for angle in np.arange(EDGE_DIRECTIONS) * 2 * np.pi / EDGE_DIRECTIONS
        ]
        energy = np.stack(cells, axis=1).reshape(len(small), -1)
        total = energy.sum(axis=1, keepdims=True)
        patterns: Array = np.sqrt(energy / np.where(total > 0, total, 1))
        return patterns
