"""The decoders for the formats that Pillow reads correctly: JPEG, GIF, WebP, AVIF and animated PNG.

Each format is opened with its own Pillow class, because `Image.open` would try every plugin.
"""

import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import (
    CONVERTED_TO_RGB_NOTE,
    TOO_LARGE_TEXT,
    DecodeError,
    ImagePage,
    apply_orientation,
    check_size,
    cmyk_to_rgb,
    open_stream,
    orientation_notes,
    upright_size,
)

# Some cameras write faulty EXIF blocks. These do not affect the pixels, so the warnings are hidden.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")
# Pillow's limit on the number of pixels can only be changed for the whole process. Its AVIF decoder allows
# only half of that limit. So we set Pillow's limit to twice our own, and leave the real check to
# `check_size`.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, 2 * limits.MAX_IMAGE_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

READ_BLOCK_BYTES = 4 << 20  # libjpeg uses its fast code only while it has a lot of input in memory.
_DEPTH_BY_MODE = {"1": "1-bit", "I;16": "16-bit"}
_AVIF_SIZE_BOX = re.compile(rb"\0\0\0\x14ispe\0{4}(.{8})", re.DOTALL)
_AVIF_SIZE = struct.Struct(">II")


def jpeg(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    from PIL.JpegImagePlugin import JpegImageFile

    # Phones often write JPEG files with extra frames (MPO). This class reads only the main image.
    return iter_pillow_pages(JpegImageFile, path, head)


def gif(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    from PIL.GifImagePlugin import GifImageFile

    return iter_pillow_pages(GifImageFile, path, head)


def webp(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    from PIL.WebPImagePlugin import WebPImageFile

    return iter_pillow_pages(WebPImageFile, path, head)


def avif(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    from PIL.AvifImagePlugin import AvifImageFile

    for width, height in map(_AVIF_SIZE.unpack, _AVIF_SIZE_BOX.findall(head)):
        if width * height > limits.MAX_AVIF_PIXELS:
            limit = f"AVIF's limit of {limits.MAX_AVIF_PIXELS // 10**6} megapixels"
            raise DecodeError(f"{width}x{height} is past {limit}; scale it down")
    return iter_pillow_pages(AvifImageFile, path, head)


def read_animated_png(path: str, head: bytes) -> Iterator[ImagePage]:
    from PIL.PngImagePlugin import PngImageFile

    return iter_pillow_pages(PngImageFile, path, head)


def read_png_orientation(data: bytes) -> int:
    from PIL.PngImagePlugin import PngImageFile, PngStream

    # Some PNG chunks come after the pixels. Pillow would decode the whole image to reach those chunks, so we
    # read the chunks ourselves.
    with PngImageFile(io.BytesIO(data)) as image, PngStream(file := io.BytesIO(data)) as chunks:
        offset = 8
        while offset + 12 <= len(data):
            length, kind = struct.unpack_from(">I4s", data, offset)
            if kind in (b"eXIf", b"tEXt", b"iTXt", b"zTXt"):
                file.seek(offset + 8)
                chunks.call(kind, offset + 8, length)
            offset = len(data) if kind == b"IEND" else offset + length + 12
        image.info.update(chunks.im_info)
        return _read_orientation(image)


def _read_orientation(image: Image.Image) -> int:
    try:
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, TypeError, struct.error, UserWarning:
        # The EXIF block is faulty, so we leave the image as it is stored. Image viewers do the same.
        return 1


def _open_image(image_class: type[ImageFile.ImageFile], file: BinaryIO) -> ImageFile.ImageFile:
    try:
        return image_class(file)
    except Image.DecompressionBombError as error:
        raise DecodeError(f"the image is {TOO_LARGE_TEXT}") from error


def iter_pillow_pages(image_class: type[ImageFile.ImageFile], path: str, head: bytes) -> Iterator[ImagePage]:
    with open_stream(path, head) as file, _open_image(image_class, file) as image:
        count = getattr(image, "n_frames", 1)
        orientation = _read_orientation(image)
        changes = orientation_notes(orientation) + ((CONVERTED_TO_RGB_NOTE,) if image.mode == "CMYK" else ())
        for frame in range(count):
            size, depth = upright_size(*image.size, orientation), _DEPTH_BY_MODE.get(image.mode, "8-bit")
            load = partial(_load, image, frame, orientation)
            luma = partial(load, mode="L") if (image.format, image.mode) == ("JPEG", "RGB") else None
            yield ImagePage(size, depth, load, count, changes, load_luma=luma)


def _load(
    file: ImageFile.ImageFile, frame: int, orientation: int, fraction: float, mode: str | None = None
) -> Array:
    file.decodermaxblock = READ_BLOCK_BYTES
    image: Image.Image = file
    image.seek(frame)
    check_size(image.size)  # A later frame of a GIF can be larger than the file's header says.
    drafted = None
    if fraction < 1:
        # A JPEG can be decoded much faster at 1/2, 1/4 or 1/8 of its size.
        drafted = image.draft(mode, (math.ceil(image.width * fraction), math.ceil(image.height * fraction)))
    image.load()
    # The size may not be divisible by the reduction factor. Then the last row or column covers fewer source
    # pixels than the others. Resampling corrects that.
    if drafted and drafted[1][2:] != image.size:
        image = image.resize(image.size, Image.Resampling.BICUBIC, drafted[1])
    if image.mode == "CMYK":
        return apply_orientation(cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile")), orientation)
    if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        image = image.convert("RGBA")
    elif image.mode in ("1", "P", "RGBX"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return apply_orientation(np.asarray(image), orientation)
