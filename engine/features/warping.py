"""Resampling of an original image under an affine map.

Pixel coordinates refer to corners, so the centre of the first pixel is at (0.5, 0.5).
"""

import math
from typing import Any

import numpy as np

from engine.core.dataset import Array, Box, OriginalImage, full_scale
from engine.features.filters import LUMA_WEIGHTS


def map_onto_box(box: Box, size: tuple[int, ...]) -> Array:
    """Return the affine matrix (3, 3) that maps an image of this width and height onto the box."""
    left, top, right, bottom = box
    return np.array([[(right - left) / size[0], 0, left], [0, (bottom - top) / size[1], top], [0, 0, 1]])


def required_size(matrix: Array, original_size: Array) -> tuple[int, int]:
    """Return the width and height that a loaded image needs, so that the warped result loses no detail.

    `matrix` maps the result's coordinates to the original image. The size never exceeds `original_size`.
    """
    steps = np.linalg.norm(matrix[:2, :2], axis=1)
    width, height = np.clip(np.ceil(original_size / steps - 1e-3), 1, original_size).astype(int).tolist()
    return width, height


def to_float_pixels(original: OriginalImage) -> Array:
    """Return the image as float32 pixel values (h, w, C). Missing pixels get the image's median value."""
    values = np.atleast_3d(original.pixels).astype(np.float32) / np.float32(full_scale(original.pixels.dtype))
    if original.pixels.dtype.kind == "f" and (missing := np.isnan(values)).any():
        values[missing] = 0 if missing.all() else np.median(values[~missing])
    return values


def channels_to_grey(values: Array, colored: bool = True) -> Array:
    """Convert an image (h, w, C) to grey (h, w, 1). Channels that are not colours get equal weights."""
    grey = (
        values @ LUMA_WEIGHTS.astype(np.float32) if colored and values.shape[2] == 3 else values.mean(axis=2)
    )
    return np.asarray(grey[..., None])


def warp_image(values: Array, box: Box, matrix: Array, size: tuple[int, int], fill: Any = 0.0) -> Array:
    """Resample an image to this width and height.

    The argument `values` (H, W, C) shows the part of the source image that lies inside `box`. `matrix` maps
    the result's coordinates to those of the source image. Pixels outside the image get the value `fill`.
    """
    from PIL import Image

    to_values = np.linalg.solve(map_onto_box(box, values.shape[1::-1]), matrix)
    if values.shape[1::-1] == size and np.allclose(to_values, np.eye(3), atol=1e-3):
        return values
    corners = to_values[:2] @ np.array([[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]])
    is_inside = corners.min() > -1e-3 and (corners.max(axis=1) < np.add(values.shape[1::-1], 1e-3)).all()
    # This map only crops and scales, so Pillow's `resize` is enough.
    if is_inside and to_values[0, 1] == to_values[1, 0] == 0 and (np.diag(to_values) > 0).all():
        left, top, right, bottom = corners.T[[0, 3]].clip(0, values.shape[1::-1]).ravel().tolist()
        planes = (
            Image.fromarray(np.ascontiguousarray(channel_image, np.float32))
            for channel_image in values.transpose(2, 0, 1)
        )
        return np.dstack(
            [
                np.asarray(channel_image.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom)))
                for channel_image in planes
            ]
        )
    steps = np.maximum(np.linalg.norm(to_values[:2, :2], axis=1), 1)
    low = np.floor(corners.min(axis=1) - 2 * steps).clip(0, values.shape[1::-1]).astype(int)
    high = np.ceil(corners.max(axis=1) + 2 * steps).clip(0, values.shape[1::-1]).astype(int)
    result = np.empty((*size[::-1], values.shape[2]), np.float32)
    result[...] = fills = np.broadcast_to(fill, values.shape[2])
    if (high <= low).any():
        return result
    # Pillow's affine transform has no antialiasing, so an image that shrinks is resized first.
    part = values[low[1] : high[1], low[0] : high[0]]
    smaller = tuple(math.ceil(side) for side in (high - low) / np.where(steps > 1.25, steps, 1))
    sampling = np.linalg.solve(map_onto_box((*low, *high), smaller), to_values)[:2].ravel().tolist()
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
