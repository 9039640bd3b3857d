"""Small, smooth copies of images, on which findings cost the same whatever the working size."""

from functools import lru_cache
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.features.samples import Rows, Samples

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def to_cropped_planes(samples: Samples, values: Array) -> Array:
    """Prepared values (n, D) as (n, channels, h, w), cropped to the region."""
    return crop_to_region(samples, values.reshape(len(values), *samples.shape[:2], -1).transpose(0, 3, 1, 2))


def crop_to_region(samples: Samples, planes: Array) -> Array:
    """(..., H, W) cut to the rectangle around the region."""
    if samples.mask is None:
        return planes
    rows, columns = (np.flatnonzero(samples.mask.any(axis=axis)) for axis in (1, 0))
    return planes[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def downsample_samples(samples: Samples, rows: Rows, side: int) -> Array:
    """(n, channels, h, w) prepared values, at most `side` pixels each way."""
    return downsample(to_cropped_planes(samples, samples.values(rows)), side)


def planes_to_grey(planes: Array) -> Array:
    """(n, channels, h, w) as (n, h, w)."""
    if planes.shape[1] != 3:
        return planes.mean(axis=1) if planes.shape[1] > 1 else planes[:, 0]
    luma: Array = np.einsum("nchw,c->nhw", planes, LUMA_WEIGHTS.astype("f" if planes.dtype == "f" else float))
    return luma


def downsample(planes: Array, side: int) -> Array:
    """(..., h, w) with antialiasing, to at most `side` pixels each way."""
    height, width = planes.shape[-2:]
    if height > side:
        planes = _triangle_weights(height, side, planes.dtype) @ np.ascontiguousarray(planes)
    return planes @ _triangle_weights(width, side, planes.dtype).T if width > side else planes


def gaussian_blur(planes: Array, sigma: float) -> Array:
    """(..., h, w) under a Gaussian of `sigma` pixels."""
    down, across = (_gaussian_weights(side, sigma, planes.dtype) for side in planes.shape[-2:])
    smooth: Array = down @ (planes.reshape(-1, len(across)) @ across.T).reshape(planes.shape)
    return smooth


@lru_cache(16)
def _triangle_weights(before: int, after: int, kind: np.dtype[Any]) -> Array:
    gaps = (np.arange(before) + 0.5) * after / before - (np.arange(after)[:, None] + 0.5)
    weights = np.maximum(0, 1 - np.abs(gaps))
    tents: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(kind if kind == "f" else float)
    return tents


@lru_cache(16)
def _gaussian_weights(size: int, sigma: float, kind: np.dtype[Any]) -> Array:
    gaps = np.abs(np.arange(size) - np.arange(size)[:, None]) / sigma
    weights = np.exp(-np.square(np.minimum(gaps, 5)) / 2) * (gaps < 5)  # no slow subnormal numbers
    bells: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(kind if kind == "f" else float)
    return bells
