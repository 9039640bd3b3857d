"""The decoders for PBM, PGM, PPM and PFM files.

Pillow is not used for most of these. It reduces 16-bit colour to 8 bits, rescales unusual maximum values one
pixel at a time, cannot read colour PFM, and reads only the first image of a file.
"""

import math
import os
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import (
    HEAD_BYTES,
    DecodeError,
    ImagePage,
    open_stream,
    read_all_bytes,
    stretch_to_full_range,
)

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])++([0-9]{1,10})" * 3 + rb"(?:#[^\r\n]*)?\s")
_BITS_HEADER = re.compile(rb"P4" + rb"(?:\s|#[^\r\n]*[\r\n])++([0-9]{1,10})" * 2 + rb"(?:#[^\r\n]*)?\s")
_FLOAT_HEADER = re.compile(rb"P([fF])\s+([0-9]{1,10})\s+([0-9]{1,10})\s+(-?)[0-9.eE+-]+\s")
_COMMENT = re.compile(rb"#[^\r\n]*")
# This matches a block of text without cutting a number in two.
_TEXT_BLOCK = re.compile(rb".{1,100000}\S*", re.DOTALL)


def netpbm(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    """Yield the images of a PGM or PPM file. A binary file may hold several, one after another."""
    if not (header := _HEADER.match(head)):
        raise DecodeError("the file is damaged or cut short (no PGM or PPM header)")
    if header[1] in b"23":
        yield _describe_text_page(path, head, header)
    else:
        yield from _read_binary_pages(path, head, _HEADER, _describe_binary_page, settings)


def bitmap(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    """Yield the images of a PBM file, which has one bit for each pixel."""
    if head.startswith(b"P4"):
        return _read_binary_pages(path, head, _BITS_HEADER, _describe_bitmap_page, settings)
    from PIL.PpmImagePlugin import PpmImageFile

    from engine.sources.formats.pillow import iter_pillow_pages

    return iter_pillow_pages(PpmImageFile, path, head)


_Read = Callable[[int], bytes]


def _read_binary_pages(
    path: str,
    head: bytes,
    pattern: re.Pattern[bytes],
    describe: Callable[[re.Match[bytes], _Read], tuple[ImagePage, int]],
    settings: Settings,
) -> Iterator[ImagePage]:
    with open_stream(path if len(head) == HEAD_BYTES else "", head) as file:
        end = file.seek(0, os.SEEK_END)
        offset = 0
        count = 0

        def read(start: int, size: int) -> bytes:
            if start + size > end:
                raise DecodeError("the file is cut short")
            file.seek(start)
            return file.read(size)

        def header_at(start: int) -> re.Match[bytes] | None:
            return (
                pattern.match(read(start, max(0, min(1024, end - start))).lstrip()) if start < end else None
            )

        header = pattern.match(head)
        if header is None:
            raise DecodeError("the file is damaged or cut short (no PBM header)")
        while header:
            start = offset + header.end()
            length = describe(header, bytes)[1]
            if end - start == length + 1 and read(start - 1, 2) == b"\r\n":
                start += 1  # The header was written with Windows line endings.
            page, offset = describe(header, partial(read, start))[0], start + length
            header = None if settings.reads_plain_pages else header_at(offset)
            if header:
                offset += read(offset, min(1024, end - offset)).index(b"P")
            count = count or (max(2, end // offset) if header else 1)
            yield page._replace(page_count=count)


def _parse_shape_and_white(header: re.Match[bytes]) -> tuple[tuple[int, ...], int]:
    """Return the image's shape, and the stored value that means white."""
    kind, width, height, white = map(int, header.groups())
    if not 0 < white < 65536:
        raise DecodeError("the file is damaged or cut short (no PGM or PPM header)")
    return (height, width, 3) if kind in (3, 6) else (height, width), white


def _describe_binary_page(header: re.Match[bytes], read: _Read) -> tuple[ImagePage, int]:
    """Return the page of a binary PGM or PPM image, and the length of its pixel data in bytes."""
    shape, white = _parse_shape_and_white(header)
    dtype = np.dtype(">u1" if white < 256 else ">u2")
    length = math.prod(shape) * dtype.itemsize

    def load(_: float) -> Array:
        return stretch_to_full_range(np.frombuffer(read(length), dtype).reshape(shape), white)

    return ImagePage((shape[1], shape[0]), f"{white.bit_length()}-bit", load, white=white), length


def _describe_bitmap_page(header: re.Match[bytes], read: _Read) -> tuple[ImagePage, int]:
    """Return the page of a binary PBM image, and the length of its pixel data in bytes."""
    width, height = int(header[1]), int(header[2])
    length = (width + 7) // 8 * height

    def load(_: float) -> Array:
        return np.asarray(
            np.unpackbits(np.frombuffer(read(length), np.uint8).reshape(height, -1), 1, width) == 0
        )

    return ImagePage((width, height), "1-bit", load), length


def _describe_text_page(path: str, head: bytes, header: re.Match[bytes]) -> ImagePage:
    shape, white = _parse_shape_and_white(header)

    def load(_: float) -> Array:
        blocks = _TEXT_BLOCK.finditer(_COMMENT.sub(b"", read_all_bytes(path, head)[header.end() :]))
        values = np.concatenate([np.array(block[0].split(), np.uint16) for block in blocks])
        return stretch_to_full_range(_reshape_complete(values, shape), white)

    return ImagePage((shape[1], shape[0]), f"{white.bit_length()}-bit", load, white=white)


def float_map(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    """Yield the image of a PFM file.

    A negative scale in the header marks little-endian values. The bottom row is stored first.
    """
    if not (header := _FLOAT_HEADER.match(head)):
        raise DecodeError("the file is damaged or cut short (no PFM header)")
    width, height, dtype = int(header[2]), int(header[3]), "<f4" if header[4] else ">f4"
    shape = (height, width, 3) if header[1] == b"F" else (height, width)

    def load(_: float) -> Array:
        return _reshape_complete(
            _read_binary_values(read_all_bytes(path, head), header.end(), dtype, shape), shape
        )[::-1]

    yield ImagePage((width, height), "32-bit float", load)


def _read_binary_values(data: bytes, start: int, dtype: str, shape: tuple[int, ...]) -> Array:
    step = np.dtype(dtype).itemsize
    if data[start - 1 : start + 1] == b"\r\n" and len(data) - start == math.prod(shape) * step + 1:
        start += 1  # The header was written with Windows line endings.
    return np.frombuffer(data, dtype, (len(data) - start) // step, start)


def _reshape_complete(values: Array, shape: tuple[int, ...]) -> Array:
    if len(values) < math.prod(shape):
        raise DecodeError("the file is cut short")
    return values[: math.prod(shape)].reshape(shape)
