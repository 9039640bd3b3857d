"""Whether two pictures that look alike are one picture, recompressed or resized. See `exposures` too."""

import numpy as np

from engine.core.dataset import Array
from engine.features.filters import blurred, grey

SKETCHES_DIFFER = 0.135
"""The most that sharpness leaves of the difference between the 8×8 sketches of copies, over their contrast.
Of 30,000 copies of digits, clothes, photographs and textures, `same_picture` passed none above 0.128."""


def may_be_same(ones: Array, others: Array) -> Array:
    """(n,) bool for pairs of grey sketches, each (n, 8, 8). It spares most look-alikes the test on pixels."""
    one, other = _single(ones, others)
    middle = (one + other) / 2
    left = _less_sharpness(one - other, middle, blurred(middle, 0.7), 0.7)
    alike: Array = left.std(axis=1) <= SKETCHES_DIFFER * middle.std(axis=(1, 2))
    return alike


def same_picture(ones: Array, others: Array) -> Array:
    """(n,) bool for pairs of pictures, each (n, channels, h, w).

    Compression and resizing change fine detail and sharpness, a little everywhere. Two pictures that only
    look alike differ in where their edges lie, and that outlasts a slight blur.
    """
    ones, others = _single(ones, others)
    one, other, each = grey(ones), grey(others), (1, 2)
    middle = blurred((one + other) / 2, 1)
    softer = blurred(middle, 1)
    gap = blurred((one - other) * ~_clipped_ringing(one, other, np.abs(middle - softer)), 1)
    left, shift = _less_sharpness(gap, middle, softer, 1), gap.mean(axis=each)
    error, contrast, span = left.std(axis=1), middle.std(axis=each), np.ptp(middle, axis=each)

    # The limits lie between copies and look-alikes of MNIST, ORL and photographs; see docs/findings.md.
    # Small pictures come closer by chance. A difference that is nearly all fine detail may be larger.
    strict = min(0.1, 0.055 * (one[0].size / 28**2) ** 0.25)
    coarse = error / np.maximum((one - other).std(axis=each), np.finfo(np.float32).tiny)
    same: Array = error <= contrast * np.interp(coarse, (0.2, 0.27), (0.14, strict))
    same &= (np.abs(left).max(axis=1) <= 0.15 * span) & (np.abs(shift) <= 0.15 * contrast)
    if ones.shape[1] > 1:
        tint = np.abs(blurred(ones - others - (one - other)[:, None], 3))
        whole = np.ptp(ones, axis=(1, 2, 3))
        same &= (tint.mean(axis=(1, 2, 3)) <= 0.03 * whole) & (tint.max(axis=(1, 2, 3)) <= 0.25 * whole)
    return same


def coarse_share(ones: Array, others: Array) -> Array:
    """(n,) for grey pictures (n, h, w): how much of their difference outlasts a blur, sharpness apart."""
    one, other = _single(ones, others)
    middle = blurred((one + other) / 2, 1)
    left = _less_sharpness(blurred(one - other, 1), middle, blurred(middle, 1), 1)
    return np.asarray(left.std(axis=1) / np.maximum((one - other).std(axis=(1, 2)), 1e-4))


def moved_share(ones: Array, others: Array) -> Array:
    """(n,) for grey pictures (n, h, w): the share of their difference that only an affine move explains."""
    if min(ones.shape[1:]) < 4:
        return np.zeros(len(ones))
    one, other = _single(ones, others)
    down, across = np.meshgrid(
        *(np.linspace(-1, 1, side, dtype="f") for side in one.shape[1:]), indexing="ij"
    )
    middle, gap = (one + other) / 2, (one - other).reshape(len(one), -1)
    moves = [slope * way for slope in np.gradient(middle, axis=(1, 2)) for way in (1, down, across)]
    sharper = _sharpness(middle, blurred(middle, 0.7), 0.7)
    before, after = (_unexplained(gap, terms).var(axis=1) for terms in (sharper, sharper + moves))
    return np.asarray((before - after) / np.maximum(gap.var(axis=1), np.finfo(np.float32).tiny))


def _single(ones: Array, others: Array) -> tuple[Array, Array]:
    """Each pair in a unit of its own, in which float32 keeps all that matters."""
    each = tuple(range(1, ones.ndim))
    low = np.minimum(ones.min(each, keepdims=True), others.min(each, keepdims=True))
    span = np.maximum(ones.max(each, keepdims=True), others.max(each, keepdims=True)) - low
    gain = 1 / np.where(span, span, 1)
    return ((ones - low) * gain).astype(np.float32), ((others - low) * gain).astype(np.float32)


def _less_sharpness(gap: Array, middle: Array, softer: Array, sigma: float) -> Array:
    """(n, h × w) what brightness and sharpness leave of the gaps between pictures like `middle`."""
    return _unexplained(gap, _sharpness(middle, softer, sigma))


def _sharpness(middle: Array, softer: Array, sigma: float) -> list[Array]:
    return [middle - softer, middle - 2 * softer + blurred(softer, sigma)]


def _unexplained(gap: Array, pictures: list[Array]) -> Array:
    """(n, h × w) what least squares on a constant and these, each (n, h, w), leaves of the gaps."""
    terms, left = (
        np.stack(pictures, axis=1).reshape(len(gap), len(pictures), -1),
        gap.reshape(len(gap), -1, 1),
    )
    terms, left = terms - terms.mean(axis=2, keepdims=True), left - left.mean(axis=1, keepdims=True)
    products = np.einsum("nip,njp->nij", terms, terms)
    products += np.eye(terms.shape[1], dtype="f") * (1e-6 * products.max(axis=(1, 2), keepdims=True) + 1e-20)
    left -= terms.mT @ np.linalg.solve(products, terms @ left)
    return np.asarray(left[..., 0])


def _clipped_ringing(one: Array, other: Array, edges: Array) -> Array:
    """(n, h, w) bool: small differences beside an edge, where one picture is at its black or its white.

    Half of JPEG's ripple is clipped there, so the rest does not average out under a blur.
    """
    low, high = np.minimum(one, other), np.maximum(one, other)
    black, white = low.min(axis=(1, 2), keepdims=True), high.max(axis=(1, 2), keepdims=True)
    small, near = high - low < 0.12 * (white - black), blurred(edges, 4) > 0.001 * (white - black)
    ringing: Array = ((low == black) | (high == white)) & small & near
    return ringing
