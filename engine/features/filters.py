"""Cropping, downsampling and blurring of images.

The quality checks work on small, smooth copies, so that their cost does not depend on the working size.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.features.samples import Rows, Samples

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def to_cropped_planes(samples: Samples, values: Array) -> Array:
    """Reshape prepared values (n, D) to (n, channels, h, w), and crop them to the region."""
    return crop_to_region(samples, values.reshape(len(values), *samples.shape[:2], -1).transpose(0, 3, 1, 2))


def crop_to_region(samples: Samples, planes: Array) -> Array:
    """Crop planes (..., H, W) to the bounding box of the region."""
    if samples.mask is None:
        return planes
    rows, columns = (np.flatnonzero(samples.mask.any(axis=axis)) for axis in (1, 0))
    return planes[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def downsample_samples(samples: Samples, rows: Rows, side: int) -> Array:
    """Return the prepared values (n, channels, h, w), reduced to at most `side` pixels in each direction."""
    return downsample(to_cropped_planes(samples, samples.values(rows)), side)


def planes_to_grey(planes: Array) -> Array:
    """Convert planes (n, channels, h, w) to grey images (n, h, w)."""
    if planes.shape[1] != 3:
        return planes.mean(axis=1) if planes.shape[1] > 1 else planes[:, 0]
    luma: Array = np.einsum("nchw,c->nhw", planes, LUMA_WEIGHTS.astype("f" if planes.dtype == "f" else float))
    return luma


def downsample(planes: Array, side: int) -> Array:
    """Reduce planes (..., h, w) to at most `side` pixels in each direction, with antialiasing."""
    height, width = planes.shape[-2:]
    if height > side:
        planes = _triangle_weights(height, side, planes.dtype) @ np.ascontiguousarray(planes)
    return planes @ _triangle_weights(width, side, planes.dtype).T if width > side else planes


def gaussian_blur(planes: Array, sigma: float) -> Array:
    """Blur planes (..., h, w) with a Gaussian whose standard deviation is `sigma` pixels."""
    down, across = (_gaussian_weights(side, sigma, planes.dtype) for side in planes.shape[-2:])
    smooth: Array = down @ (planes.reshape(-1, len(across)) @ across.T).reshape(planes.shape)
    return smooth


@lru_cache(16)
def _triangle_weights(before: int, after: int, dtype: np.dtype[Any]) -> Array:
    """Return the matrix that resamples one axis with a triangle filter.

    The argument `before` is the old length of the axis, and `after` is its new length. The matrix has the
    shape (after, before).
    """
    offsets = (np.arange(before) + 0.5) * after / before - (np.arange(after)[:, None] + 0.5)
    weights = np.maximum(0, 1 - np.abs(offsets))
    normalised: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(
        dtype if dtype == "f" else float
    )
    return normalised


@lru_cache(16)
def _gaussian_weights(size: int, sigma: float, dtype: np.dtype[Any]) -> Array:
    """Return the matrix (size, size) that blurs one axis with a Gaussian."""
    offsets = np.abs(np.arange(size) - np.arange(size)[:, None]) / sigma
    # The tails are set to zero, because arithmetic with subnormal numbers is slow.
    weights = np.exp(-np.square(np.minimum(offsets, 5)) / 2) * (offsets < 5)
    normalised: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(
        dtype if dtype == "f" else float
    )
    return normalised
