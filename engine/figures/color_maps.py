"""Conversion of arrays of values to RGB images, which have the shape (..., H, W, 3) and type uint8."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.figures import drawing as d

MISSING_GRAY = 128
"""NaN pixels, such as those outside the region, are shown in this grey."""

_TINTS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "magenta": (1, 0, 1)}

COLOR_MAPS = {
    # This is Cynthia Brewer's PuOr map: orange for negative values, purple for positive ones.
    "puor": "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b",
    "gray": "000000 ffffff",
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "inferno": "000004 320a5e 781c6d bc3754 ed6925 fbb61a fcffa4",
    "blues": "ffffff c6dbef 6baed6 2171b5 08306b",
}


@cache
def color_table(name: str) -> Array:
    """Return the map's colours, shape (255, 3), uint8. The odd length gives zero an entry of its own."""
    anchors = np.array([list(bytes.fromhex(code)) for code in COLOR_MAPS[name].split()])
    positions, anchor_positions = np.linspace(0, 1, 255), np.linspace(0, 1, len(anchors))
    return (
        np.stack([np.interp(positions, anchor_positions, channel) for channel in anchors.T], 1)
        .round()
        .astype(np.uint8)
    )


def apply_color_map(values: Array, low: float, high: float, color_map: str) -> Array:
    """Convert values (..., H, W) to RGB. `low` and `high` get the two ends of the colour map."""
    steps = np.clip((values - low) * (254 / (high - low or 1)) + 0.5, 0, 254)
    table = np.vstack([color_table(color_map), np.full(3, MISSING_GRAY, np.uint8)])
    # fmin sends NaN to the table's last row, which is grey.
    image: Array = table.take(np.fmin(steps, 255).astype(np.uint8), axis=0)
    return image


@dataclass(frozen=True)
class Contrast:
    """The pixel values that are shown as black and as white."""

    low: float
    high: float
    bands: tuple[str, ...] = ()  # The names of the channels. It is empty for grey and RGB images.
    channel: int | None = None  # The index of the only channel shown, or None to show all channels.
    channel_ranges: tuple[
        tuple[float, float], ...
    ] = ()  # The pair (black value, white value) of each channel, if the channels are scaled separately.

    @classmethod
    def from_pixels(cls, pixels: Array) -> Contrast:
        """Choose the black and white values from an evenly spaced subset of the images.

        With the dtype's full range, 12-bit data in 16-bit files would look black.
        """
        subset = pixels[:: max(1, len(pixels) // 200)]
        subset = subset[:, ::3, ::3] if subset.ndim > 2 and subset[0].size > 10_000 else subset
        # The pixels can hold NaN while a source is still being read.
        subset = np.nan_to_num(subset) if subset.dtype.kind == "f" else subset
        # Images of more than 8 bits often have a few hot pixels, which would make the rest look dark.
        low, high = (
            (subset.min(), subset.max()) if subset.itemsize == 1 else np.quantile(subset, (0.0002, 0.9998))
        )
        low, high = (subset.min(), subset.max()) if low == high else (low, high)
        scale = full_scale(pixels.dtype)
        return cls(float(low) / scale, float(high) / scale) if high > low else cls(0, 1)

    def for_channels(self, pixels: Array, bands: tuple[str, ...], channel: int | None) -> Contrast:
        """Return a contrast that shows one channel, or all of them if `channel` is None.

        Each channel gets its own range, because a faint channel would be invisible on a bright one's scale.
        """
        subset = pixels[:: max(1, len(pixels) // 50)]
        if channel is not None:
            planes = [subset[..., channel]]
        elif len(bands) > len(_TINTS):
            planes = [subset[:, ::2, ::2].mean(axis=3) / full_scale(pixels.dtype)]
        else:
            planes = [subset[..., at] for at in range(len(bands))]
        spans = tuple((one.low, one.high) for one in map(Contrast.from_pixels, planes))
        return Contrast(self.low, self.high, bands, channel, spans)

    @property
    def channel_note(self) -> str:
        """Say how the channels are shown. The text is empty for plain grey and RGB images."""
        if self.channel is not None:
            return f"Only {(self.bands or ('red', 'green', 'blue'))[self.channel]} is shown"
        if len(self.bands) > len(_TINTS):
            return f"The mean of the {len(self.bands):,} channels is shown"
        text = ", ".join(
            f"{band} is {tint}" for band, tint in zip(self.bands, _tint_names(len(self.bands)), strict=False)
        )
        return text[:1].upper() + text[1:]

    def select_channels(self, values: Array) -> Array:
        """Reduce an image to the chosen channel. The image has the shape (H, W) or (H, W, C).

        If no channel is chosen, keep them all. But if `_TINTS` has too few colours for the channels, return
        the mean of the channels.
        """
        if values.ndim == 3 and self.channel is not None:
            return values[..., self.channel]
        return values.mean(axis=2) if values.ndim == 3 and values.shape[2] > len(_TINTS) else values

    def to_rgb(self, image: Array) -> Array:
        """Convert pixel values, shape (H, W) or (H, W, C), to RGB.

        The values are clipped, because a reconstruction can go beyond the range from black to white.
        """
        image = self.select_channels(image)
        low, high = np.transpose(self.channel_ranges) if self.channel_ranges else (self.low, self.high)
        levels = np.clip((image - low) * (255 / (high - low)) + 0.5, 0, 255)
        if levels.ndim == 3 and levels.shape[2] != 3:
            levels = np.minimum(
                levels @ np.array([_TINTS[tint] for tint in _tint_names(levels.shape[2])]), 255
            )
        shown: Array = np.where(np.isnan(levels), MISSING_GRAY, levels).astype(np.uint8)
        return shown if shown.ndim == 3 else np.repeat(shown[:, :, None], 3, axis=2)


def _tint_names(count: int) -> tuple[str, ...]:
    """Choose a colour for each channel.

    If there are two channels, they get green and magenta. These colours add up to white, and colour-blind
    people can tell them apart.
    """
    return ("green", "magenta") if count == 2 else ("red", "green", "blue", "magenta")[:count]


def signed_to_rgb(values: Array, limit: float, color_map: str) -> Array:
    """Convert signed values, (H, W) or (H, W, C), to RGB on a scale that is symmetric about zero.

    If `color_map` is "color", the three channels are shown as red, green and blue, and zero is mid-grey. With
    any other map, each channel is drawn separately. The channels are then placed side by side, or one above
    another if the image is wide.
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
    """Make the colour bar for `signed_to_rgb`. The map "color" gets a grey bar, valid for each channel."""
    if color_map == "color":
        return d.ColorBar("gray", -limit, limit, f"{label}, in each channel")
    return d.ColorBar(color_map, -limit, limit, label)


def draw_bar_chart(values: Array, limit: float, size: int = 48) -> Array:
    """Draw a table's row or a component's loadings, shape (D,), as a small bar chart."""
    if len(values) > size:
        values = values[np.linspace(0, len(values) - 1, size).astype(int)]
    width = size // len(values)
    heights = np.repeat(np.clip(values / (limit or 1), -1, 1), width)
    if width > 2:
        heights[::width] = 0
    levels = np.linspace(1, -1, size + 1)[:, None]
    drawn = (levels * heights > 0) & (np.abs(levels) <= np.abs(heights))
    image = apply_color_map(np.where(drawn, 0.65 * np.sign(heights), 0), -1, 1, "puor")
    image = np.pad(image, ((3, 3), (3, 4), (0, 0)), constant_values=247)
    image[3 + size // 2] = 150
    return image
