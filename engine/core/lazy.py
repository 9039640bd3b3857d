"""Arrays that are not held in memory. Their rows are computed, or read from a file, on demand."""

import weakref
from collections.abc import Callable
from math import prod
from threading import Lock

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate, temporary_file
from engine.core.parallel import MapFunction
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent

# With more samples than this, arrays that have a row for each sample are kept on disk.
MAX_IN_MEMORY_SAMPLES = 300_000


class LazyArray:
    """An array (N, ...) whose rows are computed on demand.

    The function `make` takes a slice or an array of indices, and returns those rows. It may be called on any
    thread.
    """

    def __init__(self, count: int, make: Callable[[slice | Array], Array]) -> None:
        self._make = make
        first = make(slice(0, 1))
        self.shape = (count, *first.shape[1:])
        self.dtype = first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._make(rows)


def should_spill(count: int) -> bool:
    return count > MAX_IN_MEMORY_SAMPLES


def materialise(values: Array | LazyArray, each: MapFunction = map, progress: Progress = silent) -> Array:
    """Return all the values as an ordinary array.

    The values are computed in blocks. The argument `each` is a function like `map`, which is used to loop
    over the blocks.
    """
    if not isinstance(values, LazyArray):
        return values
    result = allocate(values.shape, values.dtype)

    def fill(part: slice) -> None:
        result[part] = values[part]

    for _ in each(fill, iter_blocks(len(values), _block_rows(values), "", progress)):
        pass
    return result


def spill_to_disk(
    values: Array | LazyArray, each: MapFunction = map, progress: Progress = silent
) -> Array | LazyArray:
    """Move the values to a temporary file if they have many rows and the disk has room.

    Otherwise return them as an ordinary array. Index the result only with slices or ascending indices.
    """
    size = prod(values.shape) * values.dtype.itemsize
    if not should_spill(len(values)) or (file := temporary_file(size)) is None:
        return materialise(values, each, progress)
    count, *shape = values.shape
    dtype = values.dtype
    step = _block_rows(values)
    file_lock = Lock()

    def read_range(start: int, stop: int) -> Array:
        block = np.empty((stop - start, *shape), dtype)
        with file_lock:
            file.seek(start * (size // count))
            file.readinto(block.data)
        return block

    def read(rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            return read_range(*rows.indices(count)[:2])
        result = np.empty((len(rows), *shape), dtype)
        done = 0
        while done < len(rows):
            nearby_rows = rows[done : np.searchsorted(rows, rows[done] + step)]
            result[done : done + len(nearby_rows)] = read_range(
                int(nearby_rows[0]), int(nearby_rows[-1]) + 1
            )[nearby_rows - nearby_rows[0]]
            done += len(nearby_rows)
        return result

    weakref.finalize(read, file.close)
    for block in each(values.__getitem__, iter_blocks(count, step, "", progress)):
        file.write(np.ascontiguousarray(block).data)
    return LazyArray(count, read)


def _block_rows(values: Array | LazyArray) -> int:
    return max(1, BLOCK_VALUES // 8 // prod(values.shape[1:]))
