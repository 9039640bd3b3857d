"""Arrays as pictures: every function returns (..., H, W, 3) uint8."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.figures import drawing as d

OUTSIDE = 128
"""The grey of pixels outside the region, which are NaN."""

COLOR_MAPS = {
    # Cynthia Brewer's PuOr: orange for negative values, purple for positive ones.
    "puor": "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b",
    "gray": "000000 ffffff",
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "blues": "ffffff c6dbef 6baed6 2171b5 08306b",
}


@cache
def color_table(name: str) -> Array:
    """(255, 3) uint8; an odd length gives zero an entry of its own."""
    anchors = np.array([list(bytes.fromhex(code)) for code in COLOR_MAPS[name].split()])
    places, known = np.linspace(0, 1, 255), np.linspace(0, 1, len(anchors))
    return np.stack([np.interp(places, known, channel) for channel in anchors.T], 1).round().astype(np.uint8)


def mapped(values: Array, low: float, high: float, color_map: str) -> Array:
    """Values (..., H, W) through a colour map."""
    steps = np.clip((values - low) * (254 / (high - low or 1)) + 0.5, 0, 254)
    table = np.vstack([color_table(color_map), np.full(3, OUTSIDE, np.uint8)])
    picture: Array = table.take(
        np.fmin(steps, 255).astype(np.uint8), axis=0
    )  # fmin sends NaN to the last row
    return picture


@dataclass(frozen=True)
class Contrast:
    """The pixel values that are shown as black and as white."""

    low: float
    high: float

    @classmethod
    def fitted(cls, pixels: Array) -> "Contrast":
        """To a spread of the set, so that 12-bit data in 16-bit files are not shown as black."""
        some = pixels[:: max(1, len(pixels) // 200)]
        some = some[:, ::3, ::3] if some.ndim > 2 and some[0].size > 10_000 else some
        # Deep images often have a few hot pixels, which would leave the rest dark.
        low, high = (some.min(), some.max()) if some.itemsize == 1 else np.quantile(some, (0.0002, 0.9998))
        low, high = (some.min(), some.max()) if low == high else (low, high)
        scale = full_scale(pixels.dtype)
        return cls(float(low) / scale, float(high) / scale) if high > low else cls(0, 1)

    def show(self, picture: Array) -> Array:
        """One picture, (H, W) or (H, W, 3) in pixel values. It is clipped, as a reconstruction overshoots."""
        levels = np.clip((picture - self.low) * (255 / (self.high - self.low)) + 0.5, 0, 255)
        shown: Array = np.where(np.isnan(levels), OUTSIDE, levels).astype(np.uint8)
        return shown if shown.ndim == 3 else np.repeat(shown[:, :, None], 3, axis=2)


def signed(values: Array, limit: float, color_map: str) -> Array:
    """Signed values, (H, W) or (H, W, 3), on a scale that is symmetric about zero.

    In "color", mid-grey is zero and each channel moves up or down from it. In a colour map, the three
    channels stand side by side or, for a wide picture, one above another.
    """
    if color_map == "color":
        return Contrast(-limit, limit).show(values)
    if values.ndim == 3:
        axis = int(values.shape[0] >= values.shape[1])
        gap = np.full_like(values[:, :1, 0] if axis else values[:1, :, 0], np.nan)
        values = np.concatenate([values[..., 0], gap, values[..., 1], gap, values[..., 2]], axis)
    return mapped(values, -limit, limit, color_map)


def signed_bar(color_map: str, limit: float, label: str) -> d.ColorBar:
    """The colour bar for `signed`. In a colour picture, each channel runs from dark to bright."""
    if color_map == "color":
        return d.ColorBar("gray", -limit, limit, f"{label}, in each channel")
    return d.ColorBar(color_map, -limit, limit, label)


def bars(values: Array, limit: float, size: int = 48) -> Array:
    """A table's row or loadings (D,) as a small bar chart."""
    if len(values) > size:
        values = values[np.linspace(0, len(values) - 1, size).astype(int)]
    width = size // len(values)
    heights = np.repeat(np.clip(values / (limit or 1), -1, 1), width)
    if width > 2:
        heights[::width] = 0
    levels = np.linspace(1, -1, size + 1)[:, None]
    drawn = (levels * heights > 0) & (np.abs(levels) <= np.abs(heights))
    picture = mapped(np.where(drawn, 0.65 * np.sign(heights), 0), -1, 1, "puor")
    picture = np.pad(picture, ((3, 3), (3, 4), (0, 0)), constant_values=247)
    picture[3 + size // 2] = 150
    return picture
