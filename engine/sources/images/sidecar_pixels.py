"""Decide from grey pixels whether a file is a mask, or was made from another image.

The public functions take the pages of a file as an array of shape (n, H, W).
"""

import math

import numpy as np
from PIL import Image

from engine.core.dataset import Array

MAX_EXAMINED_PIXELS = 1_000_000  # A mask with more pixels than this is subsampled.
# An image with at most this many grey levels looks like a mask. An image with more must pass other tests.
MAX_MASK_LEVELS = 16
# In a label image with many objects, more than this share of the foreground pixels equal their neighbours.
MIN_UNIFORM_SHARE = 0.6
# In a mask with soft edges or JPEG noise, at most this share of the pixels are midtones.
MAX_MIDTONE_SHARE = 0.2
# A line drawing looks like a mask, but can also have a mask of its own. At least this share of the mask's
# outline must lie on the edges of the drawing.
MIN_SHARED_OUTLINE = 0.8
# An overlay is a copy of an image with annotations painted on it. Opaque paint may cover at most this share
# of the overlay.
MAX_PAINTED_SHARE = 0.7
# A sidecar must match its own image better than it matches another image. This is the limit for the ratio of
# the two `_edge_mismatch` scores (own image / other image).
MAX_MISMATCH_RATIO = 0.8
COMPARED_SIDE_PIXELS = 64
# The `_edge_mismatch` between an overlay or thumbnail and its image is at most this value. Unrelated images
# score about 0.5.
MAX_EDGE_MISMATCH = 0.1
# If less than this share of two images' edges overlap, the images get the worst mismatch score.
MIN_EDGE_OVERLAP = 0.25


def is_mask_like(pages: Array) -> bool:
    """Return whether the image could be a mask, with sharp or with soft edges."""
    return has_uniform_regions(pages) or _is_nearly_binary(pages)


