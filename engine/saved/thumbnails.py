"""What a saved analysis keeps of its samples: a thumbnail of each."""

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks

THUMBNAIL_SIDE_PIXELS, SMALL_THUMBNAIL_SIDE_PIXELS = (
    64,
    32,
)  # of a thumbnail, at most; the smaller in a set of more than MANY
MAX_FULL_SIZE_THUMBNAILS = 10_000


def make_saved_thumbnails(pixels: Array, rows: Array, progress: Progress) -> Array:
    """In the stored type, so that the set's contrast holds. Small images and tables are kept whole.

    All but these rows are blank: a picture that was left out must not travel with the file.
    """
    longest, shape = (
        THUMBNAIL_SIDE_PIXELS if len(pixels) <= MAX_FULL_SIZE_THUMBNAILS else SMALL_THUMBNAIL_SIDE_PIXELS,
        pixels.shape,
    )
    if pixels.ndim > 2 and max(shape[1:3]) > longest:
        sides = (max(1, round(side * longest / max(shape[1:3]))) for side in shape[1:3])
        shape = (len(pixels), *sides, *shape[3:])
    if shape == pixels.shape and len(rows) == len(pixels):
        return pixels
    small = allocate(shape, pixels.dtype)
    small[...] = 0
    resize_rows(pixels, small, rows, "Making thumbnails", progress)
    return small


def resize_rows(source: Array, target: Array, rows: Array, stage: str, progress: Progress) -> None:
    """Fill these rows of `target` from those of `source`, whose images are of another size."""
    step = BLOCK_VALUES // max(source[0].size, target[0].size)

    def fill(part: slice) -> None:
        block = source[rows[part]]
        if source.shape != target.shape:
            for axis in (1, 2):
                block = _resample_axis(block, axis, target.shape[axis])
            if target.dtype.kind != "f":
                top = np.iinfo(target.dtype).max
                # The largest 64-bit integer rounds up to a float that no longer fits.
                block = np.minimum(np.rint(block), top if top < 2**53 else np.nextafter(float(top), 0))
        target[rows[part]] = block

    run_in_parallel(fill, iter_blocks(len(rows), step, stage, progress), worthwhile=len(rows) > 4 * step)


def _resample_axis(block: Array, axis: int, length: int) -> Array:
    """Shrunk by the means of runs of pixels, or enlarged by linear interpolation."""
    old, along = block.shape[axis], (-1, *[1] * (block.ndim - 1 - axis))
    if length <= old:
        starts = (np.arange(length) * old + length // 2) // length
        result = np.add.reduceat(block, starts, axis, float) / np.diff(starts, append=old).reshape(along)
    else:
        places = np.clip((np.arange(length) + 0.5) * old / length - 0.5, 0, old - 1)
        before, share = places.astype(int), (places % 1).reshape(along)
        result = block.take(before, axis) * (1 - share) + block.take(before + 1, axis, mode="clip") * share
    return np.asarray(result)
