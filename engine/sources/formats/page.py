"""The class `ImagePage`, which every image decoder yields, and helpers that several decoders share."""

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
"""An image's width and height in pixels."""

# A file's "head" is its first bytes, up to this many. The head is used to recognise the format.
HEAD_BYTES = 1 << 16
TOO_LARGE_TEXT = f"past the limit of {limits.MAX_IMAGE_PIXELS // 10**6} megapixels; scale it down"

# These phrases describe changes to an image. Each phrase is used as the end of a sentence in `Dataset.notes`.
ROTATED_NOTE = "turned upright by the orientation tag"
CONVERTED_TO_RGB_NOTE = "converted from CMYK or LAB to RGB"
READ_AS_RGB_NOTE = (
    "stored as three unnamed FITS planes and read as RGB (--sample-axis Z keeps the planes apart)"
)


class DecodeError(Exception):
    """A file or page cannot be used, and is skipped. The message gives the reason."""


class DicomSeries(NamedTuple):
    """The DICOM series that an image belongs to."""

    number: int | None
    uid: str


class StackPosition(NamedTuple):
    """The position of a sample in the stack that it was read from."""

    axes: SourceAxes
    column_name: str  # The name of the column that shows `sample_index`, such as "frame".
    sample_index: int  # The sample's index along the stack's sample axis.
    seconds: float | None = None
    series: DicomSeries | None = None


class ImagePage(NamedTuple):
    """One image of a file, described without decoding its pixels.

    `load` works only until the decoder is asked for the next page.
    """

    size: Size  # The size after the orientation tag has been applied.
    depth: str  # The stored bit depth, such as "8-bit" or "32-bit float".
    # This function decodes the pixels. Its argument is the fraction of the full size that the caller needs,
    # so a decoder may return a smaller image. The result is upright, with shape (H, W) or (H, W, C). The
    # channels are grey or RGB, with optional alpha. White is the dtype's maximum, or 1 for floats.
    load: Callable[[float], Array]
    # The number of pages in the file. It may be a slight overestimate, but it is exact for a file with one
    # page.
    page_count: int = 1
    # The phrases that describe what the decoder changed, such as `ROTATED_NOTE`.
    changes: tuple[str, ...] = ()
    # Whether the colours are already multiplied by alpha.
    premultiplied: bool = False
    # A function like `load` that decodes a colour image to grey. It is set only if that is faster.
    load_luma: Callable[[float], Array] | None = None
    # The stored value that means white, before `load` scales the values to fill their dtype. It is 0 if
    # unknown.
    white: int = 0
    # The names of the channels. This is empty for grey or RGB images, with or without alpha.
    bands: tuple[str, ...] = ()
    # The page's position in its stack, or None if the file is not a stack of equally sized pages.
    position: StackPosition | None = None


def check_size(size: Size) -> None:
    """Raise `DecodeError` if an image has no pixels, or too many."""
    if min(size) < 1:
        raise DecodeError("the image has no pixels")
    if size[0] * size[1] > limits.MAX_IMAGE_PIXELS:
        raise DecodeError(f"{size[0]}x{size[1]} is {TOO_LARGE_TEXT}")


def read_all_bytes(path: str, head: bytes) -> bytes:
    """Return a file's content. For a member of a ZIP file, `path` is empty and `head` is the content."""
    return head if len(head) < HEAD_BYTES or not path else Path(path).read_bytes()


def open_stream(path: str, head: bytes) -> BinaryIO:
    return Path(path).open("rb") if path else io.BytesIO(head)


@contextmanager
def open_decompressed(path: str, head: bytes) -> Iterator[tuple[Any, Callable[[], int]]]:
    """Open a file that may be gzipped. Yield the file, and a function that returns its uncompressed size.

    That function reads all of a gzipped file, and returns 0 if the file is damaged.
    """
    with open_stream(path, head) as raw, gzip.GzipFile(fileobj=raw) if head[0] == 0x1F else raw as file:

        @cache
        def length() -> int:
            try:
                return file.seek(0, io.SEEK_END)
            except OSError, EOFError, zlib.error:
                return 0

        yield file, length


def with_length_check(
    read: Callable[[Index], Any], get_length: Callable[[], int], needed_bytes: int
) -> Callable[[Index], Any]:
    """Wrap a stack's `read` function, so that it fails if the file is shorter than its header says."""

    def checked(index: Index) -> Any:
        if get_length() < needed_bytes:
            raise DecodeError("the file is damaged or cut short")
        return read(index)

    return checked


def iter_stack_pages(layout: SampleLayout, depth: str = "", page_count: int = 0) -> Iterator[ImagePage]:
    """Yield a page for each sample of a stack.

    If the file has other pages besides this stack, `page_count` is the number of pages in the whole file.
    """
    stack, bands = layout.stack, layout.bands
    height, width = layout.shape[:2]
    white = int(full_scale(stack.dtype)) if stack.dtype.kind in "iu" and stack.dtype.itemsize < 8 else 0
    seconds = stack.seconds if layout.index_title == "frame" else 0

    def load(index: int, _fraction: float) -> Array:
        image: Array = layout.read_samples(slice(index, index + 1))[0]
        # We treat 64-bit integers as counts, and not as fractions of a maximum value. The readers for array
        # files do the same.
        return image.astype(float) if image.dtype.kind in "iu" and image.itemsize == 8 else image

    for index in range(layout.count):
        yield ImagePage(
            (width, height),
            depth or describe_depth(stack.dtype),
            partial(load, index),
            page_count or layout.count,
            white=white,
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
    """Return the note about rotation if this EXIF orientation changes the image."""
    return (ROTATED_NOTE,) if 2 <= orientation <= 8 else ()


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """Undo the EXIF orientation of a stored (H, W, ...) image, and return an upright view."""
    if 5 <= orientation <= 8:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def stretch_to_full_range(values: Array, white: int) -> Array:
    """Stretch the range 0 to `white` to the full range of an unsigned dtype.

    The result has the smallest such dtype that can hold `white`.
    """
    dtype = np.min_scalar_type(white)
    top = int(np.iinfo(dtype).max)
    if white == top:
        return values.astype(dtype, copy=False)
    spread: Array = np.rint(np.minimum(values, white) * (top / white)).astype(dtype)
    return spread


def cmyk_to_rgb(inks: Array, profile: bytes | None) -> Array:
    """Convert an (H, W, 4) CMYK image to an (H, W, 3) sRGB image of the same dtype."""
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
