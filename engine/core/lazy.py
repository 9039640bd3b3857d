"""Arrays that are not held in memory: their rows are worked out, or read from a file, when asked for."""

import weakref
from collections.abc import Callable
from math import prod
from threading import Lock

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate, temporary_file
from engine.core.parallel import MapFunction
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent

MAX_IN_MEMORY_SAMPLES = 300_000
"""With more samples, what is kept for each of them goes to the disk."""


class LazyArray:
    """Stands for an array (N, ...). `make` gives the rows at a slice or at indices, on any thread."""

    def __init__(self, count: int, make: Callable[[slice | Array], Array]) -> None:
        self._make, first = make, make(slice(0, 1))
        self.shape, self.dtype = (count, *first.shape[1:]), first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._make(rows)


def should_spill(count: int) -> bool:
    return count > MAX_IN_MEMORY_SAMPLES


def materialise(values: Array | LazyArray, each: MapFunction = map, progress: Progress = silent) -> Array:
    """All of it, in memory."""
    if not isinstance(values, LazyArray):
        return values
    whole = allocate(values.shape, values.dtype)

    def fill(part: slice) -> None:
        whole[part] = values[part]

    for _ in each(fill, iter_blocks(len(values), _block_rows(values), "", progress)):
        pass
    return whole


def spill_to_disk(
    values: Array | LazyArray, each: MapFunction = map, progress: Progress = silent
) -> Array | LazyArray:
    """In a temporary file, if the rows are many and the disk has room. Read it by runs or ascending rows."""
    size = prod(values.shape) * values.dtype.itemsize
    if not should_spill(len(values)) or (file := temporary_file(size)) is None:
        return materialise(values, each, progress)
    (count, *shape), kind, step, reading = values.shape, values.dtype, _block_rows(values), Lock()

    def run(start: int, stop: int) -> Array:
        block = np.empty((stop - start, *shape), kind)
        with reading:
            file.seek(start * (size // count))
            file.readinto(block.data)
        return block

    def read(rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            return run(*rows.indices(count)[:2])
        found, done = np.empty((len(rows), *shape), kind), 0
        while done < len(rows):
            some = rows[done : np.searchsorted(rows, rows[done] + step)]
            found[done : done + len(some)] = run(int(some[0]), int(some[-1]) + 1)[some - some[0]]
            done += len(some)
        return found

    weakref.finalize(read, file.close)
    for block in each(values.__getitem__, iter_blocks(count, step, "", progress)):
        file.write(np.ascontiguousarray(block).data)
    return LazyArray(count, read)


def _block_rows(values: Array | LazyArray) -> int:
    return max(1, BLOCK_VALUES // 8 // prod(values.shape[1:]))
