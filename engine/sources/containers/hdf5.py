"""HDF5, and the formats built on it: MATLAB's version 7.3 and NetCDF 4."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import printable
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.containers import damage_named, read_container
from engine.sources.stacks import Index, Stack, with_gaps

SIGNATURE = b"\x89HDF\r\n\x1a\n"
MOST_OBJECTS = 100_000
_NO_DATA = ("_FillValue", "missing_value", "nodata")
_DIMENSIONS = {"time": "T", "frame": "T", "depth": "Z", "channel": "C", "band": "C", "lat": "Y", "lon": "X"}


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    if not any(head.startswith(SIGNATURE, offset) for offset in (0, 512, 1024, 2048)):
        return None
    import h5py

    arrays, seen = dict[str, Stack](), count()

    def visit(name: str, item: Any) -> None:
        progress("Finding the arrays", 0, 0)
        if next(seen) > MOST_OBJECTS:
            raise InputError(
                f"{printable(path.name)} has more than the limit of {MOST_OBJECTS:,} arrays. Stack them."
            )
        # Links and arrays that lie in other files are not followed.
        own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual or name[0] == "#")
        if own and item.shape and (item.dtype.kind != "O" or h5py.check_string_dtype(item.dtype)):
            arrays[name] = _stack(item, matlab=head.startswith(b"MATLAB"))

    # Given a path, the library would lock the file, and refuse one that a notebook has open.
    with damage_named(path, "HDF5"), path.open("rb") as raw, h5py.File(raw, rdcc_nbytes=64 << 20) as file:
        file.visititems(visit)
        return read_container(path, arrays, settings, progress, preview)


def _stack(item: Any, matlab: bool) -> Stack:
    if matlab:  # it stores the axes in reverse
        return Stack("", item.shape[::-1], item.dtype, lambda index: item[index[::-1]].T, samples_last=True)

    def number(*keys: str) -> float | None:
        marks = (np.ravel(item.attrs[key]) for key in keys if key in item.attrs)
        return next((float(mark[0]) for mark in marks if mark.size and mark.dtype.kind in "iuf"), None)

    no_data, factor, offset = number(*_NO_DATA), number("scale_factor"), number("add_offset")
    if (factor is None and offset is None) or item.dtype.kind not in "iuf":
        return Stack(_letters(item), item.shape, item.dtype, item.__getitem__, no_data=no_data)
    dtype = np.result_type(item.dtype, np.float32)

    def unpacked(index: Index) -> Array:
        """As NetCDF packs its values."""
        values = with_gaps(np.asarray(item[index]), no_data, scaled=False)
        return np.asarray(values * (factor or 1.0) + (offset or 0), dtype)

    return Stack(_letters(item), item.shape, dtype, unpacked)


def _letters(item: Any) -> str:
    """From an attribute `axes`, or the labels of the dimensions. Empty unless those name a picture."""
    given = item.attrs.get("axes", item.attrs.get("DIMENSION_LABELS", ""))
    words = list(given.decode() if isinstance(given, bytes) else given) if np.iterable(given) else []
    names = [(word.decode() if isinstance(word, bytes) else str(word)).lower() for word in words]
    letters = "".join(name.upper() if len(name) == 1 else _DIMENSIONS.get(name, "Q") for name in names)
    return letters if len(letters) == item.ndim and {"X", "Y"} <= set(letters) else ""
