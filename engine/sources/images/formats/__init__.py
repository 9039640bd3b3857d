"""Image files, recognised by their first bytes. No decoder here starts another program."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module

from engine.sources.images.formats.page import HEAD_BYTES, Page

Decoder = Callable[[str, bytes], Iterator[Page]]
"""Takes a file's path and its head."""

# A module is imported when its format is first met. The patterns are strict enough to tell a BMP
# from a table that starts with "BMI".
_FORMATS = {
    "png.png": rb"\x89PNG\r\n\x1a\n",
    "common.jpeg": rb"\xff\xd8\xff",
    "netpbm.netpbm": rb"P[2356](?:\s|#[^\r\n]*[\r\n])++[0-9]",
    "netpbm.float_map": rb"P[fF]\s++[0-9]",
    "common.bitmap": rb"P[14](?:\s|#[^\r\n]*[\r\n])++[0-9]",
    "bmp.bmp": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "common.gif": rb"GIF8[79]a",
    "common.webp": rb"RIFF.{4}WEBP",
    "tiff.tiff": rb"II[*+]\0|MM\0[*+]",
    "common.avif": rb"\0.{3}ftyp(?:avi[fs]|m[is]f1(?:.{4}){1,5}?avi[fs])",
    "heif.heif": rb"\0.{3}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
}
_SIGNATURES = re.compile(b"|".join(b"(%b)" % pattern for pattern in _FORMATS.values()), re.DOTALL)
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
NAMES = "PNG, JPEG, BMP, GIF, TIFF, WebP, PGM/PPM, HEIC or AVIF"


def read_head(path: str) -> bytes:
    """A file's first bytes: all of a small image. A file object would cost as much as decoding it."""
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        return os.read(descriptor, HEAD_BYTES)
    finally:
        os.close(descriptor)


def is_image(head: bytes) -> bool:
    return _SIGNATURES.match(head) is not None


def decoder_for(head: bytes) -> Decoder | None:
    match = _SIGNATURES.match(head)
    return _decoder(match.lastindex) if match else None


@cache
def _decoder(row: int) -> Decoder:
    module, function = list(_FORMATS)[row - 1].split(".")
    decoder: Decoder = getattr(import_module(f"{__name__}.{module}"), function)
    return decoder
