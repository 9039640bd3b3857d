"""The reader for HDF5 files, and for the formats built on HDF5: MATLAB 7.3 and NetCDF 4."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import escape_undecodable
from engine.core.phrases import quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.containers import read_container, reporting_damage
from engine.sources.stacks import Index, Stack, mark_no_data

SIGNATURE = b"\x89HDF\r\n\x1a\n"
MAX_OBJECTS = 100_000
# The no-data value marks missing values. Programs round it when they write it, so it can lie just outside the
# range of the array's dtype. This is the largest relative error that we accept.
_NO_DATA_TOLERANCE = 1e-4
_STAGE = "Finding the arrays"
_NO_DATA_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
_LETTER_BY_DIMENSION = {
    "time": "T",
    "frame": "T",
    "depth": "Z",
    "channel": "C",
    "band": "C",
    "lat": "Y",
    "lon": "X",
}


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read an HDF5 file, or return None if the file has another format."""
    if not any(head.startswith(SIGNATURE, offset) for offset in (0, 512, 1024, 2048)):
        return None
    import h5py

    file_name, matlab = escape_undecodable(path.name), head.startswith(b"MATLAB")
    # We give h5py an open file. With a path it would lock the file, and would refuse a file that is open in a
    # notebook.
    with reporting_damage(path, "HDF5"), path.open("rb") as raw, h5py.File(raw, rdcc_nbytes=64 << 20) as file:
        # An open array takes about 20 kB, so we close each array and reopen only those that are needed.
        stored_names, arrays = dict[str, bytes](), dict[str, Stack]()

        def open_array(name: str) -> Stack:
            item = file[stored_names[name]]
            return _make_stack(item, _make_reader(item, file_name, name), matlab)

        def read(name: str, index: Index) -> Any:
            return open_array(name).read(index)

        objects = _list_objects(file, file_name, progress)
        for done, stored_name in enumerate(objects):
            progress(_STAGE, done, len(objects))
            item = h5py.h5o.open(file.id, stored_name)
            if not stored_name.startswith(b"#") and _is_readable_array(item):
                name = stored_name.decode(errors="backslashreplace")
                stored_names[name] = stored_name
                arrays[name] = Stack(
                    "", item.shape[::-1] if matlab else item.shape, item.dtype, partial(read, name)
                )
        return read_container(path, arrays, settings, progress, preview, open_array)


def _list_objects(file: Any, file_name: str, progress: Progress) -> list[bytes]:
    """List the arrays and groups without opening them or following links. Fail if there are too many."""
    import h5py

    names: list[bytes] = []

    def visit(name: bytes) -> bool | None:
        progress(_STAGE, 0, 0)
        names.append(name)
        # h5py stops the visit if this function returns anything other than None.
        return True if len(names) > MAX_OBJECTS else None

    if len(file) > MAX_OBJECTS or h5py.h5o.visit(file.id, visit):
        raise InputError(f"{file_name} has more than the limit of {MAX_OBJECTS:,} arrays. Stack them.")
    return names


def _is_readable_array(item: Any) -> bool:
    """Return whether a low-level h5py object is an array whose values are stored in this file."""
    import h5py

    if not isinstance(item, h5py.h5d.DatasetID) or not item.shape:
        return False
    storage = item.get_create_plist()
    if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
        return False
    return item.dtype.kind != "O" or h5py.check_string_dtype(item.dtype) is not None


def _make_reader(item: Any, file_name: str, name: str) -> Callable[[Index], Any]:
    """Return a function that reads part of an array.

    If the compression is not supported, the function raises an error that names the compression.
    """
    if _missing_filters(item):
        # This import registers Zstandard, Blosc, LZ4, Bitshuffle and other filters.
        import_module("hdf5plugin")
    missing = _missing_filters(item)

    def read(index: Index) -> Any:
        try:
            return item[index]
        except OSError as error:
            # We report a missing compression filter only after reading has failed. HDF5 filters can be
            # optional, so an array that lists a missing filter may still be readable.
            if not missing:
                raise
            raise InputError(
                f"{file_name}: the array {quote_text(name)} is compressed with {missing[0]}, "
                "which is not supported. Save it with gzip, or without compression."
            ) from error

    return read


