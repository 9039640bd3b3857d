"""Among pairs that pass for one picture, those that are two noisy exposures of like things."""

import numpy as np

from engine.core.dataset import Array

LEAST_SIDE = 12
GRAIN = np.dtype(
    [*((name, bool) for name in ("even", "noise", "exposures", "first_smoother")), ("apart", "f")]
)
"""What a pair shows by itself. `apart` is the standard deviation of its difference."""
CROWD = 7
"""One that differs from so many others by nothing but noise is plainly an exposure too."""
FEWEST, SHARE = 10, 0.2
"""A set is noisy if so many of its pairs are plainly exposures, and that share of them."""
AS_NOISY, NOISIER, AS_COARSE = (0.75, 0.9), 3, 0.7
"""Over the median of the plain exposures, other exposures are apart by more than the first (with even grain,
and without) and less than the second; and their sketches by more than the third."""


def grain_of(one: Array, other: Array) -> Array:
    """(n,) of GRAIN, for pairs of grey pictures, each (n, h, w).

    Exposures each have an equal grain of their own, and differ by white, normal noise. A copy keeps the
    finest grain of its original or loses it, and what compression adds comes in patches.
    """
    found = np.zeros(len(one), GRAIN)
    if not len(one) or min(one.shape[1:]) < LEAST_SIDE:
        return found
    # The second difference both ways leaves white noise its variance, and little of anything else.
    first, second = (np.diff(np.diff(picture, 2, axis=1), 2, axis=2) / 6 for picture in (one, other))
    each, chance, tiny = (1, 2), one[0].size ** -0.5, np.finfo(float).tiny ** 0.5
    own, its, apart = (np.square(grain).mean(axis=each) + tiny for grain in (first, second, first - second))
    whole = (one - other).var(axis=each) + tiny
    found["even"], found["first_smoother"] = np.abs(np.log(own / its)) < 14 * chance, own < its
    white = np.abs(np.log(apart / whole)) < 8 * chance
    normal = np.abs(first - second).mean(axis=each) ** 2 / apart > 2 / np.pi - 1.6 * chance
    found["noise"] = found["even"] & white & normal
    found["exposures"] = found["noise"] & (apart > 0.68 * (own + its))
    found["apart"] = np.sqrt(whole).clip(max=np.finfo(np.float32).max)
    return found


def copies_of(pairs: Array, grains: Array, gaps: Array) -> Array:
    """Those of the pairs (p, 2) that are no exposures. `gaps` (p,) are the distances of their sketches.

    Of very many pairs, some look like copies by chance, or as their fine detail passes for shared grain.
    So where exposures abound, their noise is known, and a pair that differs by as much is one too.
    """
    partners = np.bincount(pairs.ravel(), np.repeat(grains["noise"], 2))
    plain = grains["exposures"] | (grains["noise"] & (partners[pairs].max(axis=1) >= CROWD))
    if plain.sum() < max(FEWEST, SHARE * len(plain)):
        return np.asarray(pairs[~grains["exposures"]])
    apart, least = grains["apart"], np.where(grains["even"], *AS_NOISY)
    usual, coarse = np.median(apart[plain]), np.median(gaps[plain])
    noise = (apart > least * usual) & (apart < NOISIER * usual) & (gaps >= AS_COARSE * coarse)
    kept = np.flatnonzero(~grains["exposures"] & ~noise)
    # A copy that has lost its noise resembles every exposure of its subject. Its original is the nearest.
    kept = kept[np.argsort(gaps[kept], kind="stable")]
    smoother = np.where(grains["first_smoother"][kept], pairs[kept, 0], pairs[kept, 1])
    return np.asarray(pairs[kept[np.unique(smoother, return_index=True)[1]]])
