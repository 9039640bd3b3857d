"""Find mirrored, cropped, brightened and squashed copies.

The neural network proposes pairs of similar images. Each promising pair is registered, which means that its
positions and brightness are matched. It is then compared like any other pair.

A transform maps positions in the first image to positions in the second. Positions run from −1 to 1. A
transform has shape (2, 2). The first row holds the scale and the offset for y, and the second row holds them
for x.
"""

from collections.abc import Callable

import numpy as np

from engine.analysis.quality.duplicates.similarity import (
    COMPARED_SIDE_PIXELS,
    have_independent_noise,
    mismatch,
)
from engine.core.dataset import Array
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, iter_blocks
from engine.features.filters import LUMA_WEIGHTS, downsample, gaussian_blur
from engine.features.network.embeddings import Embeddings
from engine.methods.neighbours.exact import find_nearest

STAGE = "Finding edited copies"
MIN_IMAGE_SIDE_PIXELS = 48
"""A smaller image has too little detail to tell an edited copy from a look-alike."""
NEIGHBOURS_PER_IMAGE = 300
MAX_VECTOR_DISTANCE = 1.1  # This distance equals a cosine similarity of 0.4.
SEARCH_SIDE_PIXELS = 48
CROP_SIDE_PIXELS = 12
MIN_CROP_SHARE = 0.5
CROP_STEP_SHARE = 1 / 14
MIN_CROP_CORRELATION = 0.75
MAX_PAIRS_PER_IMAGE = 3
REGISTERED_SIDE_PIXELS = 112
REFINEMENT_SCHEDULE = ((28, 4), (56, 3), (112, 2))
"""Each entry holds an image's side length in pixels and the number of Gauss-Newton steps at that size."""
TONE_CURVE_POINTS = 8


def score_edited_copies(vectors: Embeddings, progress: Progress) -> tuple[Array, Array]:
    """Return the pairs of samples that were registered successfully, and the mismatch of each pair.

    The shapes are (p, 2) and (p,).
    """
    sizes = vectors.network_input.original_sizes[
        vectors.network_input.origin.rows[vectors.input_indices(np.arange(len(vectors)))]
    ]
    large = np.flatnonzero(sizes.min(axis=1) >= MIN_IMAGE_SIDE_PIXELS)
    if len(large) < 2:
        return np.empty((0, 2), int), np.empty(0)
    vectors = vectors.take(large)
    pairs, transforms = _propose_pairs(vectors, progress)
    mismatches = _compare_pairs(vectors, pairs, transforms, progress)
    registered = np.isfinite(mismatches)
    return large[pairs[registered]], mismatches[registered]


