"""Arrays that are not held in memory: their rows are worked out, or read from a file, when asked for."""

import weakref
from collections.abc import Callable
from math import prod
from threading import Lock

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate, temporary_file
from engine.core.parallel import Map
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent

MANY = 300_000
"""With more samples, what is kept for each of them goes to the disk."""


class Lazy:
    """Stands for an array (N, ...). `make` gives the rows at a slice or at indices, on any thread."""

    def __init__(self, count: int, make: Callable[[slice | Array], Array]) -> None:
        self._make, first = make, make(slice(0, 1))
        self.shape, self.dtype = (count, *first.shape[1:]), first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._make(rows)


def is_many(count: int) -> bool:
    return count > MANY


def held(values: Array | Lazy, each: Map = map, progress: Progress = silent) -> Array:
    """All of it, in memory."""
    if not isinstance(values, Lazy):
        return values
    whole = allocate(values.shape, values.dtype)

    def fill(part: slice) -> None:
        whole[part] = values[part]

    for _ in each(fill, blocks(len(values), _block_rows(values), "", progress)):
        pass
    return whole


def shelved(values: Array | Lazy, each: Map = map, progress: Progress = silent) -> Array | Lazy:
    """In a temporary file, if the rows are many and the disk has room. Read it by runs or ascending rows."""
    size = prod(values.shape) * values.dtype.itemsize
    if not is_many(len(values)) or (file := temporary_file(size)) is None:
        return held(values, each, progress)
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
    for block in each(values.__getitem__, blocks(count, step, "", progress)):
        file.write(np.ascontiguousarray(block).data)
    return Lazy(count, read)


def _block_rows(values: Array | Lazy) -> int:
    return max(1, BLOCK_VALUES // 8 // prod(values.shape[1:]))
