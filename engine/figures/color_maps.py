"""Arrays as pictures: every function returns (..., H, W, 3) uint8."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.figures import drawing as d

MISSING_GRAY = 128
"""The grey of pixels outside the region, which are NaN."""

_TINTS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "magenta": (1, 0, 1)}

COLOR_MAPS = {
    # Cynthia Brewer's PuOr: orange for negative values, purple for positive ones.
    "puor": "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b",
    "gray": "000000 ffffff",
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "inferno": "000004 320a5e 781c6d bc3754 ed6925 fbb61a fcffa4",
    "blues": "ffffff c6dbef 6baed6 2171b5 08306b",
}


@cache
def color_table(name: str) -> Array:
    """(255, 3) uint8; an odd length gives zero an entry of its own."""
    anchors = np.array([list(bytes.fromhex(code)) for code in COLOR_MAPS[name].split()])
    places, known = np.linspace(0, 1, 255), np.linspace(0, 1, len(anchors))
    return np.stack([np.interp(places, known, channel) for channel in anchors.T], 1).round().astype(np.uint8)


def apply_color_map(values: Array, low: float, high: float, color_map: str) -> Array:
    """Values (..., H, W) through a colour map."""
    steps = np.clip((values - low) * (254 / (high - low or 1)) + 0.5, 0, 254)
    table = np.vstack([color_table(color_map), np.full(3, MISSING_GRAY, np.uint8)])
    picture: Array = table.take(
        np.fmin(steps, 255).astype(np.uint8), axis=0
    )  # fmin sends NaN to the last row
    return picture


@dataclass(frozen=True)
class Contrast:
    """The pixel values that are shown as black and as white."""

    low: float
    high: float
    bands: tuple[str, ...] = ()  # the channels' names, if they are no colours
    channel: int | None = None  # the one that is shown; None for all together
    channel_ranges: tuple[
        tuple[float, float], ...
    ] = ()  # black and white for each channel that is shown on its own

    @classmethod
    def from_pixels(cls, pixels: Array) -> Contrast:
        """To a spread of the set, so that 12-bit data in 16-bit files are not shown as black."""
        some = pixels[:: max(1, len(pixels) // 200)]
        some = some[:, ::3, ::3] if some.ndim > 2 and some[0].size > 10_000 else some
        some = np.nan_to_num(some) if some.dtype.kind == "f" else some  # while a source is being read
        # Deep images often have a few hot pixels, which would leave the rest dark.
        low, high = (some.min(), some.max()) if some.itemsize == 1 else np.quantile(some, (0.0002, 0.9998))
        low, high = (some.min(), some.max()) if low == high else (low, high)
        scale = full_scale(pixels.dtype)
        return cls(float(low) / scale, float(high) / scale) if high > low else cls(0, 1)

    def for_channels(self, pixels: Array, bands: tuple[str, ...], channel: int | None) -> Contrast:
        """One channel, or all. A faint channel would be lost on the scale of a bright one."""
        some = pixels[:: max(1, len(pixels) // 50)]
        if channel is not None:
            planes = [some[..., channel]]
        elif len(bands) > len(_TINTS):
            planes = [some[:, ::2, ::2].mean(axis=3) / full_scale(pixels.dtype)]
        else:
            planes = [some[..., at] for at in range(len(bands))]
        spans = tuple((one.low, one.high) for one in map(Contrast.from_pixels, planes))
        return Contrast(self.low, self.high, bands, channel, spans)

    @property
    def channel_note(self) -> str:
        """What a reader must know of the channels in a picture; empty for grey and colour."""
        if self.channel is not None:
            return f"Only {(self.bands or ('red', 'green', 'blue'))[self.channel]} is shown"
        if len(self.bands) > len(_TINTS):
            return f"The mean of the {len(self.bands):,} channels is shown"
        text = ", ".join(
            f"{band} is {tint}" for band, tint in zip(self.bands, _tint_names(len(self.bands)), strict=False)
        )
        return text[:1].upper() + text[1:]

    def select_channels(self, values: Array) -> Array:
        """Of (H, W[, C]), the one channel that is shown, the mean of many, or else all."""
        if values.ndim == 3 and self.channel is not None:
            return values[..., self.channel]
        return values.mean(axis=2) if values.ndim == 3 and values.shape[2] > len(_TINTS) else values

    def to_rgb(self, picture: Array) -> Array:
        """One picture, (H, W[, C]) in pixel values. It is clipped, as a reconstruction overshoots."""
        picture = self.select_channels(picture)
        low, high = np.transpose(self.channel_ranges) if self.channel_ranges else (self.low, self.high)
        levels = np.clip((picture - low) * (255 / (high - low)) + 0.5, 0, 255)
        if levels.ndim == 3 and levels.shape[2] != 3:
            levels = np.minimum(
                levels @ np.array([_TINTS[tint] for tint in _tint_names(levels.shape[2])]), 255
            )
        shown: Array = np.where(np.isnan(levels), MISSING_GRAY, levels).astype(np.uint8)
        return shown if shown.ndim == 3 else np.repeat(shown[:, :, None], 3, axis=2)


def _tint_names(count: int) -> tuple[str, ...]:
    """Green and magenta add up to white, and colour-blind readers can tell them apart."""
    return ("green", "magenta") if count == 2 else ("red", "green", "blue", "magenta")[:count]


def signed_to_rgb(values: Array, limit: float, color_map: str) -> Array:
    """Signed values, (H, W) or (H, W, C), on a scale that is symmetric about zero.

    In "color", mid-grey is zero and each of three channels moves up or down from it. In a colour map, the
    channels stand side by side or, for a wide picture, one above another.
    """
    if color_map == "color":
        return Contrast(-limit, limit).to_rgb(values)
    if values.ndim == 3:
        axis = int(values.shape[0] >= values.shape[1])
        gap = np.full_like(values[:, :1, 0] if axis else values[:1, :, 0], np.nan)
        values = np.concatenate(
            [part for plane in np.moveaxis(values, 2, 0) for part in (gap, plane)][1:], axis
        )
    return apply_color_map(values, -limit, limit, color_map)


def signed_color_bar(color_map: str, limit: float, label: str) -> d.ColorBar:
    """The colour bar for `signed_to_rgb`. In a colour picture, each channel runs from dark to bright."""
    if color_map == "color":
        return d.ColorBar("gray", -limit, limit, f"{label}, in each channel")
    return d.ColorBar(color_map, -limit, limit, label)


def draw_bar_chart(values: Array, limit: float, size: int = 48) -> Array:
    """A table's row or loadings (D,) as a small bar chart."""
    if len(values) > size:
        values = values[np.linspace(0, len(values) - 1, size).astype(int)]
    width = size // len(values)
    heights = np.repeat(np.clip(values / (limit or 1), -1, 1), width)
    if width > 2:
        heights[::width] = 0
    levels = np.linspace(1, -1, size + 1)[:, None]
    drawn = (levels * heights > 0) & (np.abs(levels) <= np.abs(heights))
    picture = apply_color_map(np.where(drawn, 0.65 * np.sign(heights), 0), -1, 1, "puor")
    picture = np.pad(picture, ((3, 3), (3, 4), (0, 0)), constant_values=247)
    picture[3 + size // 2] = 150
    return picture
