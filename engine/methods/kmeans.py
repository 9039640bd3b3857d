"""K-means by Lloyd's algorithm.

It groups the samples of a large set, both for hierarchical clustering and for the neighbour index.
"""

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.parallel import MapFunction
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks

ROWS_PER_TASK = 1024
"""One thread reads and converts this many points at a time."""
ROWS_PER_PRODUCT = 256
"""This many points are compared with all centres at a time, so that the result stays small."""
STAGE = "Grouping similar samples"


def fit_centres(points: Array, centres: Array, rounds: int, each: MapFunction, progress: Progress) -> Array:
    """Move each centre to the mean of its points, `rounds` times. A centre without points is dropped."""
    for done in range(rounds):
        nearest = find_nearest_centres(
            points, centres, each, lambda *_, done=done: progress(STAGE, done, rounds)
        )
        centres = average_groups(points, nearest)
    return centres


def find_nearest_centres(
    points: Array | LazyArray, centres: Array, each: MapFunction, progress: Progress
) -> Array:
    """Return the index (N,) of the centre that is nearest to each point."""
    # float32 is precise enough to choose a centre, but the values must be scaled to fit its range.
    scale = 1 / (np.abs(centres).max() or 1)

    def to_float32(values: Array) -> Array:
        return (values.reshape(len(values), -1) * scale).astype(np.float32, copy=False)

    # For a point x, the nearest centre c has the largest x·c - |c|²/2. The second term is stored as an extra
    # coordinate of c, so that one matrix product computes the whole expression.
    scaled = to_float32(centres)
    weights = np.c_[scaled, np.einsum("ij,ij->i", scaled, scaled) / -2].T
    nearest = np.empty(len(points), np.int32)

    def assign(part: slice) -> None:
        block = to_float32(points[part])
        block = np.c_[block, np.ones(len(block), np.float32)]
        for rows in iter_blocks(len(block), ROWS_PER_PRODUCT):
            nearest[part][rows] = (block[rows] @ weights).argmax(axis=1)

    for _ in each(assign, iter_blocks(len(points), ROWS_PER_TASK, STAGE, progress)):
        pass
    return nearest


def average_groups(points: Array | LazyArray, groups: Array) -> Array:
    """Return the float64 mean of each group that has points, in the order of the groups' numbers."""
    sizes = np.bincount(groups)
    width = int(np.prod(points.shape[1:]))
    sums = np.zeros((len(sizes), width))
    for part in iter_blocks(len(points), BLOCK_VALUES // 4 // width):
        # `np.add.at` is fast only with flat indices and with values of the same type as the sums.
        indices = groups[part, None].astype(np.intp) * width + np.arange(width)
        np.add.at(sums.ravel(), indices.ravel(), points[part].astype(float, copy=False).ravel())
    used = sizes > 0
    means: Array = sums[used] / sizes[used, None]
    return means.reshape(-1, *points.shape[1:])
