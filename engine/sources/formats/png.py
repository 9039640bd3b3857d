"""The decoder for PNG files.

It uses libpng, which keeps 16-bit colour and is five times faster than Pillow on a small file.
"""

import logging
import struct
from collections.abc import Iterator

from imagecodecs import png_decode

from engine.settings import Settings
from engine.sources.formats.page import (
    DecodeError,
    ImagePage,
    apply_orientation,
    orientation_notes,
    read_all_bytes,
    upright_size,
)

# libpng logs harmless warnings, for example about interlacing. Without a handler, these would go to standard
# error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_unpack_header = struct.Struct(">IIB").unpack_from
_unpack_chunk_start = struct.Struct(">I4s").unpack_from
_TEXT_CHUNKS = (b"tEXt", b"iTXt", b"zTXt")
_ORIENTATION_KEYWORDS = (b"Raw profile type exif", b"XML:com.adobe.xmp")


def png(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    data = read_all_bytes(path, head)
    has_orientation = False
    offset, end = 8, len(data) - 12
    while offset < end:
        length, kind = _unpack_chunk_start(data, offset)
        if kind != b"IDAT" and kind != b"IHDR":
            if kind == b"acTL":
                from engine.sources.formats.pillow import read_animated_png

                yield from read_animated_png(path, head)
                return
            if kind == b"IEND":
                break
            text = data[offset + 8 : offset + 40] if kind in _TEXT_CHUNKS else b""
            if text.startswith(b"Software\0") and text[9:].lstrip(b"\0").startswith(b"EigenLens"):
                return  # This file is a figure that EigenLens exported, so it is not a sample.
            has_orientation = has_orientation or kind == b"eXIf" or text.startswith(_ORIENTATION_KEYWORDS)
        offset += length + 12
    if data[12:16] != b"IHDR" or len(data) < 33:
        raise DecodeError("the file is damaged or cut short (no PNG header)")
    width, height, bits = _unpack_header(data, 16)
    depth = "8-bit" if bits == 8 else f"{bits}-bit"
    if not has_orientation:
        yield ImagePage((width, height), depth, lambda _: png_decode(data))
        return
    from engine.sources.formats.pillow import read_png_orientation

    orientation = read_png_orientation(data)
    yield ImagePage(
        upright_size(width, height, orientation),
        depth,
        lambda _: apply_orientation(png_decode(data), orientation),
        1,
        orientation_notes(orientation),
    )
