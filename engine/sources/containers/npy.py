"""NumPy's `.npy`: N x H x W (x 3) is an image stack, and N x D a table."""

import io
import math
import tokenize
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import printable
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import Part, check_shape, read_parts, rows_per_block
from engine.sources.images.formats import read_head

SIGNATURE = b"\x93NUMPY"


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    if not head.startswith(SIGNATURE):
        return None
    name = printable(path.name)
    return read_array(name, path.parent, _map(path, name), settings, progress, preview)


def read_array(
    name: str,
    root: Path | None,
    array: Array,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    notes = []
    if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[3] > 4:
        array = np.moveaxis(array, 1, 3)
        notes.append("The array was read as N x channels x H x W.")
    check_shape(name, array.shape)
    step = rows_per_block(array.shape)
    dtype = array.dtype
    if array.ndim > 2 and dtype.kind in "iu" and dtype.itemsize == 8:
        dtype = _meant_type(array, progress)
        notes.append(f"The 64-bit integers were read as {dtype.name}, which holds their range.")
    rows = (np.asarray(array[part], dtype) for part in blocks(len(array), step))
    dataset = read_parts(name, root, [Part(name, array.shape, rows)], None, settings, progress, preview)
    return replace(dataset, notes=(*notes, *dataset.notes))


def _map(path: Path, name: str) -> Array:
    """The array, read as it is used. Nothing in the file is ever unpickled."""
    form = np.lib.format
    try:
        # From the head alone: NumPy would set aside as much as a damaged length field asks for.
        with io.BytesIO(read_head(str(path))) as file, warnings.catch_warnings(action="ignore"):
            old = form.read_magic(file) == (1, 0)
            shape, fortran, dtype = (form.read_array_header_1_0 if old else form.read_array_header_2_0)(file)
            start = file.tell()
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{name} has a damaged .npy header. Save it again with numpy.save.") from error
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled objects, which could run code. Save an array of numbers.")
    if dtype.kind not in "buif":
        raise InputError(f"{name} holds values of type {dtype.name}. Save an array of real numbers.")
    if min(shape, default=0) < 1:
        raise InputError(f"{name} holds no samples. At least two are needed.")
    if start + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise InputError(f"{name} is cut short: its header promises more than it holds. Copy it again.")
    return np.memmap(path, dtype, "r", start, shape, "F" if fortran else "C")


def _meant_type(array: Array, progress: Progress) -> np.dtype[Any]:
    """int64 is NumPy's default and no image's depth: divided by its maximum, every pixel would be black."""
    low = high = 0
    for rows in blocks(len(array), rows_per_block(array.shape), "Measuring images", progress):
        low, high = min(low, int(array[rows].min())), max(high, int(array[rows].max()))
    for kind in (np.uint8, np.uint16, np.int16):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return np.dtype(kind)
    return np.dtype(np.float64)
