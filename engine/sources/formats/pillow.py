"""The formats that Pillow reads faithfully.

Each is opened by its own class and not by `Image.open`, which would try every plugin.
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

# Cameras write faulty EXIF blocks, which say nothing about the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")
# Pillow's own limit can only be changed for the whole process. AVIF gets half of it, so twice ours lets
# every image through to `check_size`.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, 2 * limits.MAX_IMAGE_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

READ_BLOCK_BYTES = 4 << 20  # bytes; libjpeg takes its fast path only while much input is at hand
_DEPTH_BY_MODE = {"1": "1-bit", "I;16": "16-bit"}
_AVIF_SIZE_BOX, _AVIF_SIZE = re.compile(rb"\0\0\0\x14ispe\0{4}(.{8})", re.DOTALL), struct.Struct(">II")


def jpeg(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    from PIL.JpegImagePlugin import JpegImageFile

    # This class sees only the first frame of a phone's MPO, as it should.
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

    # Pillow finds chunks that follow the pixels only by decoding those, so they are read here.
    with PngImageFile(io.BytesIO(data)) as image, PngStream(file := io.BytesIO(data)) as chunks:
        at = 8
        while at + 12 <= len(data):
            length, kind = struct.unpack_from(">I4s", data, at)
            if kind in (b"eXIf", b"tEXt", b"iTXt", b"zTXt"):
                file.seek(at + 8)
                chunks.call(kind, at + 8, length)
            at = len(data) if kind == b"IEND" else at + length + 12
        image.info.update(chunks.im_info)
        return _read_orientation(image)


def _read_orientation(image: Image.Image) -> int:
    try:
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, TypeError, struct.error, UserWarning:
        return 1  # viewers, too, show a picture with a faulty EXIF block as it is stored


def _open_image(kind: type[ImageFile.ImageFile], file: BinaryIO) -> ImageFile.ImageFile:
    try:
        return kind(file)
    except Image.DecompressionBombError as error:
        raise DecodeError(f"the image is {TOO_LARGE_TEXT}") from error


def iter_pillow_pages(kind: type[ImageFile.ImageFile], path: str, head: bytes) -> Iterator[ImagePage]:
    with open_stream(path, head) as file, _open_image(kind, file) as image:
        count = getattr(image, "n_frames", 1)
        turn = _read_orientation(image)
        changes = orientation_notes(turn) + ((CONVERTED_TO_RGB_NOTE,) if image.mode == "CMYK" else ())
        for frame in range(count):
            size, depth = upright_size(*image.size, turn), _DEPTH_BY_MODE.get(image.mode, "8-bit")
            load = partial(_load, image, frame, turn)
            luma = partial(load, mode="L") if (image.format, image.mode) == ("JPEG", "RGB") else None
            yield ImagePage(size, depth, load, count, changes, load_luma=luma)


def _load(
    file: ImageFile.ImageFile, frame: int, turn: int, fraction: float, mode: str | None = None
) -> Array:
    file.decodermaxblock = READ_BLOCK_BYTES
    image: Image.Image = file
    image.seek(frame)
    check_size(image.size)  # a GIF's later frame can be larger than its header says
    drafted = None
    if fraction < 1:
        # A JPEG is decoded at 1/2, 1/4 or 1/8 of its size for a fraction of the work.
        drafted = image.draft(mode, (math.ceil(image.width * fraction), math.ceil(image.height * fraction)))
    image.load()
    if drafted and drafted[1][2:] != image.size:  # its last row or column stands for less than the others
        image = image.resize(image.size, Image.Resampling.BICUBIC, drafted[1])
    if image.mode == "CMYK":
        return apply_orientation(cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile")), turn)
    if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        image = image.convert("RGBA")
    elif image.mode in ("1", "P", "RGBX"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return apply_orientation(np.asarray(image), turn)
