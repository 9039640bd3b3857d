"""Score how likely two images are to be copies of each other.

    similarity = 1 − (difference / value range) × (difference / spacing)

Both images are blurred, and the effect of unequal sharpness is removed. The *difference* is the largest pixel
difference that remains. The *spacing* is the distance from the images to their look-alikes in the data set,
so a pair must be closer where many images look alike. docs/findings.md has the measurements.
"""

import numpy as np

from engine.core.dataset import Array
from engine.features.filters import downsample, gaussian_blur, planes_to_grey

COMPARED_SIDE_PIXELS = 96
SMALL_IMAGE_PIXELS = 28 * 28
"""Images with fewer pixels than this often agree by chance.

Their mismatch is therefore multiplied by this number divided by their pixel count.
"""
BLUR_PIXELS = 1
COLOUR_BLUR_PIXELS = 3
COLOUR_WEIGHT = 0.5
"""A colour difference is multiplied by this, because JPEG keeps colour far less exactly than brightness."""
HIGHEST_NEAR_SIMILARITY = 0.999
"""A similarity of 1 is reserved for images whose pixels are equal."""
CERTAIN_SIMILARITY = 0.97
"""Recognition and the statistical tests treat two samples as one if their score is at least this.

The user's threshold has no effect on that.
"""
HIGHEST_EXPOSURE_SIMILARITY = 0.9
"""Two images with independent noise may be separate exposures, so they never count as certain copies."""
EXPOSURE_MISMATCH_FACTOR = 3

NOISE_WINDOW_PIXELS = 128
FLAT_SHARE = 1 / 3
ROUNDING_NOISE_LEVELS = 0.5
"""Noise of up to this many grey levels comes from rounding and compression, so it is not evidence."""
MAX_NOISE_CORRELATION = 0.25
MAX_NOISE_LOG_RATIO = 0.25
"""Two noise variances count as equal if the logarithm of their ratio is within this limit.

With few pixels, the limit is raised to three standard errors.
"""


def similarity(mismatches: Array, spacings: Array) -> Array:
    """Return (n,) scores from 0 to 1. Both arguments are in the unit of the pixel values."""
    spacings = np.maximum(spacings, 1e-9 * mismatches + np.finfo(float).tiny)
    return np.asarray(np.clip(1 - mismatches / spacings, 0, HIGHEST_NEAR_SIMILARITY))


def similarity_of_exposures(scores: Array) -> Array:
    """Lower the scores of pairs that have independent noise."""
    return np.asarray(np.clip(1 - EXPOSURE_MISMATCH_FACTOR * (1 - scores), 0, HIGHEST_EXPOSURE_SIMILARITY))


def mismatch(ones: Array, others: Array) -> Array:
    """Return the mismatch of each pair of images, which is difference² / value range.

    Both arguments have shape (n, channels, height, width). The result has shape (n,).
    """
    ones, others, unit = _rescale(*(downsample(images, COMPARED_SIDE_PIXELS) for images in (ones, others)))
    one, other = planes_to_grey(ones), planes_to_grey(others)
    difference = np.abs(unexplained_difference(one, other, BLUR_PIXELS)).max(axis=1)
    if ones.shape[1] > 1:
        colour = gaussian_blur(ones - others - (one - other)[:, None], COLOUR_BLUR_PIXELS)
        difference = np.maximum(difference, COLOUR_WEIGHT * np.abs(colour).max(axis=(1, 2, 3)))
    value_range = np.ptp(gaussian_blur((one + other) / 2, BLUR_PIXELS), axis=(1, 2))
    smallness = max(1, SMALL_IMAGE_PIXELS / one[0].size)
    return np.asarray(smallness * unit * (np.square(difference) + 1e-12) / (value_range + 1e-12))


def unexplained_difference(one: Array, other: Array, blur_pixels: float) -> Array:
    """Return the blurred difference of grey images, without the part due to brightness or sharpness.

    Compression and resizing change the fine detail and the sharpness. The blur and a least-squares fit remove
    those changes. Images that only look alike have their edges in different places, and that difference
    remains. The result has shape (n, height × width).
    """
    mean = gaussian_blur((one + other) / 2, blur_pixels)
    detail = mean - gaussian_blur(mean, blur_pixels)
    finer_detail = detail - gaussian_blur(detail, blur_pixels)
    terms = np.stack([detail, finer_detail], axis=1).reshape(len(one), 2, -1)
    terms -= terms.mean(axis=2, keepdims=True)
    difference = gaussian_blur(one - other, blur_pixels).reshape(len(one), -1, 1)
    difference -= difference.mean(axis=1, keepdims=True)
    products = np.einsum("nip,njp->nij", terms, terms)
    # A small ridge keeps the equations solvable for images that have no detail.
    products += np.eye(2, dtype="f") * (1e-6 * products.max(axis=(1, 2), keepdims=True) + 1e-20)
    return np.asarray(difference - terms.mT @ np.linalg.solve(products, terms @ difference))[..., 0]


def have_independent_noise(ones: Array, others: Array, grey_level: float) -> Array:
    """Tell for each pair whether the noise in its flattest areas is equally strong but uncorrelated.

    That is true of separate exposures. A copy either keeps the noise of its original or loses it.

    The images have shape (n, channels, height, width), and the result has shape (n,). The pixel values were
    rounded to multiples of `grey_level`.
    """
    top, left = (max(0, side - NOISE_WINDOW_PIXELS) // 2 for side in ones.shape[2:])
    centre = np.s_[..., top : top + NOISE_WINDOW_PIXELS, left : left + NOISE_WINDOW_PIXELS]
    ones, others, unit = _rescale(ones[centre], others[centre])
    one, other = (
        image - gaussian_blur(image, BLUR_PIXELS) for image in (planes_to_grey(ones), planes_to_grey(others))
    )
    detail = gaussian_blur(np.abs(one) + np.abs(other), 2 * BLUR_PIXELS)
    is_flat = detail <= np.quantile(detail, FLAT_SHARE, axis=(1, 2), keepdims=True)
    variance, other_variance, covariance = (
        (product * is_flat).sum(axis=(1, 2), dtype=float) / is_flat.sum(axis=(1, 2)) + 1e-20
        for product in (one * one, other * other, one * other)
    )
    is_noisy = np.sqrt(np.minimum(variance, other_variance)) * unit > ROUNDING_NOISE_LEVELS * grey_level
    standard_error = 2 / np.sqrt(is_flat.sum(axis=(1, 2)))
    is_equal = np.abs(np.log(variance / other_variance)) < np.maximum(MAX_NOISE_LOG_RATIO, 3 * standard_error)
    correlation = covariance / np.sqrt(variance * other_variance)
    return np.asarray(is_noisy & is_equal & (correlation < MAX_NOISE_CORRELATION))


def _rescale(ones: Array, others: Array) -> tuple[Array, Array, Array]:
    """Scale the values of each pair to run from 0 to 1. Also return each pair's original range.

    After scaling, float32 is sufficient whatever the unit of the pixel values is.
    """
    low = np.minimum(ones, others).min(axis=(1, 2, 3), keepdims=True)
    value_range = np.maximum(ones, others).max(axis=(1, 2, 3), keepdims=True) - low
    value_range[value_range == 0] = 1
    one, other = (((images - low) / value_range).astype(np.float32) for images in (ones, others))
    return one, other, value_range.ravel()
