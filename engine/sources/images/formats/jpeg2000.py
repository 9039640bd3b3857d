"""JPEG 2000 through OpenJPEG, at its full depth, which Pillow keeps only for grey."""

import struct
from collections.abc import Iterator

import imagecodecs

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.images.formats.page import Page, Unusable, stretch, whole

_CODESTREAM = b"\xff\x4f\xff\x51"
_SIZES = struct.Struct(">8x4I16xHB")


def jpeg2000(path: str, head: bytes, _settings: Settings) -> Iterator[Page]:
    data = whole(path, head)
    start = 0 if data.startswith(_CODESTREAM) else data.find(b"jp2c" + _CODESTREAM) + 4
    start = start if data.startswith(_CODESTREAM, start) else data.find(_CODESTREAM)
    if start < 0:
        raise Unusable("the file is damaged or cut short (no JPEG 2000 codestream)")
    right, bottom, left, top, channels, depth = _SIZES.unpack_from(data, start)
    bits, signed, boxes = (depth & 0x7F) + 1, depth > 0x7F, data[:start]
    white = 0 if signed else (1 << bits) - 1
    # The box of channel definitions is where a file marks its alpha.
    colors = channels in (1, 3) or (channels in (2, 4) and b"cdef" in boxes)
    bands = () if colors else tuple(f"channel {number + 1}" for number in range(channels))

    def load(_: float) -> Array:
        values: Array = imagecodecs.jpeg2k_decode(data)
        return values if signed or b"pclr" in boxes else stretch(values, white)

    yield Page(
        (right - left, bottom - top), f"{bits}-bit{' signed' * signed}", load, white=white, bands=bands
    )
