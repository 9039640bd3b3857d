"""Resample a whole picture under an affine map. A pixel's centre lies half a pixel from its corner."""

import math
from typing import Any

import numpy as np

from engine.core.dataset import Array, Box, OriginalImage, full_scale
from engine.features.filters import LUMA_WEIGHTS


def map_onto_box(box: Box, size: tuple[int, ...]) -> Array:
    """(3, 3) from the x and y of a picture of this width and height to those of the box that it covers."""
    left, top, right, bottom = box
    return np.array([[(right - left) / size[0], 0, left], [0, (bottom - top) / size[1], top], [0, 0, 1]])


def required_size(matrix: Array, own: Array) -> tuple[int, int]:
    """The size at which a picture of its `own` size has a pixel for each of the map's."""
    steps = np.linalg.norm(matrix[:2, :2], axis=1)
    width, height = np.clip(np.ceil(own / steps - 1e-3), 1, own).astype(int).tolist()
    return width, height


def to_float_pixels(whole: OriginalImage) -> Array:
    """(h, w, C) float32 pixel values. One without a value gets the typical one."""
    values = np.atleast_3d(whole.pixels).astype(np.float32) / np.float32(full_scale(whole.pixels.dtype))
    if whole.pixels.dtype.kind == "f" and (gaps := np.isnan(values)).any():
        values[gaps] = 0 if gaps.all() else np.median(values[~gaps])
    return values


def channels_to_grey(values: Array, colored: bool = True) -> Array:
    """(h, w, C) as (h, w, 1). Channels that are no colours count alike."""
    grey = (
        values @ LUMA_WEIGHTS.astype(np.float32) if colored and values.shape[2] == 3 else values.mean(axis=2)
    )
    return np.asarray(grey[..., None])


def warp_image(values: Array, box: Box, matrix: Array, size: tuple[int, int], fill: Any = 0.0) -> Array:
    """(h, w, C) from `values` (H, W, C) that cover `box`. `matrix` leads from the result to the source."""
    from PIL import Image

    inner = np.linalg.solve(map_onto_box(box, values.shape[1::-1]), matrix)
    if values.shape[1::-1] == size and np.allclose(inner, np.eye(3), atol=1e-3):
        return values
    corners = inner[:2] @ np.array([[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]])
    within = corners.min() > -1e-3 and (corners.max(axis=1) < np.add(values.shape[1::-1], 1e-3)).all()
    if within and inner[0, 1] == inner[1, 0] == 0 and (np.diag(inner) > 0).all():  # only cropped and scaled
        left, top, right, bottom = corners.T[[0, 3]].clip(0, values.shape[1::-1]).ravel().tolist()
        planes = (Image.fromarray(np.ascontiguousarray(one, np.float32)) for one in values.transpose(2, 0, 1))
        return np.dstack(
            [
                np.asarray(one.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom)))
                for one in planes
            ]
        )
    steps = np.maximum(np.linalg.norm(inner[:2, :2], axis=1), 1)
    low = np.floor(corners.min(axis=1) - 2 * steps).clip(0, values.shape[1::-1]).astype(int)
    high = np.ceil(corners.max(axis=1) + 2 * steps).clip(0, values.shape[1::-1]).astype(int)
    result = np.empty((*size[::-1], values.shape[2]), np.float32)
    result[...] = fills = np.broadcast_to(fill, values.shape[2])
    if (high <= low).any():
        return result
    # An affine transform only samples, so what is to shrink is filtered first.
    part = values[low[1] : high[1], low[0] : high[0]]
    smaller = tuple(math.ceil(side) for side in (high - low) / np.where(steps > 1.25, steps, 1))
    sampling = np.linalg.solve(map_onto_box((*low, *high), smaller), inner)[:2].ravel().tolist()
    for channel in range(values.shape[2]):
        plane = Image.fromarray(np.ascontiguousarray(part[..., channel], np.float32))
        plane = plane.resize((smaller[0], smaller[1]), Image.Resampling.BICUBIC).transform(
            size,
            Image.Transform.AFFINE,
            sampling,
            Image.Resampling.BILINEAR,
            fillcolor=float(fills[channel]),
        )
        result[..., channel] = np.asarray(plane)
    return result
