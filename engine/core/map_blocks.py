"""Compute an array block by block, on all cores."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, iter_blocks


def map_blocks(
    make: Callable[[slice], Array], total: int, size: int, stage: str, progress: Progress
) -> Array:
    """Call `make` for each slice of `size` rows, and join the blocks into one array (total, ...).

    `total` must be at least 1.
    """
    result = np.empty(0)
    done = 0
    with parallel_map(worthwhile=total > 4 * size) as map_function:
        for block in map_function(make, iter_blocks(total, size, stage, progress)):
            if not done:
                result = allocate((total, *block.shape[1:]), block.dtype)
            result[done : done + len(block)] = block
            done += len(block)
    return result
