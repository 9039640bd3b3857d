"""PGM, PPM and PFM.

Pillow cuts 16-bit colour to 8 bits, rescales other maxima one pixel at a time, and has no colour PFM.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from engine.core.dataset import Array
from engine.sources.images.formats.page import Page, Unusable, stretch, whole

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])++([0-9]{1,10})" * 3 + rb"(?:#[^\r\n]*)?\s")
_FLOAT_HEADER = re.compile(rb"P([fF])\s+([0-9]{1,10})\s+([0-9]{1,10})\s+(-?)[0-9.eE+-]+\s")
_COMMENT = re.compile(rb"#[^\r\n]*")
_WORDS = re.compile(rb".{1,100000}\S*", re.DOTALL)  # a block that ends between two numbers


def netpbm(path: str, head: bytes) -> Iterator[Page]:
    header = _HEADER.match(head)
    if not header or not 0 < int(header[4]) < 65536:
        raise Unusable("the file is damaged or cut short (no PGM or PPM header)")
    kind, width, height, white = map(int, header.groups())
    shape = (height, width, 3) if kind in (3, 6) else (height, width)

    def load(_: float) -> Array:
        data, start = whole(path, head), header.end()
        values: Array
        if kind in (2, 3):
            blocks = _WORDS.finditer(_COMMENT.sub(b"", data[start:]))
            values = np.concatenate([np.array(block[0].split(), np.uint16) for block in blocks])
        else:
            values = _binary(data, start, ">u1" if white < 256 else ">u2", shape)
        return stretch(_shaped(values, shape), white)

    yield Page((width, height), f"{white.bit_length()}-bit", load, white=white)


def float_map(path: str, head: bytes) -> Iterator[Page]:
    """A negative scale marks little-endian values, and the bottom row comes first."""
    if not (header := _FLOAT_HEADER.match(head)):
        raise Unusable("the file is damaged or cut short (no PFM header)")
    width, height, dtype = int(header[2]), int(header[3]), "<f4" if header[4] else ">f4"
    shape = (height, width, 3) if header[1] == b"F" else (height, width)

    def load(_: float) -> Array:
        return _shaped(_binary(whole(path, head), header.end(), dtype, shape), shape)[::-1]

    yield Page((width, height), "32-bit float", load)


def _binary(data: bytes, start: int, dtype: str, shape: tuple[int, ...]) -> Array:
    step = np.dtype(dtype).itemsize
    if data[start - 1 : start + 1] == b"\r\n" and len(data) - start == math.prod(shape) * step + 1:
        start += 1  # a header written with Windows line ends
    return np.frombuffer(data, dtype, (len(data) - start) // step, start)


def _shaped(values: Array, shape: tuple[int, ...]) -> Array:
    if len(values) < math.prod(shape):
        raise Unusable("the file is cut short")
    return values[: math.prod(shape)].reshape(shape)
