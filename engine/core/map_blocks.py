"""An array that is made in blocks, on every core."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, iter_blocks


def map_blocks(
    make: Callable[[slice], Array], total: int, size: int, stage: str, progress: Progress
) -> Array:
    """(total, ...) from what `make` gives for each block of `size`. `total` is at least 1."""
    whole, done = np.empty(0), 0
    with parallel_map(worthwhile=total > 4 * size) as each:
        for block in each(make, iter_blocks(total, size, stage, progress)):
            if not done:
                whole = allocate((total, *block.shape[1:]), block.dtype)
            whole[done : done + len(block)] = block
            done += len(block)
    return whole
