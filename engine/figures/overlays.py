"""Outlines and heat maps, painted over pictures (H, W, 3) uint8."""

import numpy as np

from engine.core.dataset import Array, Box
from engine.figures.color_maps import apply_color_map

MIN_OVERLAY_SIDE_PIXELS = 144  # pixels; a smaller picture is enlarged, so that a line on it stays thin
OUTLINE_RGB = 255, 128, 0


def resize_bilinear(values: Array, width: int, height: int) -> Array:
    """A plane of numbers, or a picture, by linear interpolation."""
    from PIL import Image

    image = Image.fromarray(np.ascontiguousarray(values, np.uint8 if values.ndim == 3 else np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def draw_outline(picture: Array, cover: Array, faint: bool = False) -> Array:
    """With a line where `cover` (h, w) passes one half. A `faint` one leaves what is under it to be seen."""
    factor = -(-MIN_OVERLAY_SIDE_PIXELS // max(picture.shape[:2]))
    picture = picture.repeat(factor, axis=0).repeat(factor, axis=1)
    (height, width), reach = (
        picture.shape[:2],
        max(1, round(max(picture.shape[:2]) / (400 if faint else 200))),
    )
    inside = np.pad(resize_bilinear(np.nan_to_num(cover), width, height) > 0.5, reach)
    around = [
        inside[y : y + height, x : x + width] for y in (0, reach, 2 * reach) for x in (0, reach, 2 * reach)
    ]
    line = (around[4] if faint else np.any(around, axis=0)) & ~np.all(around, axis=0)
    picture[line] = picture[line] * 0.35 if faint else OUTLINE_RGB
    return picture


def draw_heat_map(picture: Array, box: Box, values: Array, low: float, high: float, color_map: str) -> Array:
    """The picture in grey, with `values` (rows, columns) spread over the `box` in colour."""
    scale = MIN_OVERLAY_SIDE_PIXELS * 1.5 / max(picture.shape[:2])
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    grey = resize_bilinear(picture.mean(axis=2), width, height)[..., None].repeat(3, axis=2)
    left, top, right, bottom = (round(side * scale) for side in box)
    if (seen := grey[top:bottom, left:right]).size:
        seen += 0.7 * (
            apply_color_map(resize_bilinear(values, seen.shape[1], seen.shape[0]), low, high, color_map)
            - seen
        )
    return np.asarray(grey.round(), np.uint8)


def make_montage(rows: list[list[Array]]) -> Array:
    """One picture of several that are alike in shape, each brought to a small size."""
    scale = MIN_OVERLAY_SIDE_PIXELS / max(rows[0][0].shape[:2])
    width, height = (max(1, round(side * scale)) for side in rows[0][0].shape[1::-1])
    gap = (0, 3), (0, 3), (0, 0)
    lines = [
        [np.pad(resize_bilinear(one, width, height), gap, constant_values=255) for one in row] for row in rows
    ]
    return np.vstack([np.hstack(line) for line in lines])[:-3, :-3]
