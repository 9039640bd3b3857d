"""Decoders for image files. A format is recognised by a file's first bytes, which are called its head.

No decoder here starts another program.
"""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module

from engine.settings import Settings
from engine.sources.formats.page import HEAD_BYTES, ImagePage

Decoder = Callable[[str, bytes, Settings], Iterator[ImagePage]]
"""A decoder takes a file's path, the file's first bytes and the settings. It yields the file's pages."""

NIFTI_SIGNATURE = rb"(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}n\+1\0|(?:\x1c\x02\0\0|\0\0\x02\x1c)n\+2\0"
VIDEO_SIGNATURE = rb"\0.{3}(?:ftyp(?!crx |M4[AB] )|moov|mdat|wide|free)|RIFF.{4}AVI |\x1aE\xdf\xa3"
# Each key names a decoder as "module.function". The module is imported when its format is first needed. The
# patterns are strict. For example, a text file that starts with "BMI" is not mistaken for a BMP file.
_SIGNATURE_BY_DECODER = {
    "dicom.dicom": rb".{128}DICM",
    "png.png": rb"\x89PNG\r\n\x1a\n",
    "pillow.jpeg": rb"\xff\xd8\xff",
    "netpbm.netpbm": rb"P[2356](?:\s|#[^\r\n]*[\r\n])++[0-9]",
    "netpbm.float_map": rb"P[fF]\s++[0-9]",
    "netpbm.bitmap": rb"P[14](?:\s|#[^\r\n]*[\r\n])++[0-9]",
    "bmp.bmp": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "pillow.gif": rb"GIF8[79]a",
    "pillow.webp": rb"RIFF.{4}WEBP",
    "tiff.tiff": rb"II[*+]\0|MM\0[*+]",
    "pillow.avif": rb"\0.{3}ftyp(?:avi[fs]|m[is]f1(?:.{4}){1,5}?avi[fs])",
    "heif.heif": rb"\0.{3}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
    "jpeg2000.jpeg2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "fits.fits": rb"SIMPLE  = +[TF]",
    "nifti.nifti": NIFTI_SIGNATURE,
    "video.video": VIDEO_SIGNATURE,
    "one_array.npy": rb"\x93NUMPY",
}
# A format that is not listed here is named after its decoder function, in capital letters.
_FORMAT_NAMES = {"netpbm": "Netpbm", "float_map": "PFM", "bitmap": "Netpbm", "webp": "WebP", "heif": "HEIC"}
_FORMAT_NAMES |= {"jpeg2000": "JPEG 2000", "nifti": "NIfTI", "video": "video"}
_ANY_SIGNATURE = re.compile(
    b"|".join(b"(%b)" % pattern for pattern in _SIGNATURE_BY_DECODER.values()), re.DOTALL
)
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
SUPPORTED_FORMATS_TEXT = "PNG, JPEG, BMP, GIF, TIFF, WebP, PGM/PPM, HEIC, AVIF, DICOM, FITS or NIfTI"


def read_head(path: str) -> bytes:
    """Return a file's first bytes. For a small image, these are the whole file.

    This uses a file descriptor, because creating a file object takes as long as decoding a small image.
    """
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        return os.read(descriptor, HEAD_BYTES)
    finally:
        os.close(descriptor)


def find_decoder(head: bytes) -> tuple[Decoder, str] | None:
    """Return the decoder for a file and the name of its format, or None if the format is unknown."""
    match = _ANY_SIGNATURE.match(head)
    if match is None and head.startswith(b"\x1f\x8b"):  # NIfTI and FITS files are often gzipped.
        with suppress(zlib.error):
            match = _ANY_SIGNATURE.match(inner := zlib.decompressobj(31).decompress(head, 400))
            match = match if re.match(NIFTI_SIGNATURE + b"|SIMPLE  =", inner, re.DOTALL) else None
    return _import_decoder(match.lastindex) if match else None


@cache
def _import_decoder(group_number: int) -> tuple[Decoder, str]:
    module, function = list(_SIGNATURE_BY_DECODER)[group_number - 1].split(".")
    decoder = getattr(import_module(f"{__name__}.{module}"), function)
    return decoder, _FORMAT_NAMES.get(function, function.upper())
