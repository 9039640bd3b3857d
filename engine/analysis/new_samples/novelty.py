"""Measures of how much a new sample differs from a model's training samples."""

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
PATCHES_PER_SIDE = 16
MAX_REFERENCE_SAMPLES = 1_000
"""A new sample's edges are compared with those of at most this many training samples."""
EDGE_IMAGE_SIDE_PIXELS = 48
EDGE_CELLS_PER_SIDE = 8
EDGE_DIRECTIONS = 8
CALIBRATING = "Calibrating on held-out samples"


def residual_spread(model: Model, k: Rank, samples: Samples, progress: Progress) -> Array | None:
    """Return the spread, which is the training samples' typical residual at each pixel.

    It is relative to the average over all pixels, and has shape (D,). The result is None for a table.
    """
    if len(samples.shape) == 1:
        return None
    subset, squares = choose_spread_samples(samples), np.zeros(samples.size)
    for part in iter_blocks(len(subset), rows_per_block(samples), CALIBRATING, progress):
        residuals = samples.values(subset[part]) - model.rebuild(model.training_scores(k)[subset[part]])
        squares += np.einsum("ij,ij->j", residuals, residuals)
    return smooth_spread(squares, samples.shape, float(model.energy[subset].sum()))


def choose_spread_samples(samples: Samples) -> Array:
    """Choose random samples for `residual_spread`.

    Large images need fewer samples, because the residuals are averaged over patches of many pixels.
    """
    return subsample(
        np.arange(len(samples)), int(np.clip(8 * samples.block_rows, 64, MAX_REFERENCE_SAMPLES // 2))
    )


def choose_reference_samples(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MAX_REFERENCE_SAMPLES]


def rows_per_block(samples: Samples) -> int:
    """Return the number of samples to process in one block.

    Tiny blocks would be slow, because all components are read again for each block.
    """
    return max(min(256, samples.block_rows), min(32, 4 * samples.block_rows))


def smooth_spread(squares: Array, shape: tuple[int, ...], energy: float) -> Array:
    """Convert squared residuals, shape (D,), to the spread that `residual_spread` describes.

    The result is blurred. It also has a lower limit, because some pixels never vary.
    """
    if squares.sum() <= 1e-9 * energy:  # All components were kept, so there is no residual.
        return np.ones(len(squares))
    planes = gaussian_blur(squares.reshape(*shape[:2], -1).transpose(2, 0, 1), 1).transpose(1, 2, 0).ravel()
    return np.asarray(np.sqrt(planes / planes.mean() + 0.02))


def worst_patches(samples: Samples, squared_residuals: Array, spread: Array) -> Array:
    """Return the residual of each sample's worst patch, relative to `spread`.

    `squared_residuals` has shape (n, D).
    """
    relative = to_cropped_planes(samples, squared_residuals * (1 / spread**2).astype(squared_residuals.dtype))
    patches = (
        downsample(sum(relative.swapaxes(0, 1), start=squared_residuals.dtype.type(0)), PATCHES_PER_SIDE)
        / samples.channels
    )
    return np.asarray(np.sqrt(patches.max(axis=(1, 2))))


def contrasts(samples: Samples, values: Array) -> Array:
    """Return each sample's standard deviation inside the analysed region, averaged over the channels."""
    inside = values if samples.flat_mask is None else values[:, samples.flat_mask]
    channels = (inside[:, first :: samples.channels].std(axis=1) for first in range(samples.channels))
    return np.asarray(sum(channels) / samples.channels)


def measure_novelty(
    model: Model, k: Rank, samples: Samples, spread: Array | None, stage: str, progress: Progress
) -> Array:
    """Return the MEASURES of each sample, shape (n, 5).

    They are the RMSE, Hotelling's T², the edge distance, the contrast and the worst patch's residual. A
    measure that does not apply to a table or a tiny image is 0.

    A patch's residual is divided by `spread`, the typical residual at each pixel. This reveals small
    defects, and marks in areas that are usually blank.

    The edge distance finds smooth outliers, such as a hand among faces. The hand has ordinary scores and is
    rebuilt better than a new face, but its edge directions match no training sample. The edges of the
    training samples are taken from their reconstructions, so that only the model is needed.
    """
    known, measures = model.training_scores(k), np.zeros((len(samples), len(MEASURES)))
    scores, edges = np.empty((len(samples), *known.shape[1:])), EdgeDescriptor(samples, model)
    patterns = []
    for part in iter_blocks(len(samples), rows_per_block(samples), stage, progress):
        values = samples.values(part)
        scores[part] = model.project(values, k)
        squared_residuals = np.square(values - model.rebuild(scores[part]))
        measures[part, 0] = np.sqrt(squared_residuals.sum(axis=1) / samples.active_size)
        if spread is not None:
            measures[part, 4] = worst_patches(samples, squared_residuals, spread)
        if edges.is_usable:
            patterns.append(edges.describe(edges.shrink(values)))
            measures[part, 3] = contrasts(samples, values)
    measures[:, 1] = hotelling_t2(scores, known)
    if edges.is_usable:
        subset = known[choose_reference_samples(len(known))]
        parts = iter_blocks(len(subset), rows_per_block(samples), stage, progress)
        reference_patterns = np.concatenate(
            [edges.describe(edges.shrink(model.rebuild(subset[part]))) for part in parts]
        )
        measures[:, 2] = find_nearest(
            reference_patterns, np.concatenate(patterns), "euclidean", 1, progress, stage
        )[1][:, 0]
    return measures


class EdgeDescriptor:
    """Histograms of oriented gradients on a coarse grid. They do not depend on brightness or contrast."""

    def __init__(self, samples: Samples, model: Model) -> None:
        self.samples = samples
        self.min_strength = 1e-6 * np.sqrt(
            model.spectrum.total / samples.active_size
        )  # Weaker gradients are only rounding errors.
        self.is_usable = len(samples.shape) > 1 and min(self._inside.shape) >= EDGE_CELLS_PER_SIDE

    @cached_property
    def _inside(self) -> Array:
        """Return a mask of the analysed region without its border, with shape (h, w).

        The border is left out because it would be the strongest edge in the image.
        """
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
        """Convert prepared values (n, D) to small grey images (n, h, w). The conversion is linear."""
        return downsample(planes_to_grey(to_cropped_planes(self.samples, values)), EDGE_IMAGE_SIDE_PIXELS)

    def describe(self, small: Array) -> Array:
        """Return each small image's descriptor, shape (n, 512).

        Its norm is 1, or 0 if the image has no edges.
        """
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
