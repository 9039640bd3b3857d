"""Bring one image to the working size and colour."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.core.progress import iter_blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import DecodeError, Size

# With the size "auto", an image with more pixels than this is shrunk.
MAX_AUTO_NATIVE_PIXELS = 100_000
# The size "auto" shrinks a large image until its longer side has this length.
AUTO_SIDE_PIXELS = 256
# These weights are from ITU-R BT.601, rounded as Pillow rounds them.
LUMA_WEIGHTS = np.array([19595, 38470, 7471]) / 65536
BLOCK_PIXELS = 1 << 20  # A large image is converted to floats in blocks of this size, to save memory.

_DECODER_SETTINGS = ("array", "axis_order", "sample_axis", "slice", "every", "plain", "reader_version")
COLORED = "colored"
FLATTENED_NOTE = "transparent in places and put on the background colour"


@dataclass(frozen=True)
class TargetFormat:
    """The size and colour mode that every image is converted to, and the decoding options."""

    size: Size
    color: str
    fit: str
    background: tuple[int, int, int]
    bands: int  # The number of channels of each image, or 0 for grey and RGB images.
    decoder_settings: Settings  # The settings that tell a decoder how to divide a stack into samples.
    # If this is true, integer pixels keep their values. Otherwise they are divided by their dtype's maximum.
    keeps_raw_values: bool = False
    is_single_file: bool = False  # Whether the source is one file. If it is, no other file may be read.

    @classmethod
    def from_settings(cls, settings: Settings, commonest: Size, bands: int = 0) -> TargetFormat:
        size = _working_size(settings.size, commonest)
        if size[0] * size[1] * max(1, bands / 3) > limits.MAX_WORKING_PIXELS:
            raise InputError(
                f"A working size of {size[0]}x{size[1]} is past the limit of "
                f"{limits.MAX_WORKING_PIXELS // 10**6} megapixels. Choose a smaller one (--size)."
            )
        decoder_settings = Settings(**{name: getattr(settings, name) for name in _DECODER_SETTINGS})
        return cls(
            size, settings.color, settings.fit, _parse_color(settings.background), bands, decoder_settings
        )

    def fraction_needed(self, size: Size) -> float:
        """Return the smallest scale, as a fraction of the full size, at which an image may be decoded.

        The image stays twice as large as the working size, so that our own filter can still antialias it.
        """
        return 2 * max(self.size[0] / size[0], self.size[1] / size[1])


def _working_size(choice: str, commonest: Size) -> Size:
    width, height = commonest
    if choice == "native" or (choice == "auto" and width * height <= MAX_AUTO_NATIVE_PIXELS):
        return commonest
    if choice == "auto":
        scale = AUTO_SIDE_PIXELS / max(commonest)
        return max(1, round(width * scale)), max(1, round(height * scale))
    width_text, _, height_text = choice.partition("x")
    return int(width_text), int(height_text)


def _parse_color(name: str) -> tuple[int, int, int]:
    if name == "white":  # This avoids importing Pillow for the default colour.
        return 255, 255, 255
    from PIL import ImageColor

    return ImageColor.getrgb(name)[:3]


def convert_to_target(
    pixels: Array, size: Size, target: TargetFormat, premultiplied: bool = False
) -> tuple[Array, list[str]]:
    """Convert an image to the target's size and colour, and keep its dtype.

    The input has shape (H, W), or (H, W, C) with 1 to 4 channels. The result has shape (h, w, 3) if its
    colour channels differ, and (h, w) otherwise. An image with bands (channels other than RGB) keeps all its
    bands, unless the target is grey. Missing pixels become NaN.

    `size` is the image's stored size, before its decoder shrank it. The returned list says which of `COLORED`
    and `FLATTENED_NOTE` apply to the image.
    """
    changes: list[str] = []
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        if target.decoder_settings.reads_plain_pages:
            raise DecodeError("it has NaN or infinite pixels")
        pixels = np.where(np.isfinite(pixels), pixels, np.nan)
    if target.bands:
        if target.color == "gray":
            pixels = round_to_dtype(pixels.mean(axis=2), pixels.dtype)
        return pixels if pixels.shape[1::-1] == target.size else _fit(pixels, size, target), changes
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        if not pixels[..., -1].min() >= full_scale(pixels.dtype):
            pixels = _flatten_alpha(pixels, _scale_color(target.background, pixels.dtype), premultiplied)
            changes.append(FLATTENED_NOTE)
        else:
            pixels = pixels[..., :-1]
    if pixels.ndim == 3:
        if _channels_differ(pixels):
            changes.append(COLORED)
            pixels = _to_gray(pixels) if target.color == "gray" else pixels
        else:
            pixels = pixels[..., 0]
    if pixels.shape[1::-1] != target.size:
        pixels = _fit(pixels, size, target)
    return pixels, changes


def round_to_dtype(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert values to a dtype. For an integer dtype, round and clip them first."""
    if dtype.kind != "f":
        values = np.clip(np.rint(values, dtype=np.float64), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _scale_color(color: tuple[int, int, int], dtype: np.dtype[Any]) -> Array:
    """Scale an 8-bit colour to the range of a dtype. The shape is (3,), or (1,) for a shade of grey."""
    return round_to_dtype(
        np.array(color[: 1 if len(set(color)) == 1 else 3]) / 255 * full_scale(dtype), dtype
    )


def _channels_differ(pixels: Array) -> bool:
    # We compare a sparse grid of pixels first, which is enough to recognise most colour images.
    return pixels.shape[2] == 3 and any(
        not np.array_equal(part[..., 0], part[..., other], equal_nan=part.dtype.kind == "f")
        for part in (pixels[::16, ::16], pixels)
        for other in (1, 2)
    )


def _flatten_alpha(pixels: Array, fill_color: Array, premultiplied: bool) -> Array:
    height, width, channels = pixels.shape
    flat = np.empty((height, width, max(channels - 1, len(fill_color))), pixels.dtype)
    for rows in iter_blocks(height, BLOCK_PIXELS // width):
        color, alpha = pixels[rows, :, :-1], np.clip(pixels[rows, :, -1:] / full_scale(pixels.dtype), 0, 1)
        flat[rows] = round_to_dtype(
            (color if premultiplied else color * alpha) + fill_color * (1 - alpha), pixels.dtype
        )
    return flat


def _to_gray(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        from PIL import Image

        return np.asarray(Image.fromarray(np.ascontiguousarray(pixels)).convert("L"))
    rows = iter_blocks(len(pixels), BLOCK_PIXELS // pixels.shape[1])
    return np.concatenate(
        [round_to_dtype((pixels[part] * LUMA_WEIGHTS).sum(axis=2), pixels.dtype) for part in rows]
    )


def size_to_fit_inside(size: Size, target: Size) -> Size:
    """Return the size of an image that is scaled, without cropping, to fit inside the target size."""
    scale = min(target[0] / size[0], target[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _fit(pixels: Array, size: Size, target: TargetFormat) -> Array:
    (width, height), (new_width, new_height) = size, target.size
    if target.fit == "crop":
        scale = max(new_width / width, new_height / height)
        return resample(pixels, target.size, (new_width / scale / width, new_height / scale / height))
    inner = size_to_fit_inside(size, target.size)
    if target.fit == "stretch" or inner == target.size:
        return resample(pixels, target.size)
    small = np.atleast_3d(resample(pixels, inner))
    fill_color = _scale_color(target.background, pixels.dtype)
    if target.fit == "extend":
        fill_color = _border_color(small)
    elif (target.color == "gray" or target.bands) and len(fill_color) == 3:
        fill_color = _to_gray(fill_color[None, None])[0]
    padded = np.empty((new_height, new_width, max(small.shape[2], len(fill_color))), pixels.dtype)
    padded[:] = fill_color
    left, top = (new_width - inner[0]) // 2, (new_height - inner[1]) // 2
    padded[top : top + inner[1], left : left + inner[0]] = small
    return padded if padded.shape[2] > 1 else padded[..., 0]


def _border_color(pixels: Array) -> Array:
    """Return the median colour of the outermost pixels of an (H, W, C) image, with shape (C,).

    Padding with this colour adds little contrast to the image.
    """
    border_pixels = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    border_pixels = border_pixels[np.isfinite(border_pixels).all(axis=1)]
    return round_to_dtype(
        np.median(border_pixels, axis=0) if len(border_pixels) else np.full(pixels.shape[2], np.nan),
        pixels.dtype,
    )


def resample(pixels: Array, size: Size, middle: tuple[float, float] = (1, 1)) -> Array:
    """Resize an image to `size`, with antialiasing.

    The image is first cropped around its centre. The argument `middle` gives the fractions of the width and
    of the height to keep.
    """
    from PIL import Image

    height, width = pixels.shape[:2]
    left, top = max(0, width * (1 - middle[0]) / 2), max(0, height * (1 - middle[1]) / 2)
    box = left, top, width - left, height - top

    def resized(plane: Array) -> Array:
        image = Image.fromarray(plane)
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3))

    if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,)):
        return resized(np.ascontiguousarray(pixels))
    if pixels.ndim == 3:
        return np.stack(
            [resample(pixels[..., channel], size, middle) for channel in range(pixels.shape[2])], axis=2
        )
    values = pixels.astype(np.float32, order="C")
    if pixels.dtype.kind == "f" and not (known := ~np.isnan(values)).all():
        # We average only the pixels that have a value. Otherwise one NaN would spread to every pixel that the
        # filter reaches.
        weights, sums = resized(known.astype(np.float32)), resized(np.where(known, values, np.float32(0)))
        values = np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0.5)
    else:
        values = resized(values)
    if pixels.dtype.kind == "f" and not ((pixels < 0).any() or (pixels > 1).any()):
        # The bicubic filter can give values outside the input range. Integer images are clipped to their
        # range, so we also clip float images whose range is 0 to 1.
        values = np.clip(values, 0, 1)
    return round_to_dtype(values, pixels.dtype)
