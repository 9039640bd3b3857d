"""From a data set's pixels to the samples that are analysed: alignment, region, normalisation, scaling."""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.progress import Progress, blocks, silent
from engine.core.values import Region
from engine.errors import Curable, InputError
from engine.features.samples import Samples
from engine.settings import Settings

ALIGNMENT_ROUNDS = 4


def prepare(
    pixels: Array,
    rows: Array | None,
    settings: Settings,
    progress: Progress = silent,
    reference: Array | None = None,
    earlier: Samples | None = None,
    valid: Array | None = None,
) -> Samples:
    """These rows of `pixels`, prepared. New images are given the `reference` of the training samples.

    An `earlier` preparation of the same rows spares aligning them again. Only `valid` pixels (H, W) are used.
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
        return scaled(samples, reference, progress)
    mask = mask_of(settings.region, valid, samples.shape)
    if settings.align and earlier is not None and earlier.shifts is not None:
        samples = replace(earlier, offset=None, gain=None)
    elif settings.align:
        samples = _aligned(samples, reference, progress)
    samples = replace(samples, mask=mask)
    return _normalised(samples, progress) if settings.normalize else samples


def mask_of(region: Region | None, valid: Array | None, shape: tuple[int, ...]) -> Array | None:
    """(H, W) bool: the pixels that are analysed. None for all."""
    mask = valid if region is None else region_mask(region, shape) & (True if valid is None else valid)
    if mask is not None and valid is not None and not mask.any():
        raise Curable(
            f"No pixel{' of the region' * bool(region)} has a value in all the images. "
            "Fill the gaps in (--missing mean), or leave out the images that have most.",
            "Fill the Gaps In",
            missing="mean",
        )
    return mask


def scaled(samples: Samples, reference: Array | None, progress: Progress) -> Samples:
    """A table in standard deviations from each column's mean. The `reference` holds both."""
    parts = list(blocks(len(samples), samples.block_rows))
    if reference is None:
        # About the first row, a constant column is exactly zero, and rounding is not blown up.
        first = samples.values([0])[0]
        mean = first + sum((samples.values(part) - first).sum(axis=0) for part in parts) / len(samples)
        squares = sum(np.square(samples.values(part) - mean).sum(axis=0) for part in parts)
        deviation = np.sqrt(squares / (len(samples) - 1))
        reference = np.stack([mean, np.where(deviation > 0, deviation, 1)])
    values = allocate((len(samples), samples.size), np.float64)
    for part in parts:
        progress("Scaling the columns", part.start, len(samples))
        values[part] = (samples.values(part) - reference[0]) / reference[1]
    return Samples(values, reference=reference)


def region_mask(region: Region, shape: tuple[int, ...]) -> Array:
    """(H, W) bool: the pixels whose centres lie inside."""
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


def levels(pictures: Array) -> tuple[Array, Array]:
    """For values (n, pixels, channels): each channel's mean (n, channels) and 1 / RMS about them (n,)."""
    offset = np.einsum("npc->nc", pictures) / pictures.shape[1]
    centred = pictures - offset[:, None]
    rms = np.sqrt(np.einsum("npc,npc->n", centred, centred) / centred[0].size)
    # A blank image has no contrast to even out; what rounding leaves must not be blown up.
    return offset, 1 / np.where(rms > 1e-12 * np.abs(offset).max(axis=1), rms, 1)


def _normalised(samples: Samples, progress: Progress) -> Samples:
    offset, gain = np.empty((len(samples), samples.channels)), np.empty(len(samples))
    for part in blocks(len(samples), samples.block_rows, "Evening out brightness and contrast", progress):
        pictures = samples.pictures(part).reshape(part.stop - part.start, -1, samples.channels)
        offset[part], gain[part] = levels(
            pictures if samples.mask is None else pictures[:, samples.mask.ravel()]
        )
    return replace(samples, offset=offset, gain=gain)


def standardised(pictures: Array) -> Array:
    """Pictures (n, H, W[, 3]) as (n, H, W, channels) float32, with zero means and unit RMS."""
    flat = pictures.reshape(len(pictures), pictures.shape[1] * pictures.shape[2], -1)
    offset, gain = levels(flat)
    result: Array = ((flat - offset[:, None]) * gain[:, None, None]).astype(np.float32)
    return result.reshape(*pictures.shape[:3], -1)


def best_shifts(images: Array, reference: Array) -> Array:
    """(n, 2) the moves down and right that correlate standardised images best with `reference`."""
    size = images.shape[1:3]
    cross = np.fft.rfft2(images, axes=(1, 2)).conj() * np.fft.rfft2(reference, axes=(0, 1))
    correlation = np.fft.irfft2(np.einsum("nhwc->nhw", cross), s=size).reshape(len(images), -1)
    peaks = np.stack(np.unravel_index(correlation.argmax(axis=1), size), axis=1)
    half = np.array(size) // 2
    shifts: Array = (peaks + half) % size - half
    return shifts


def shifted(images: Array, shifts: Array) -> Array:
    """Images (n, H, W, ...) moved by whole pixels. The edge is repeated into the room that this leaves."""
    height, width = images.shape[1:3]
    rows = np.clip(np.arange(height) - shifts[:, :1], 0, height - 1)
    columns = np.clip(np.arange(width) - shifts[:, 1:], 0, width - 1)
    moved: Array = images[np.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None, :]]
    return moved


def _aligned(samples: Samples, reference: Array | None, progress: Progress) -> Samples:
    count, step = len(samples), max(1, samples.block_rows // 4)
    if reference is None:
        # Each round aligns with the mean of the round before, which grows sharper. The last round is the
        # one below, so that training images and new ones meet the very same reference.
        for done in range(ALIGNMENT_ROUNDS):
            total = np.zeros((*samples.shape[:2], samples.channels))
            for part in blocks(count, step):
                progress("Aligning", done * count + part.start, (ALIGNMENT_ROUNDS + 1) * count)
                images = standardised(samples.pictures(part))
                if reference is not None:
                    images = shifted(images, best_shifts(images, reference))
                total += images.sum(axis=0)
            reference = (total / count).astype(np.float32)
    assert reference is not None
    pixels, shifts = allocate((count, *samples.shape), samples.pixels.dtype), np.empty((count, 2), int)
    for part in blocks(count, step):
        progress("Aligning", ALIGNMENT_ROUNDS * count + part.start, (ALIGNMENT_ROUNDS + 1) * count)
        shifts[part] = best_shifts(standardised(samples.pictures(part)), reference)
        pixels[part] = shifted(samples.stored(part).reshape(-1, *samples.shape), shifts[part])
    return Samples(pixels, shifts=shifts, reference=reference)
