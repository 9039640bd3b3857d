"""PNG through libpng, which keeps 16-bit colour and is five times quicker than Pillow on a small file."""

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

# libpng remarks on harmless things, such as interlacing; without a handler they go to standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_unpack_header = struct.Struct(">IIB").unpack_from
_unpack_chunk_start = struct.Struct(">I4s").unpack_from
_TEXT_CHUNKS = (b"tEXt", b"iTXt", b"zTXt")
_ORIENTATION_KEYWORDS = (b"Raw profile type exif", b"XML:com.adobe.xmp")


def png(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    data = read_all_bytes(path, head)
    oriented = False
    at, end = 8, len(data) - 12
    while at < end:
        length, kind = _unpack_chunk_start(data, at)
        if kind != b"IDAT" and kind != b"IHDR":
            if kind == b"acTL":
                from engine.sources.formats.pillow import read_animated_png

                yield from read_animated_png(path, head)
                return
            if kind == b"IEND":
                break
            text = data[at + 8 : at + 40] if kind in _TEXT_CHUNKS else b""
            if text.startswith(b"Software\0") and text[9:].lstrip(b"\0").startswith(b"EigenLens"):
                return  # a figure that we exported
            oriented = oriented or kind == b"eXIf" or text.startswith(_ORIENTATION_KEYWORDS)
        at += length + 12
    if data[12:16] != b"IHDR" or len(data) < 33:
        raise DecodeError("the file is damaged or cut short (no PNG header)")
    width, height, bits = _unpack_header(data, 16)
    depth = "8-bit" if bits == 8 else f"{bits}-bit"
    if not oriented:
        yield ImagePage((width, height), depth, lambda _: png_decode(data))
        return
    from engine.sources.formats.pillow import read_png_orientation

    turn = read_png_orientation(data)
    yield ImagePage(
        upright_size(width, height, turn),
        depth,
        lambda _: apply_orientation(png_decode(data), turn),
        1,
        orientation_notes(turn),
    )
