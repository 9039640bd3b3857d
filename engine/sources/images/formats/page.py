"""What every image decoder yields, and the steps that several share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import Array

Size = tuple[int, int]
"""Width and height in pixels."""

HEAD_BYTES = 1 << 16

# What may be done to an image, as the end of a sentence in `Dataset.notes`.
TURNED = "turned upright by the orientation tag"
CONVERTED = "converted from CMYK or LAB to RGB"


class Unusable(Exception):
    """A file or page that is skipped. The message is the reason."""


class Page(NamedTuple):
    """One image of a file, known from its header. `load` works until the next page is asked for."""

    size: Size  # upright
    depth: str  # as stored: "8-bit", "32-bit float"
    # Takes the fraction of the size that is enough. Gives upright (H, W), or (H, W, C) with grey or RGB
    # and perhaps alpha, where the type's maximum (1 for floats) is white.
    load: Callable[[float], Array]
    of: int = 1  # the file's pages: 1 if this is the only one, else their number or a few more
    changes: tuple[str, ...] = ()
    premultiplied: bool = False
    load_luma: Callable[[float], Array] | None = None  # a colour image's grey, where that is quicker
    white: int = 0  # the stored value of white, where `load` has stretched the values to fill their type


def whole(path: str, head: bytes) -> bytes:
    return head if len(head) < HEAD_BYTES else Path(path).read_bytes()


def depth_name(dtype: np.dtype[Any], bits: int = 0) -> str:
    kind = {"i": " signed", "f": " float"}.get(dtype.kind, "")
    return f"{bits or (1 if dtype.kind == 'b' else 8 * dtype.itemsize)}-bit{kind}"


def upright_size(width: int, height: int, orientation: int) -> Size:
    return (height, width) if 5 <= orientation <= 8 else (width, height)


def turned(orientation: int) -> tuple[str, ...]:
    return (TURNED,) if 2 <= orientation <= 8 else ()


def upright(pixels: Array, orientation: int) -> Array:
    """A view of (H, W, ...) with an EXIF orientation undone."""
    if 5 <= orientation <= 8:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def stretch(values: Array, white: int) -> Array:
    """Unsigned values from 0 to `white`, spread over the smallest type that holds them."""
    dtype = np.min_scalar_type(white)
    top = int(np.iinfo(dtype).max)
    if white == top:
        return values.astype(dtype, copy=False)
    spread: Array = np.rint(np.minimum(values, white) * (top / white)).astype(dtype)
    return spread


def cmyk_to_rgb(inks: Array, profile: bytes | None) -> Array:
    """(H, W, 4) amounts of ink as (H, W, 3) sRGB of the same type."""
    if profile and profile[16:20] == b"CMYK":
        import imagecodecs

        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="cmyk",
            outcolorspace="rgb",
            outdtype=inks.dtype,
        )
    white = 1 if inks.dtype.kind == "f" else np.iinfo(inks.dtype).max
    light = (white - inks[..., :3]) * ((white - inks[..., 3:]) / np.float32(white))
    rgb: Array = (light if inks.dtype.kind == "f" else np.rint(light)).astype(inks.dtype)
    return rgb
