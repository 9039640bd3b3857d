"""Make the thumbnails that a saved analysis keeps of its samples, and enlarge them again."""

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks

THUMBNAIL_SIDE_PIXELS = 64  # The longer side of a thumbnail is at most this long.
SMALL_THUMBNAIL_SIDE_PIXELS = 32
MAX_FULL_SIZE_THUMBNAILS = 10_000  # A set with more samples than this gets the small thumbnails.


def make_saved_thumbnails(pixels: Array, rows: Array, progress: Progress) -> Array:
    """Make a thumbnail of each of these rows. Small images and tables are kept at their full size.

    All other rows are blank, so that the file does not reveal left-out images. The thumbnails have the same
    type as the pixels, so that the data set's contrast still applies.
    """
    longest = (
        THUMBNAIL_SIDE_PIXELS if len(pixels) <= MAX_FULL_SIZE_THUMBNAILS else SMALL_THUMBNAIL_SIDE_PIXELS
    )
    shape = pixels.shape
    if pixels.ndim > 2 and max(shape[1:3]) > longest:
        sides = (max(1, round(side * longest / max(shape[1:3]))) for side in shape[1:3])
        shape = (len(pixels), *sides, *shape[3:])
    if shape == pixels.shape and len(rows) == len(pixels):
        return pixels
    thumbnails = allocate(shape, pixels.dtype)
    thumbnails[...] = 0
    resize_rows(pixels, thumbnails, rows, "Making thumbnails", progress)
    return thumbnails


def resize_rows(source: Array, target: Array, rows: Array, stage: str, progress: Progress) -> None:
    """Resize these rows of `source`, and write them to the same rows of `target`."""
    step = BLOCK_VALUES // max(source[0].size, target[0].size)

    def fill(part: slice) -> None:
        block = source[rows[part]]
        if source.shape != target.shape:
            for axis in (1, 2):
                block = _resample_axis(block, axis, target.shape[axis])
            if target.dtype.kind != "f":
                top = np.iinfo(target.dtype).max
                # As a float, the largest 64-bit integer is rounded up, and would overflow when converted
                # back.
                block = np.minimum(np.rint(block), top if top < 2**53 else np.nextafter(float(top), 0))
        target[rows[part]] = block

    run_in_parallel(fill, iter_blocks(len(rows), step, stage, progress), worthwhile=len(rows) > 4 * step)


def _resample_axis(block: Array, axis: int, length: int) -> Array:
    """Resize one axis. To shrink it, average neighbouring pixels. To enlarge it, interpolate linearly."""
    old_length = block.shape[axis]
    broadcast_shape = (-1, *[1] * (block.ndim - 1 - axis))
    if length <= old_length:
        starts = (np.arange(length) * old_length + length // 2) // length
        result = np.add.reduceat(block, starts, axis, float) / np.diff(starts, append=old_length).reshape(
            broadcast_shape
        )
    else:
        positions = np.clip((np.arange(length) + 0.5) * old_length / length - 0.5, 0, old_length - 1)
        before = positions.astype(int)
        weight = (positions % 1).reshape(broadcast_shape)
        result = block.take(before, axis) * (1 - weight) + block.take(before + 1, axis, mode="clip") * weight
    return np.asarray(result)
