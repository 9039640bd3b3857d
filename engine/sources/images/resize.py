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

MAX_AUTO_NATIVE_PIXELS = 100_000
AUTO_SIDE_PIXELS = 256
LUMA_WEIGHTS = np.array([19595, 38470, 7471]) / 65536  # ITU-R 601, rounded as Pillow rounds it
BLOCK_PIXELS = 1 << 20  # bounds the floating-point copies of a large image

_DECODER_SETTINGS = ("array", "axis_order", "sample_axis", "slice", "every", "plain", "reader_version")
COLORED = "colored"
FLATTENED_NOTE = "transparent in places and put on the background colour"


@dataclass(frozen=True)
class TargetFormat:
    size: Size
    color: str
    fit: str
    background: tuple[int, int, int]
    bands: int  # the channels of each image, if those are no colours
    decoder_settings: Settings  # for what they say about stacks
    keeps_raw_values: bool = (
        False  # whether integers are taken as they are, not as fractions of their type's maximum
    )
    is_single_file: bool = False  # whether the source is one file, so that no file beside it may be read

    @classmethod
    def from_settings(cls, settings: Settings, commonest: Size, bands: int = 0) -> TargetFormat:
        size = _working_size(settings.size, commonest)
        if size[0] * size[1] * max(1, bands / 3) > limits.MAX_WORKING_PIXELS:
            raise InputError(
                f"A working size of {size[0]}x{size[1]} is past the limit of "
                f"{limits.MAX_WORKING_PIXELS // 10**6} megapixels. Choose a smaller one (--size)."
            )
        reading = Settings(**{name: getattr(settings, name) for name in _DECODER_SETTINGS})
        return cls(size, settings.color, settings.fit, _parse_color(settings.background), bands, reading)

    def fraction_needed(self, size: Size) -> float:
        """How far a decoder may shrink an image: to twice the working size, which leaves room to filter."""
        return 2 * max(self.size[0] / size[0], self.size[1] / size[1])


def _working_size(choice: str, commonest: Size) -> Size:
    width, height = commonest
    if choice == "native" or (choice == "auto" and width * height <= MAX_AUTO_NATIVE_PIXELS):
        return commonest
    if choice == "auto":
        scale = AUTO_SIDE_PIXELS / max(commonest)
        return max(1, round(width * scale)), max(1, round(height * scale))
    across, _, down = choice.partition("x")
    return int(across), int(down)


def _parse_color(name: str) -> tuple[int, int, int]:
    if name == "white":  # the default is not worth importing Pillow for
        return 255, 255, 255
    from PIL import ImageColor

    return ImageColor.getrgb(name)[:3]


def convert_to_target(
    pixels: Array, size: Size, target: TargetFormat, premultiplied: bool = False
) -> tuple[Array, list[str]]:
    """(H, W) or (H, W, 1 to 4) as (h, w), or (h, w, 3) if its channels differ, in the same type.

    The target's bands all stay, unless it is grey. A pixel without a value is NaN.
    `size` is the image's own, before any shrinking by its decoder.
    Also says which of `COLORED` and `FLATTENED_NOTE` the image was.
    """
    facts: list[str] = []
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        if target.decoder_settings.reads_plain_pages:
            raise DecodeError("it has NaN or infinite pixels")
        pixels = np.where(np.isfinite(pixels), pixels, np.nan)
    if target.bands:
        if target.color == "gray":
            pixels = round_to_dtype(pixels.mean(axis=2), pixels.dtype)
        return pixels if pixels.shape[1::-1] == target.size else _fit(pixels, size, target), facts
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        if not pixels[..., -1].min() >= full_scale(pixels.dtype):
            pixels = _flatten_alpha(pixels, _scale_color(target.background, pixels.dtype), premultiplied)
            facts.append(FLATTENED_NOTE)
        else:
            pixels = pixels[..., :-1]
    if pixels.ndim == 3:
        if _channels_differ(pixels):
            facts.append(COLORED)
            pixels = _to_gray(pixels) if target.color == "gray" else pixels
        else:
            pixels = pixels[..., 0]
    if pixels.shape[1::-1] != target.size:
        pixels = _fit(pixels, size, target)
    return pixels, facts


def round_to_dtype(values: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind != "f":
        values = np.clip(np.rint(values, dtype=np.float64), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _scale_color(color: tuple[int, int, int], dtype: np.dtype[Any]) -> Array:
    """(3,) in the image's own scale, or (1,) for a grey."""
    return round_to_dtype(
        np.array(color[: 1 if len(set(color)) == 1 else 3]) / 255 * full_scale(dtype), dtype
    )


def _channels_differ(pixels: Array) -> bool:
    # A photograph gives itself away in the sparse sample.
    return pixels.shape[2] == 3 and any(
        not np.array_equal(part[..., 0], part[..., other], equal_nan=part.dtype.kind == "f")
        for part in (pixels[::16, ::16], pixels)
        for other in (1, 2)
    )


def _flatten_alpha(pixels: Array, paint: Array, premultiplied: bool) -> Array:
    height, width, channels = pixels.shape
    flat = np.empty((height, width, max(channels - 1, len(paint))), pixels.dtype)
    for rows in iter_blocks(height, BLOCK_PIXELS // width):
        color, alpha = pixels[rows, :, :-1], np.clip(pixels[rows, :, -1:] / full_scale(pixels.dtype), 0, 1)
        flat[rows] = round_to_dtype(
            (color if premultiplied else color * alpha) + paint * (1 - alpha), pixels.dtype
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
    """Of a whole picture that is scaled to lie within the target."""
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
    paint = _scale_color(target.background, pixels.dtype)
    if target.fit == "extend":
        paint = _border_color(small)
    elif (target.color == "gray" or target.bands) and len(paint) == 3:
        paint = _to_gray(paint[None, None])[0]
    padded = np.empty((new_height, new_width, max(small.shape[2], len(paint))), pixels.dtype)
    padded[:] = paint
    left, top = (new_width - inner[0]) // 2, (new_height - inner[1]) // 2
    padded[top : top + inner[1], left : left + inner[0]] = small
    return padded if padded.shape[2] > 1 else padded[..., 0]


def _border_color(pixels: Array) -> Array:
    """(C,) the median of the outermost pixels of (H, W, C), so that padding adds no contrast of its own."""
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    rim = rim[np.isfinite(rim).all(axis=1)]
    return round_to_dtype(
        np.median(rim, axis=0) if len(rim) else np.full(pixels.shape[2], np.nan), pixels.dtype
    )


def resample(pixels: Array, size: Size, middle: tuple[float, float] = (1, 1)) -> Array:
    """Scale the `middle` fractions of the width and height to `size`, with antialiasing."""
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
        # The mean of those that have a value, or one dead pixel would take all that its filter touches.
        weights, sums = resized(known.astype(np.float32)), resized(np.where(known, values, np.float32(0)))
        values = np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0.5)
    else:
        values = resized(values)
    if pixels.dtype.kind == "f" and not ((pixels < 0).any() or (pixels > 1).any()):
        values = np.clip(values, 0, 1)  # the filter overshoots, and an integer copy would be clipped
    return round_to_dtype(values, pixels.dtype)