def has_uniform_regions(pages: Array) -> bool:
    """Return whether the image consists of regions of one value each, as a label image does."""
    pixels = _subsample(pages)
    levels, counts = np.unique(pixels, return_counts=True)
    if len(levels) <= max(2, min(MAX_MASK_LEVELS, pixels.size // 4)):
        return True
    # The background is left out of this test, because a photograph can have a uniform background too.
    inner = pixels[:, :-1, :-1]
    uniform = (inner == pixels[:, 1:, :-1]) & (inner == pixels[:, :-1, 1:])
    foreground = inner != levels[counts.argmax()]
    return bool((uniform & foreground).sum() > MIN_UNIFORM_SHARE * foreground.sum())


def _is_nearly_binary(pages: Array) -> bool:
    """Return whether most pixels are close to black or white.

    Soft edges or JPEG noise can add many grey levels to a mask. This test still recognises such a mask.
    """
    pixels = _subsample(pages)
    fifths = np.histogram(pixels, 5)[0].tolist()
    dark, midtones, bright = fifths[0], sum(fifths[1:-1]), fifths[-1]
    return bool(midtones <= min(MAX_MIDTONE_SHARE * pixels.size, dark, bright))


def is_mask_for(mask: Array, image: Array) -> bool:
    """Return whether a mask-like image is much simpler than `image`, or traces its outlines."""
    if not is_mask_like(image):
        return True
    mask_pixels, image_pixels = _subsample(mask), _subsample(image)
    if has_uniform_regions(mask) and 4 * len(np.unique(mask_pixels)) <= len(np.unique(image_pixels)):
        return True
    return _best_mismatch(mask[0], image[0]) <= MAX_EDGE_MISMATCH or _shares_outline(
        mask_pixels, image_pixels
    )


def _shares_outline(mask: Array, image: Array) -> bool:
    if mask.shape != image.shape:
        return False
    outline = _differences(mask) != 0
    return bool((outline & (_differences(image) != 0)).sum() >= MIN_SHARED_OUTLINE * outline.sum())


def is_made_from(pages: Array, original: Array, other: Array | None) -> bool:
    """Return whether an image shows `original`, perhaps resized, cropped, framed or drawn upon.

    All images of a data set can look alike, so the argument `other` is another image for comparison. The
    tested image must match `original` better than it matches the comparison image.
    """
    mismatch = _best_mismatch(pages[0], original[0])
    if mismatch > MAX_EDGE_MISMATCH:
        return False
    return other is None or mismatch <= MAX_MISMATCH_RATIO * _best_mismatch(pages[0], other[0])


def _subsample(pages: Array) -> Array:
    step = math.ceil(math.sqrt(pages.size / MAX_EXAMINED_PIXELS))
    return np.asarray(np.nan_to_num(pages[:, ::step, ::step].astype(float), posinf=0, neginf=0))


def _differences(pixels: Array) -> Array:
    """Return the differences between all horizontal and vertical neighbours, as one vector."""
    return np.concatenate([np.diff(pixels, axis=axis).ravel() for axis in (-1, -2)])


def _best_mismatch(page: Array, original: Array) -> float:
    """Return the lowest edge mismatch between `page` and `original`.

    We try each way that the page could have been made: resizing, cropping, adding a frame and painting.
    """
    comparisons = (
        (page, original),
        (page, _crop_centre(original, page.shape)),
        (_crop_centre(page, original.shape), original),
        (_without_frame(page), original),
    )
    mismatches = [
        _edge_mismatch(first, second) for first, second in comparisons if first.size and second.size
    ]
    if page.shape == original.shape:
        mismatches.append(_edge_mismatch(_without_paint(page, original), original))
    return min(mismatches)


def _crop_centre(page: Array, shape: tuple[int, ...]) -> Array:
    """Crop the middle of an image to the proportions of `shape`."""
    height, width = page.shape
    scale = min(height / shape[0], width / shape[1])
    top, left = round((height - scale * shape[0]) / 2), round((width - scale * shape[1]) / 2)
    return np.asarray(page[top : height - top, left : width - left])


def _without_paint(page: Array, original: Array) -> Array:
    """Remove the annotations from an overlay. Copy `original` into the pixels that have the paint colour."""
    if has_uniform_regions(page[None]):  # The image has no photographic part left to compare.
        return page
    paint = _commonest_value(page)
    painted = page == paint
    if painted.mean() > MAX_PAINTED_SHARE or paint == _commonest_value(original):
        return page
    return np.where(painted, original, page)


def _commonest_value(page: Array) -> float:
    levels, counts = np.unique(_subsample(page[None]), return_counts=True)
    return float(levels[counts.argmax()])


def _without_frame(page: Array) -> Array:
    """Cut off plain margins, such as those around a plot. A margin mostly has the colour of the corner."""
    content = page != page[0, 0]
    rows, columns = (np.flatnonzero(count > count.max() / 2) for count in (content.sum(1), content.sum(0)))
    if not len(rows):
        return page
    return page[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _edge_mismatch(first: Array, second: Array) -> float:
    """Return how much the edges of two images disagree, from 0 to 1.

    We look at the edges that both images have. An edge disagrees if its dark and bright sides are swapped in
    one image. The result is the weighted share of such edges. An edge has a contrast in each image, and its
    weight is the lower one. So lines that are drawn on only one image count little.
    """
    height, width = np.minimum(np.minimum(first.shape, second.shape), COMPARED_SIDE_PIXELS).tolist()
    first_edges, second_edges = (_edges(page, width, height) for page in (first, second))
    weights = np.minimum(np.abs(first_edges), np.abs(second_edges))
    if weights.sum() < MIN_EDGE_OVERLAP:
        return 1.0
    return float(weights[first_edges * second_edges < 0].sum() / weights.sum())


def _edges(page: Array, width: int, height: int) -> Array:
    """Resize an image, and return the differences between neighbouring pixels.

    The differences are scaled so that their absolute values sum to 1.
    """
    image = Image.fromarray(np.nan_to_num(page.astype(np.float32), posinf=0, neginf=0))
    small = image.resize((width, height), Image.Resampling.BILINEAR)
    differences = _differences(np.asarray(small, float))
    return np.asarray(differences / (np.abs(differences).sum() or 1))
