"""The decoder for BMP files.

A BMP header can have bit masks, which say where each colour is stored in a pixel. Pillow supports only a few
such masks, so we unpack these files ourselves.
"""

import struct
from collections.abc import Iterator

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import DecodeError, ImagePage, read_all_bytes
from engine.sources.formats.pillow import iter_pillow_pages

_HEADER = struct.Struct("<10xIIii2xHI20x4I")
# These values of the header's compression field mean that bit masks are used.
_BIT_MASK_COMPRESSIONS = (3, 6)


def bmp(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    start, version, width, height, bits, compression, *masks = _HEADER.unpack_from(head.ljust(_HEADER.size))
    if (
        version < 40
        or compression not in _BIT_MASK_COMPRESSIONS
        or bits not in (16, 32)
        or not all(masks[:3])
    ):
        return iter_pillow_pages(BmpImageFile, path, head)
    if not masks[3] or (version < 56 and compression == 3):
        del masks[3]  # The image has no alpha channel.
    channel_bits = max(mask.bit_count() for mask in masks)
    white, dtype = (255, np.uint8) if channel_bits <= 8 else (65535, np.uint16)

    def load(_: float) -> Array:
        data, stride = read_all_bytes(path, head), (width * bits + 31) // 32 * 4
        if start + stride * abs(height) > len(data):
            raise DecodeError("the file is cut short")
        words: Array = np.ndarray((abs(height), width), f"<u{bits // 8}", data, start, (stride, bits // 8))
        channels = [np.rint((words & mask) * (white / mask)).astype(dtype) for mask in masks]
        return np.dstack(channels)[:: -1 if height > 0 else 1]

    return iter([ImagePage((width, abs(height)), f"{channel_bits}-bit", load, white=(1 << channel_bits) - 1)])
