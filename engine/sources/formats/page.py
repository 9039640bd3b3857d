"""What every image decoder yields, and the steps that several share."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from engine.core.dataset import Array, SourceAxes, full_scale
from engine.sources import limits
from engine.sources.stacks import Index, SampleLayout

Size = tuple[int, int]
"""Width and height in pixels."""

HEAD_BYTES = 1 << 16
TOO_LARGE_TEXT = f"past the limit of {limits.MAX_IMAGE_PIXELS // 10**6} megapixels; scale it down"

# What may be done to an image, as the end of a sentence in `Dataset.notes`.
ROTATED_NOTE = "turned upright by the orientation tag"
CONVERTED_TO_RGB_NOTE = "converted from CMYK or LAB to RGB"
READ_AS_RGB_NOTE = (
    "stored as three unnamed FITS planes and read as RGB (--sample-axis Z keeps the planes apart)"
)


class DecodeError(Exception):
    """A file or page that is skipped. The message is the reason."""


class DicomSeries(NamedTuple):
    """The DICOM series that an image belongs to."""

    number: int | None
    uid: str


class StackPosition(NamedTuple):
    axes: SourceAxes
    column_name: str  # of the column for `sample_index`
    sample_index: int  # the index on the sample axis
    seconds: float | None = None
    series: DicomSeries | None = None


class ImagePage(NamedTuple):
    """One image of a file, known from its header. `load` works until the next page is asked for."""

    size: Size  # upright
    depth: str  # as stored: "8-bit", "32-bit float"
    # Takes the fraction of the size that is enough. Gives upright (H, W), or (H, W, C) with grey or RGB
    # and perhaps alpha, where the type's maximum (1 for floats) is white.
    load: Callable[[float], Array]
    page_count: int = 1  # the file's pages: 1 if this is the only one, else their number or a few more
    changes: tuple[str, ...] = ()
    premultiplied: bool = False
    load_luma: Callable[[float], Array] | None = None  # a colour image's grey, where that is quicker
    white: int = 0  # the stored value of white, where `load` has stretched the values to fill their type
    bands: tuple[str, ...] = ()  # the names of its channels, if those are neither colours nor alpha
    position: StackPosition | None = None  # in a stack whose pages are all of one size


def check_size(size: Size) -> None:
    if min(size) < 1:
        raise DecodeError("the image has no pixels")
    if size[0] * size[1] > limits.MAX_IMAGE_PIXELS:
        raise DecodeError(f"{size[0]}x{size[1]} is {TOO_LARGE_TEXT}")


def read_all_bytes(path: str, head: bytes) -> bytes:
    """A member of a ZIP has no path, and its head is all of it."""
    return head if len(head) < HEAD_BYTES or not path else Path(path).read_bytes()


def open_stream(path: str, head: bytes) -> BinaryIO:
    return Path(path).open("rb") if path else io.BytesIO(head)


@contextmanager
def open_decompressed(path: str, head: bytes) -> Iterator[tuple[Any, Callable[[], int]]]:
    """The file, gzipped or not, and what gives its length. That checks all of a gzipped one."""
    with open_stream(path, head) as raw, gzip.GzipFile(fileobj=raw) if head[0] == 0x1F else raw as file:

        @cache
        def length() -> int:
            try:
                return file.seek(0, io.SEEK_END)
            except OSError, EOFError, zlib.error:
                return 0

        yield file, length


def with_length_check(
    read: Callable[[Index], Any], length: Callable[[], int], needed: int
) -> Callable[[Index], Any]:
    """A stack's `read`, for a file that must have the length that its header promises."""

    def checked(index: Index) -> Any:
        if length() < needed:
            raise DecodeError("the file is damaged or cut short")
        return read(index)

    return checked


def iter_stack_pages(layout: SampleLayout, depth: str = "", of: int = 0) -> Iterator[ImagePage]:
    """A page for each sample of a stack. `page_count` is the file's pages, if it has others too."""
    stack, (height, width), bands = layout.stack, layout.shape[:2], layout.bands
    white = int(full_scale(stack.dtype)) if stack.dtype.kind in "iu" else 0
    seconds = stack.seconds if layout.index_title == "frame" else 0

    def load(index: int, _fraction: float) -> Array:
        picture: Array = layout.read_samples(slice(index, index + 1))[0]
        # As in an array, 64-bit integers are counts and no depth.
        return picture.astype(float) if picture.dtype.kind in "iu" and picture.itemsize == 8 else picture

    for index in range(layout.count):
        yield ImagePage(
            (width, height),
            depth or describe_depth(stack.dtype),
            partial(load, index),
            of or layout.count,
            white=white * (stack.dtype.itemsize < 8),
            bands=bands,
            position=StackPosition(
                layout.axes, layout.index_title, index, index * seconds if seconds else None
            ),
        )


def describe_depth(dtype: np.dtype[Any], bits: int = 0) -> str:
    kind = {"i": " signed", "f": " float"}.get(dtype.kind, "")
    return f"{bits or (1 if dtype.kind == 'b' else 8 * dtype.itemsize)}-bit{kind}"


def upright_size(width: int, height: int, orientation: int) -> Size:
    return (height, width) if 5 <= orientation <= 8 else (width, height)


def orientation_notes(orientation: int) -> tuple[str, ...]:
    return (ROTATED_NOTE,) if 2 <= orientation <= 8 else ()


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """A view of (H, W, ...) with an EXIF orientation undone."""
    if 5 <= orientation <= 8:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def stretch_to_full_range(values: Array, white: int) -> Array:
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
