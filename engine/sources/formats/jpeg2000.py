"""The decoder for JPEG 2000 and High-Throughput JPEG 2000 (HTJ2K) files.

It uses imagecodecs, because Pillow keeps the full bit depth only for grey images.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress

import imagecodecs

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import DecodeError, ImagePage, read_all_bytes, stretch_to_full_range

_START_OF_CODESTREAM = b"\xff\x4f\xff\x51"
_END_OF_CODESTREAM = b"\xff\xd9"
_SIZE_SEGMENT = struct.Struct(">6xH4I16xHB")
# A codestream (the compressed pixel data) is HTJ2K if this bit of its capabilities field is set.
_HIGH_THROUGHPUT = 1 << 14


def jpeg2000(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    data = read_all_bytes(path, head)
    start = _find_codestream(data)
    _, right, bottom, left, top, channels, depth = _SIZE_SEGMENT.unpack_from(data, start)
    bits = (depth & 0x7F) + 1
    signed = depth > 0x7F
    boxes = data[:start]
    white = 0 if signed else (1 << bits) - 1
    # A file marks its alpha channel in the channel definition box, "cdef".
    is_gray_or_rgb = channels in (1, 3) or (channels in (2, 4) and b"cdef" in boxes)
    bands = () if is_gray_or_rgb else tuple(f"channel {number + 1}" for number in range(channels))

    def load(_: float) -> Array:
        values = decode_jpeg2000(data)
        return values if signed or b"pclr" in boxes else stretch_to_full_range(values, white)

    depth_text = f"{bits}-bit signed" if signed else f"{bits}-bit"
    yield ImagePage((right - left, bottom - top), depth_text, load, white=white, bands=bands)


def decode_jpeg2000(data: bytes) -> Array:
    """Decode a JPEG 2000 or HTJ2K file, or a bare codestream, to (H, W) or (H, W, C)."""
    start = _find_codestream(data)
    try:
        return imagecodecs.jpeg2k_decode(data)
    except imagecodecs.Jpeg2kError, NotImplementedError:
        # The OpenJPEG library lacks parts of HTJ2K, such as 32-bit values, so we try OpenJPH next. OpenJPH
        # ignores palettes and accepts truncated data, so it must not be given such files.
        high_throughput = _SIZE_SEGMENT.unpack_from(data, start)[0] & _HIGH_THROUGHPUT
        if not high_throughput or not data.removesuffix(b"\0").endswith(_END_OF_CODESTREAM):
            raise
    with suppress(RuntimeError, ValueError):
        if b"pclr" not in data[:start]:
            return imagecodecs.htj2k_decode(data[start:], planar=False)
    raise DecodeError(
        "its High-Throughput JPEG 2000 (HTJ2K) data cannot be decoded; save it in another format"
    )


def _find_codestream(data: bytes) -> int:
    start = 0 if data.startswith(_START_OF_CODESTREAM) else data.find(b"jp2c" + _START_OF_CODESTREAM) + 4
    start = start if data.startswith(_START_OF_CODESTREAM, start) else data.find(_START_OF_CODESTREAM)
    if start < 0:
        raise DecodeError("the file is damaged or cut short (no JPEG 2000 codestream)")
    return start