def _missing_filters(item: Any) -> list[str]:
    """Return the names of the array's compression filters that HDF5 cannot apply."""
    import h5py

    storage, missing = item.id.get_create_plist(), []
    for position in range(storage.get_nfilters()):
        number, _flags, _options, name = storage.get_filter(position)
        if not h5py.h5z.filter_avail(number):
            title = name.decode(errors="replace").partition(";")[0]
            missing.append(
                f"{quote_text(title)} (HDF5 filter {number})" if title else f"HDF5 filter {number}"
            )
    return missing


def _make_stack(item: Any, read_stored: Callable[[Index], Any], matlab: bool) -> Stack:
    if matlab:  # MATLAB stores the axes in reverse order.
        return Stack(
            "", item.shape[::-1], item.dtype, lambda index: read_stored(index[::-1]).T, samples_last=True
        )
    if item.dtype.kind not in "iuf":
        return Stack(_read_axis_letters(item), item.shape, item.dtype, read_stored)
    marks = _read_no_data_values(item)
    no_data = marks[0] if marks else None
    factors = _read_numeric_attribute(item, "scale_factor")
    offsets = _read_numeric_attribute(item, "add_offset")

    def read(index: Index) -> Array:
        """Read the values. If the file has several no-data values, replace them all with the first one."""
        values = np.asarray(read_stored(index))
        for mark in marks[1:]:
            values[np.isnan(mark_no_data(values, mark, scaled=False))] = no_data
        return values

    if not factors and not offsets:
        return Stack(_read_axis_letters(item), item.shape, item.dtype, read, no_data=no_data)
    dtype = np.result_type(item.dtype, np.float32)
    factor, offset = float(next(iter(factors), 1) or 1), float(next(iter(offsets), 0))

    def unpack(index: Index) -> Array:
        """Read the values, and apply NetCDF's scale factor and offset."""
        return np.asarray(mark_no_data(read(index), no_data, scaled=False) * factor + offset, dtype)

    return Stack(_read_axis_letters(item), item.shape, dtype, unpack)


def _read_numeric_attribute(item: Any, attribute: str) -> list[float]:
    """Return the numbers in an attribute, which may hold one or a list."""
    values = np.ravel(item.attrs.get(attribute, ()))
    return values.tolist() if values.dtype.kind in "iuf" else []


def _read_no_data_values(item: Any) -> list[float]:
    """Return the distinct no-data values. Leave out those that do not fit in the array's dtype."""
    marks = dict.fromkeys(
        mark for attribute in _NO_DATA_ATTRIBUTES for mark in _read_numeric_attribute(item, attribute)
    )
    if item.dtype.kind == "f":
        # NaN and infinity are left out here, because they always count as missing.
        largest = float(np.finfo(item.dtype).max)
        return [
            max(-largest, min(mark, largest))
            for mark in marks
            if abs(mark) / largest < 1 + _NO_DATA_TOLERANCE
        ]
    limits = np.iinfo(item.dtype)
    return [int(mark) for mark in marks if limits.min <= mark <= limits.max and mark == int(mark)]


def _read_axis_letters(item: Any) -> str:
    """Return the axis letters from the attribute `axes`, or from the dimension labels.

    The result is empty unless the letters include X and Y.
    """
    given = item.attrs.get("axes", item.attrs.get("DIMENSION_LABELS", ""))
    words = list(given.decode() if isinstance(given, bytes) else given) if np.iterable(given) else []
    names = [(word.decode() if isinstance(word, bytes) else str(word)).lower() for word in words]
    letters = "".join(
        name.upper() if len(name) == 1 else _LETTER_BY_DIMENSION.get(name, "Q") for name in names
    )
    return letters if len(letters) == item.ndim and {"X", "Y"} <= set(letters) else ""