def _propose_pairs(vectors: Embeddings, progress: Progress) -> tuple[Array, Array]:
    """Find pairs in which the first image is roughly a crop of the second.

    Return the pairs, with shape (p, 2), and their transforms.
    """
    count = len(vectors)
    neighbours, distances = find_nearest(
        vectors.values(slice(None)), None, "euclidean", NEIGHBOURS_PER_IMAGE, progress, STAGE
    )
    scales = np.arange(1, MIN_CROP_SHARE - 1e-6, -CROP_STEP_SHARE)
    y_crops = np.array(
        [
            (scale, 2 * CROP_STEP_SHARE * (step - cut / 2))
            for cut, scale in enumerate(scales)
            for step in range(cut + 1)
        ]
    )
    x_crops = np.r_[y_crops, y_crops * (-1, 1)]  # A negative scale mirrors the image.
    y_weights, x_weights = _crop_weights(y_crops), _crop_weights(x_crops)
    small = np.empty((count, SEARCH_SIDE_PIXELS, SEARCH_SIDE_PIXELS), np.float32)
    best: dict[frozenset[int], tuple[float, tuple[int, int], Array]] = {}

    def match_crops(sample: int) -> list[tuple[float, int, Array]]:
        rows, columns = (weights.reshape(-1, SEARCH_SIDE_PIXELS) for weights in (y_weights, x_weights))
        crops = (rows @ small[sample] @ columns.T).reshape(len(y_crops), CROP_SIDE_PIXELS, len(x_crops), -1)
        near = neighbours[sample, distances[sample] <= MAX_VECTOR_DISTANCE]
        correlations = uncropped[near] @ _standardise(crops.transpose(0, 2, 1, 3)).T
        highest, (y, x) = correlations.max(axis=1), np.divmod(correlations.argmax(axis=1), len(x_crops))
        return [
            (highest[index], int(near[index]), np.array([y_crops[y[index]], x_crops[x[index]]]))
            for index in np.argsort(-highest)[:MAX_PAIRS_PER_IMAGE]
            if highest[index] >= MIN_CROP_CORRELATION
        ]

    with parallel_map() as each:
        loaders = vectors.network_input.input_loaders(vectors.input_indices(np.arange(count)))
        for sample, image in enumerate(
            each(lambda load: downsample(load() @ LUMA_WEIGHTS, SEARCH_SIDE_PIXELS), loaders)
        ):
            progress(STAGE, sample, 2 * count)
            small[sample] = image
        uncropped = _standardise(y_weights[0] @ small @ x_weights[0].T)
        for sample, matches in enumerate(each(match_crops, range(count))):
            progress(STAGE, count + sample, 2 * count)
            for correlation, other, transform in matches:
                pair = frozenset((sample, other))
                if pair not in best or correlation > best[pair][0]:
                    best[pair] = correlation, (other, sample), transform
    pairs, transforms = [match[1] for match in best.values()], [match[2] for match in best.values()]
    return np.array(pairs, int).reshape(-1, 2), np.reshape(transforms, (-1, 2, 2))


def _crop_weights(crops: Array) -> Array:
    """Return one matrix for each crop. The matrix cuts the crop out of a small image, along one axis.

    Each row of `crops` holds a scale and an offset.
    """
    positions = _pixel_centres(CROP_SIDE_PIXELS)
    # The crop is sharpened by subtracting 70% of a blurred version. Otherwise any two photographs would
    # correlate, because their large light and dark areas are similar.
    sharpen = np.eye(CROP_SIDE_PIXELS) - 0.7 * _sampling_weights(
        positions, CROP_SIDE_PIXELS, 3 / CROP_SIDE_PIXELS
    )
    weights = [
        _sampling_weights(scale * positions + offset, SEARCH_SIDE_PIXELS, 1.1 * scale / CROP_SIDE_PIXELS)
        for scale, offset in crops
    ]
    return np.asarray(sharpen @ weights, np.float32)


def _standardise(crops: Array) -> Array:
    rows = crops.reshape(-1, CROP_SIDE_PIXELS**2)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + np.float32(1e-6)))


def _compare_pairs(vectors: Embeddings, pairs: Array, transforms: Array, progress: Progress) -> Array:
    """Return each pair's mismatch after registration, shape (p,). It is infinite if they are not copies."""

    def load_planes(load: Callable[[], Array]) -> Array:
        return downsample(load().transpose(2, 0, 1).astype(np.float32), REGISTERED_SIDE_PIXELS)

    mismatches = np.empty(len(pairs))
    with parallel_map() as each:
        for part in iter_blocks(len(pairs), 100, "Confirming edited copies", progress):
            samples = np.unique(pairs[part])
            loaders = vectors.network_input.input_loaders(vectors.input_indices(samples))
            images = dict(zip(samples, each(load_planes, loaders), strict=True))
            jobs = (
                (images[one], images[other], transform)
                for (one, other), transform in zip(pairs[part], transforms[part], strict=True)
            )
            mismatches[part] = list(each(lambda job: _registered_mismatch(*job), jobs))
    return mismatches


