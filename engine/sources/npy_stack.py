"""Open a `.npy` array as a Stack, whose values are read only when they are needed."""

import io
import math
import tokenize
import warnings
from functools import cache
from typing import IO, Literal

import numpy as np

from engine.core.dataset import Array
from engine.errors import InputError
from engine.sources import limits
from engine.sources.stacks import ALL, Index, Stack

MAX_HEADER_BYTES = 1 << 16


def open_npy_stack(name: str, file: IO[bytes], size: int, mapped: bool) -> Stack:
    """Open a `.npy` file of `size` bytes. Pass `mapped=True` if the file can be memory-mapped."""
    npy = np.lib.format
    try:
        # Give NumPy only the first bytes. Otherwise a damaged header length could make it allocate too much.
        with io.BytesIO(file.read(MAX_HEADER_BYTES)) as head, warnings.catch_warnings(action="ignore"):
            is_version_1 = npy.read_magic(head) == (1, 0)
            shape, fortran, dtype = (
                npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            )(head)
            start = head.tell()
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{name} has a damaged .npy header. Save it again with numpy.save.") from error
    length = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or (start + length > size and not dtype.hasobject):
        raise InputError(f"{name} is cut short: its header promises more than it holds. Copy it again.")
    order: Literal["F", "C"] = "F" if fortran else "C"

    @cache
    def whole() -> Array:
        if mapped:
            return np.memmap(file, dtype, "r", start, shape, order)
        limits.check_unpacked(name, length)
        file.seek(start)
        return np.frombuffer(file.read(length), dtype).reshape(shape, order=order)

    def read(index: Index) -> Array:
        if fortran or not isinstance(index[0], slice) or index[0] == ALL:
            return whole()[index]
        rows, row_bytes = range(shape[0])[index[0]], length // shape[0]
        # Read only the requested rows into memory, and read consecutive rows in one call.
        pieces = [(rows[0], len(rows))] if rows.step == 1 else [(row, 1) for row in rows]
        data = b"".join(
            _read_at(file, start + first * row_bytes, count * row_bytes) for first, count in pieces
        )
        return np.frombuffer(data, dtype).reshape(-1, *shape[1:])[ALL, *index[1:]]

    return Stack("", shape, dtype, read)


def _read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
