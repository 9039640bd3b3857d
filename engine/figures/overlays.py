"""Outlines and heat maps that are painted over RGB images of shape (H, W, 3) and type uint8."""

import numpy as np

from engine.core.dataset import Array, Box
from engine.figures.color_maps import apply_color_map

# An image smaller than this is enlarged first, so that a line drawn on it looks thin.
MIN_OVERLAY_SIDE_PIXELS = 144
OUTLINE_RGB = 255, 128, 0


def resize_bilinear(values: Array, width: int, height: int) -> Array:
    """Resize a 2D array of numbers, or an RGB image, by bilinear interpolation."""
    from PIL import Image

    source = Image.fromarray(np.ascontiguousarray(values, np.uint8 if values.ndim == 3 else np.float32))
    return np.asarray(source.resize((width, height), Image.Resampling.BILINEAR))


def draw_outline(image: Array, cover: Array, faint: bool = False) -> Array:
    """Return a copy of the image with an outline around the area where `cover` is above 0.5.

    `cover` has the shape (h, w). If `faint` is True, the line only darkens the pixels, so that they stay
    visible.
    """
    factor = -(-MIN_OVERLAY_SIDE_PIXELS // max(image.shape[:2]))
    image = image.repeat(factor, axis=0).repeat(factor, axis=1)
    height, width = image.shape[:2]
    thickness = max(1, round(max(height, width) / (400 if faint else 200)))
    inside = np.pad(resize_bilinear(np.nan_to_num(cover), width, height) > 0.5, thickness)
    around = [
        inside[y : y + height, x : x + width]
        for y in (0, thickness, 2 * thickness)
        for x in (0, thickness, 2 * thickness)
    ]
    line = (around[4] if faint else np.any(around, axis=0)) & ~np.all(around, axis=0)
    image[line] = image[line] * 0.35 if faint else OUTLINE_RGB
    return image


def draw_heat_map(image: Array, box: Box, values: Array, low: float, high: float, color_map: str) -> Array:
    """Return the image in grey, with a coloured heat map stretched over the rectangle `box`.

    `values` holds the heat map, and has the shape (rows, columns).
    """
    scale = MIN_OVERLAY_SIDE_PIXELS * 1.5 / max(image.shape[:2])
    width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
    grey = resize_bilinear(image.mean(axis=2), width, height)[..., None].repeat(3, axis=2)
    left, top, right, bottom = (round(side * scale) for side in box)
    if (covered := grey[top:bottom, left:right]).size:
        covered += 0.7 * (
            apply_color_map(resize_bilinear(values, covered.shape[1], covered.shape[0]), low, high, color_map)
            - covered
        )
    return np.asarray(grey.round(), np.uint8)


def make_montage(rows: list[list[Array]]) -> Array:
    """Resize images of one shape to a small size, and join them into a grid with white gaps."""
    scale = MIN_OVERLAY_SIDE_PIXELS / max(rows[0][0].shape[:2])
    width, height = (max(1, round(side * scale)) for side in rows[0][0].shape[1::-1])
    gap = (0, 3), (0, 3), (0, 0)
    lines = [
        [np.pad(resize_bilinear(cell, width, height), gap, constant_values=255) for cell in row]
        for row in rows
    ]
    return np.vstack([np.hstack(line) for line in lines])[:-3, :-3]
