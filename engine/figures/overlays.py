"""Outlines and heat maps, painted over pictures (H, W, 3) uint8."""

import numpy as np

from engine.core.dataset import Array, Box
from engine.figures.color_maps import mapped

LEAST_SIDE = 144  # pixels; a smaller picture is enlarged, so that a line on it stays thin
OUTLINE = 255, 128, 0


def resized(values: Array, width: int, height: int) -> Array:
    """A plane of numbers, or a picture, by linear interpolation."""
    from PIL import Image

    image = Image.fromarray(np.ascontiguousarray(values, np.uint8 if values.ndim == 3 else np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def with_outline(picture: Array, cover: Array, faint: bool = False) -> Array:
    """With a line where `cover` (h, w) passes one half. A `faint` one leaves what is under it to be seen."""
    factor = -(-LEAST_SIDE // max(picture.shape[:2]))
    picture = picture.repeat(factor, axis=0).repeat(factor, axis=1)
    (height, width), reach = (
        picture.shape[:2],
        max(1, round(max(picture.shape[:2]) / (400 if faint else 200))),
    )
    inside = np.pad(resized(np.nan_to_num(cover), width, height) > 0.5, reach)
    around = [
        inside[y : y + height, x : x + width] for y in (0, reach, 2 * reach) for x in (0, reach, 2 * reach)
    ]
    line = (around[4] if faint else np.any(around, axis=0)) & ~np.all(around, axis=0)
    picture[line] = picture[line] * 0.35 if faint else OUTLINE
    return picture


def with_heat(picture: Array, box: Box, values: Array, low: float, high: float, color_map: str) -> Array:
    """The picture in grey, with `values` (rows, columns) spread over the `box` in colour."""
    scale = LEAST_SIDE * 1.5 / max(picture.shape[:2])
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    grey = resized(picture.mean(axis=2), width, height)[..., None].repeat(3, axis=2)
    left, top, right, bottom = (round(side * scale) for side in box)
    if (seen := grey[top:bottom, left:right]).size:
        seen += 0.7 * (mapped(resized(values, seen.shape[1], seen.shape[0]), low, high, color_map) - seen)
    return np.asarray(grey.round(), np.uint8)


def side_by_side(rows: list[list[Array]]) -> Array:
    """One picture of several that are alike in shape, each brought to a small size."""
    scale = LEAST_SIDE / max(rows[0][0].shape[:2])
    width, height = (max(1, round(side * scale)) for side in rows[0][0].shape[1::-1])
    gap = (0, 3), (0, 3), (0, 0)
    lines = [[np.pad(resized(one, width, height), gap, constant_values=255) for one in row] for row in rows]
    return np.vstack([np.hstack(line) for line in lines])[:-3, :-3]