def _registered_mismatch(one: Array, other: Array, guess: Array) -> float:
    """Match the position and brightness of two colour images, and compare them where they overlap.

    Each image has shape (3, side, side).
    """
    transform = _refine_transform(
        np.tensordot(LUMA_WEIGHTS, one, 1), np.tensordot(LUMA_WEIGHTS, other, 1), guess
    )
    if transform is None:
        return np.inf
    inside = _overlap(transform, COMPARED_SIDE_PIXELS)
    one, other = (
        _resample(image, placement, COMPARED_SIDE_PIXELS, 0.5)[:, inside[0]][:, :, inside[1]]
        for image, placement in ((one, np.array([[1.0, 0], [1, 0]])), (other, transform))
    )
    # Registration also aligns different specimens that have the same shape. Only their noise tells them
    # apart.
    if have_independent_noise(one[None], other[None], grey_level=0)[0]:
        return np.inf
    # Brightening clips the highlights, so the tones can only be mapped from the original to the copy. Either
    # image may be the original, so both directions are tried.
    ones, others = np.stack([one, _match_tones(one, other)]), np.stack([_match_tones(other, one), other])
    return float(mismatch(ones, others).min())


def _refine_transform(one: Array, other: Array, transform: Array) -> Array | None:
    """Fit the transform between two grey images from coarse to fine. Return None if they do not match."""
    for side, steps in REFINEMENT_SCHEDULE:
        fixed, positions = gaussian_blur(downsample(one, side), 1), _pixel_centres(side)
        for _ in range(steps):
            inside = _overlap(transform, side)
            if min(map(len, inside)) < side / 2:
                return None
            moved, overlap = _resample(other, transform, side, 1.1), np.ix_(*inside)
            y_slope, x_slope = (slope[overlap] * side / 2 for slope in np.gradient(moved))
            y, x, moved = positions[inside[0], None], positions[inside[1]], moved[overlap]
            terms = np.stack([np.ones_like(moved), moved, y_slope * y, y_slope, x_slope * x, x_slope])
            terms = terms.reshape(len(terms), -1)
            _, gain, *change = np.linalg.lstsq(terms @ terms.T, terms @ fixed[overlap].ravel())[0]
            if gain < 0.1:  # The images are hardly correlated.
                return None
            transform = transform + (np.reshape(change, (2, 2)) / gain).clip(-0.1, 0.1) * transform[:, :1]
    return transform


def _match_tones(source: Array, target: Array) -> Array:
    """Map each channel of `source` through the piecewise linear curve that best fits `target`."""
    matched = np.empty_like(source)
    for channel, (values, wanted) in enumerate(zip(source, target, strict=True)):
        knots = np.linspace(values.min(), values.max(), TONE_CURVE_POINTS, dtype=values.dtype)
        ramps = np.maximum(values.ravel() - knots[:, None], 0)
        ramps[-1] = 1
        weights = np.linalg.lstsq(ramps @ ramps.T, ramps @ wanted.ravel())[0]
        matched[channel] = (weights @ ramps).reshape(values.shape)
    return matched


def _overlap(transform: Array, side: int) -> list[Array]:
    """Return the rows and the columns of the first image where the two images overlap.

    A margin of 3 pixels is left out at the border of each image.
    """
    positions = _pixel_centres(side)
    targets = transform[:, :1] * positions + transform[:, 1:]
    return [
        np.flatnonzero(np.maximum(np.abs(target), np.abs(positions)) < 1 - 6 / side) for target in targets
    ]


def _resample(image: Array, transform: Array, side: int, blur_pixels: float) -> Array:
    """Apply the transform and a Gaussian blur to the image. The result has shape (..., side, side)."""
    rows, columns = (
        _sampling_weights(
            scale * _pixel_centres(side) + offset, image.shape[-1], 2 * scale * blur_pixels / side
        )
        for scale, offset in transform
    )
    return np.asarray(rows @ image @ columns.T)


def _sampling_weights(positions: Array, count: int, sigma: float) -> Array:
    """Return Gaussian weights that interpolate a row of `count` pixels at the given positions.

    The result has shape (len(positions), count).
    """
    gaps = (_pixel_centres(count) - positions.clip(-1, 1)[:, None]) / max(abs(sigma), 1 / count)
    weights = np.exp(-np.minimum(gaps * gaps, 50) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _pixel_centres(count: int) -> Array:
    return (np.arange(count) + 0.5) * 2 / count - 1
