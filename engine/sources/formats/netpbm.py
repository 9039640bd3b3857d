"""PGM and PPM. Pillow cuts 16-bit colour to 8 bits, and rescales other maxima one pixel at a time."""

import re
from collections.abc import Iterator

import numpy as np

from engine.dataset import Array
from engine.sources.formats.page import Page, Unusable, stretch, whole

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])++([0-9]{1,10})" * 3 + rb"(?:#[^\r\n]*)?\s")
_COMMENT = re.compile(rb"#[^\r\n]*")
_WORDS = re.compile(rb".{1,100000}\S*", re.DOTALL)  # a block that ends between two numbers


def netpbm(path: str, head: bytes) -> Iterator[Page]:
    header = _HEADER.match(head)
    if not header or not 0 < int(header[4]) < 65536:
        raise Unusable("the file is damaged or cut short (no PGM or PPM header)")
    kind, width, height, white = map(int, header.groups())
    shape = (height, width, 3) if kind in (3, 6) else (height, width)
    count = width * height * (3 if kind in (3, 6) else 1)

    def load(_: float) -> Array:
        data, start = whole(path, head), header.end()
        values: Array
        if kind in (2, 3):
            blocks = _WORDS.finditer(_COMMENT.sub(b"", data[start:]))
            values = np.concatenate([np.array(block[0].split(), np.uint16) for block in blocks])
        else:
            step = 1 if white < 256 else 2
            if data[start - 1 : start + 1] == b"\r\n" and len(data) - start == count * step + 1:
                start += 1  # a header written with Windows line ends
            values = np.frombuffer(data, f">u{step}", (len(data) - start) // step, start)
        if len(values) < count:
            raise Unusable("the file is cut short")
        return stretch(values[:count].reshape(shape), white)

    yield Page((width, height), f"{white.bit_length()}-bit", load)
