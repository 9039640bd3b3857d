"""NumPy's `.npy` and `.npz`. Nothing in them is ever unpickled."""

import io
import math
import tokenize
import warnings
import zipfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO, Literal

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import printable
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import read_cut
from engine.sources.containers import damage_named, read_container
from engine.sources.images.formats.page import HEAD_BYTES
from engine.sources.stacks import ALL, Index, Stack, cut
from engine.sources.zipped import ZIP

SIGNATURE = b"\x93NUMPY"
MOST_ARRAYS = 1_000


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    name = printable(path.name)
    if head.startswith(SIGNATURE):
        with path.open("rb") as file:
            stack = _stack(name, file, path.stat().st_size, mapped=True)
            if stack.dtype.hasobject:
                raise InputError(
                    f"{name} holds pickled objects, which could run code. Save an array of numbers."
                )
            if stack.dtype.kind not in "buif":
                raise InputError(
                    f"{name} holds values of type {stack.dtype.name}. Save an array of real numbers."
                )
            layout = cut(name, stack, settings, tables=True)
            return read_cut(name, path.parent, layout, None, settings, progress, preview)
    if not head.startswith(ZIP):
        return None
    with damage_named(path, "ZIP"), zipfile.ZipFile(path) as archive, ExitStack() as members:
        if not all(member.endswith(".npy") for member in archive.namelist()):
            return None
        stacks = {
            member.filename.removesuffix(".npy"): _stack(
                name, members.enter_context(archive.open(member)), member.file_size, mapped=False
            )
            for member in archive.infolist()[:MOST_ARRAYS]
        }
        arrays = {key: stack for key, stack in stacks.items() if not stack.dtype.hasobject}
        return read_container(path, arrays, settings, progress, preview)


def read_array(name: str, array: Array, settings: Settings) -> Dataset:
    """One that is in memory already."""
    layout = cut(name, Stack("", array.shape, array.dtype, array.__getitem__), settings, tables=True)
    return read_cut(name, None, layout, None, settings, silent, None)


def _stack(name: str, file: IO[bytes], size: int, mapped: bool) -> Stack:
    form = np.lib.format
    try:
        # From the head alone: NumPy would set aside as much as a damaged length field asks for.
        with io.BytesIO(file.read(HEAD_BYTES)) as head, warnings.catch_warnings(action="ignore"):
            old = form.read_magic(head) == (1, 0)
            shape, fortran, dtype = (form.read_array_header_1_0 if old else form.read_array_header_2_0)(head)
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
        # Consecutive rows come in one piece, so that only a block of them is ever held.
        pieces = [(rows[0], len(rows))] if rows.step == 1 else [(row, 1) for row in rows]
        data = b"".join(_at(file, start + first * row_bytes, count * row_bytes) for first, count in pieces)
        return np.frombuffer(data, dtype).reshape(-1, *shape[1:])[ALL, *index[1:]]

    return Stack("", shape, dtype, read)


def _at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
