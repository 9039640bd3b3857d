"""The preparation of a data set's pixels for analysis: alignment, region, normalisation and scaling."""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.progress import Progress, iter_blocks, silent
from engine.core.setting_types import Region
from engine.errors import FixableInputError, InputError
from engine.features.alignment import align_images
from engine.features.samples import Samples, measure_offset_and_gain
from engine.settings import Settings


def prepare(
    pixels: Array,
    rows: Array | None,
    settings: Settings,
    progress: Progress = silent,
    training: Samples | None = None,
    earlier: Samples | None = None,
    valid: Array | None = None,
) -> Samples:
    """Prepare these rows of `pixels` as the settings say.

    If `training` is given, the rows are new samples. They are then aligned or scaled in the same way as the
    training samples. The argument `earlier` may hold the same rows from a previous call, so that their
    alignment can be reused. `valid` is a boolean mask (H, W) of the pixels that may be used.
    """
    samples = Samples(pixels, rows)
    if pixels.ndim == 2 and (settings.align or settings.normalize or settings.region):
        raise InputError(
            "Normalising, aligning and regions apply to images, and this is a table. Turn them off."
        )
    if settings.scale and pixels.ndim > 2:
        raise InputError(
            "Scaling applies to a table's columns, and these are images. Turn it off, or normalise."
        )
    if settings.scale:
        return scale_columns(samples, None if training is None else training.column_scaling, progress)
    mask = build_analysis_mask(settings.region, valid, samples.shape)
    if settings.align and earlier is not None and earlier.shifts is not None:
        samples = replace(earlier, offset=None, gain=None)
    elif settings.align:
        samples = align_images(samples, None if training is None else training.alignment, progress)
    samples = replace(samples, mask=mask)
    return _normalise(samples, progress) if settings.normalize else samples


def build_analysis_mask(region: Region | None, valid: Array | None, shape: tuple[int, ...]) -> Array | None:
    """Return the boolean mask (H, W) of the pixels that are analysed, or None if all of them are."""
    mask = valid
    if region is not None:
        inside = region_mask(region, shape)
        mask = inside if valid is None else inside & valid
    if mask is not None and valid is not None and not mask.any():
        raise FixableInputError(
            f"No pixel{' of the region' if region else ''} has a value in all the images. "
            "Fill the gaps in (--missing mean), or leave out the images that have most.",
            "Fill the Gaps In",
            missing="mean",
        )
    return mask


def scale_columns(samples: Samples, scaling: Array | None, progress: Progress) -> Samples:
    """Standardise a table's columns.

    `scaling` (2, D) holds the means and standard deviations to use. If it is None, they are measured.
    """
    parts = list(iter_blocks(len(samples), samples.block_rows))
    if scaling is None:
        # Subtract the first row before measuring, so that a constant column has a deviation of exactly zero.
        # Otherwise, the column's rounding errors would be scaled up to unit variance.
        first = samples.values([0])[0]
        mean = first + sum((samples.values(part) - first).sum(axis=0) for part in parts) / len(samples)
        squares = sum(np.square(samples.values(part) - mean).sum(axis=0) for part in parts)
        deviation = np.sqrt(squares / (len(samples) - 1))
        scaling = np.stack([mean, np.where(deviation > 0, deviation, 1)])
    values = allocate((len(samples), samples.size), np.float64)
    for part in parts:
        progress("Scaling the columns", part.start, len(samples))
        values[part] = (samples.values(part) - scaling[0]) / scaling[1]
    return Samples(values, column_scaling=scaling)


def region_mask(region: Region, shape: tuple[int, ...]) -> Array:
    """Return a boolean mask (H, W) of the pixels whose centres lie inside the region."""
    height, width = shape[:2]
    if region.x + region.width > width or region.y + region.height > height:
        raise InputError(
            f"The region {region} reaches outside the images, which are analysed at {width}x{height}. "
            "Give X,Y,WIDTH,HEIGHT in pixels of that size."
        )
    across = (2 * (np.arange(width) + 0.5 - region.x) / region.width - 1) ** 2
    down = (2 * (np.arange(height)[:, None] + 0.5 - region.y) / region.height - 1) ** 2
    mask: Array = (across + down if region.shape == "ellipse" else np.maximum(across, down)) <= 1
    return mask


def _normalise(samples: Samples, progress: Progress) -> Samples:
    offset = np.empty((len(samples), samples.channels))
    gain = np.empty(len(samples))
    for part in iter_blocks(
        len(samples), samples.block_rows, "Evening out brightness and contrast", progress
    ):
        images = samples.images(part).reshape(part.stop - part.start, -1, samples.channels)
        offset[part], gain[part] = measure_offset_and_gain(
            images if samples.mask is None else images[:, samples.mask.ravel()]
        )
    return replace(samples, offset=offset, gain=gain)
