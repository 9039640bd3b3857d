"""Compare 8×8 thumbnails to find the pairs of images that are worth scoring."""

from functools import partial

import numpy as np

from engine.analysis.quality.duplicates.similarity import unexplained_difference
from engine.core.dataset import Array
from engine.core.map_blocks import map_blocks
from engine.core.progress import Progress
from engine.features.filters import downsample, downsample_samples, planes_to_grey
from engine.features.samples import Samples
from engine.methods.neighbours.exact import difference_norms, find_nearest, paired_distances

STAGE = "Finding duplicates"
THUMBNAIL_SIDE_PIXELS = 8
THUMBNAIL_STEPS = 2**13
"""The thumbnails of 8-bit images are stored as int16 to save memory. White is stored as this value."""
NEIGHBOURS_PER_IMAGE = 4
"""Each image is paired with this many neighbours. Larger groups form through chains of pairs."""
SPACING_NEIGHBOUR_RANK = 20
"""An image's "spacing" is its distance to its n-th nearest neighbour, where n is this number.

If an image has more near copies than this, they are treated as images that only look alike.
"""
MIN_IMAGES_FOR_SPACING = 6
"""A set with fewer images may consist entirely of copies.

Such a set cannot show the typical distance between different images.
"""
NEARBY_FRAMES = 3
"""Two frames of a recording never count as near copies if their indices differ by this much or less."""

# The next three limits only save time. They leave out pairs that are too far apart to score well.
MAX_DISTANCE_OVER_CONTRAST = 0.3
MAX_DISTANCE_OVER_SET_RADIUS = 0.4
MAX_UNEXPLAINED_OVER_CONTRAST = 0.11
THUMBNAIL_BLUR_PIXELS = 0.5


def make_thumbnails(images: Samples, progress: Progress) -> Array:
    """Return each image's thumbnail as a vector. The result has shape (n, d).

    The vector holds 8×8 pixels of brightness. It holds only 2×2 pixels of colour, because JPEG keeps little
    colour detail.
    """
    return map_blocks(partial(_thumbnails, images), len(images), images.block_rows // 8, STAGE, progress)


def _thumbnails(images: Samples, part: slice) -> Array:
    planes = downsample_samples(images, part, THUMBNAIL_SIDE_PIXELS)
    luma = planes_to_grey(planes)
    pieces = [luma] if images.channels == 1 else [luma, downsample(planes - luma[:, None], 2)]
    flat = np.concatenate([piece.reshape(len(planes), -1) for piece in pieces], axis=1)
    if images.pixels.itemsize == 1:
        return np.asarray(np.rint(flat * THUMBNAIL_STEPS), np.int16)
    return flat.astype(np.float32) if images.pixels.itemsize == 2 else flat


def distances_from(centre: Array | None, thumbnails: Array, progress: Progress) -> Array:
    """Return each thumbnail's distance from `centre`, with shape (n,).

    If `centre` is None, each thumbnail's own mean value is used, so the distance measures its contrast.
    """

    def measure(part: slice) -> Array:
        origin = thumbnails[part].mean(axis=1, keepdims=True) if centre is None else centre
        return difference_norms(thumbnails[part] - origin, "euclidean")

    return map_blocks(measure, len(thumbnails), 2048, STAGE, progress)


def measure_spacing(thumbnails: Array, reference: Array, progress: Progress) -> Array:
    """Return each thumbnail's spacing (see SPACING_NEIGHBOUR_RANK), with shape (n,).

    The distance is given as an RMS difference of pixel values.
    """
    if len(reference) < MIN_IMAGES_FOR_SPACING:
        distances = distances_from(None, thumbnails, progress)
    else:  # One more neighbour is asked for, because a thumbnail can find itself.
        distances = find_nearest(
            reference, thumbnails, "euclidean", SPACING_NEIGHBOUR_RANK + 1, progress, STAGE
        )[1]
        distances = distances[:, -1]
    steps = THUMBNAIL_STEPS if thumbnails.dtype == np.int16 else 1
    return np.asarray(distances / steps / min(THUMBNAIL_SIDE_PIXELS, thumbnails.shape[1] ** 0.5))


def distance_limits(thumbnails: Array, reference: Array, progress: Progress) -> Array:
    """Return the search radius for copies around each thumbnail, with shape (n,)."""
    limits = MAX_DISTANCE_OVER_CONTRAST * distances_from(None, thumbnails, progress)
    if len(reference) < MIN_IMAGES_FOR_SPACING:
        return limits
    radius = np.median(distances_from(reference.mean(axis=0, dtype=float), reference, progress))
    return np.asarray(np.minimum(limits, MAX_DISTANCE_OVER_SET_RADIUS * radius))


def close_pairs(asked: Array, neighbours: Array, is_close: Array, count: int) -> Array:
    """Pair each index in `asked` with its close neighbours.

    The pairs are sorted and distinct, and have shape (p, 2).
    """
    is_close = is_close & (neighbours != asked[:, None])
    ones, others = np.repeat(asked, is_close.sum(axis=1)), neighbours[is_close]
    numbers = np.minimum(ones, others) * np.int64(count)
    numbers += np.maximum(ones, others)
    numbers.sort()
    numbers = numbers[np.diff(numbers, prepend=-1) > 0]
    pairs = np.empty((len(numbers), 2), np.int32)
    np.divmod(numbers, count, out=(pairs[:, 0], pairs[:, 1]), casting="unsafe")
    return pairs


def have_same_shapes(thumbnails: Array, pairs: Array, shape: tuple[int, ...], progress: Progress) -> Array:
    """Tell for each pair whether its thumbnails are nearly equal, apart from sharpness. The shape is (p,)."""
    side = THUMBNAIL_SIDE_PIXELS
    # In such small images, compression artefacts are still visible in the thumbnails.
    if min(shape[:2]) < 3 * side:
        return np.ones(len(pairs), bool)

    def compare(part: slice) -> Array:
        one, other = (thumbnails[ends, : side**2].reshape(-1, side, side) for ends in pairs[part].T)
        contrast = one.std(axis=(1, 2), dtype=float, keepdims=True) + np.finfo(float).tiny
        one, other = ((images / contrast).astype(np.float32) for images in (one, other))
        unexplained = unexplained_difference(one, other, THUMBNAIL_BLUR_PIXELS)
        return np.asarray(unexplained.std(axis=1) <= MAX_UNEXPLAINED_OVER_CONTRAST)

    return map_blocks(compare, len(pairs), 1024, STAGE, progress)


def are_closer_than_nearby_frames(thumbnails: Array, pairs: Array) -> Array:
    """Tell for each pair of frames whether they are more alike than a slowly changing scene can explain.

    The two frames must be far apart in time. Their thumbnail distance must also be less than half of the
    distance to the frames just before or after them. The result has shape (p,).
    """
    frames, last = pairs.ravel(), len(thumbnails) - 1

    def nearest_step(direction: int) -> Array:
        nearby = frames + direction * np.arange(1, NEARBY_FRAMES + 1)[:, None]
        steps = [
            paired_distances(thumbnails, frames, thumbnails, row, "euclidean") for row in nearby.clip(0, last)
        ]
        return np.asarray(np.fmin.reduce(np.where((nearby < 0) | (nearby > last), np.nan, steps)))

    # Frames of a recording resemble both the previous and the next frame. A copy that is stored beside its
    # original resembles only one of the two.
    steps = np.fmax(nearest_step(-1), nearest_step(1)).reshape(-1, 2).min(axis=1)
    distances = paired_distances(thumbnails, pairs[:, 0], thumbnails, pairs[:, 1], "euclidean")
    return np.asarray((distances < steps / 2) & (np.ptp(pairs, axis=1) > NEARBY_FRAMES))
