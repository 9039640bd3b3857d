"""Among pairs that pass for one picture, those that are two exposures of like things."""

import numpy as np

from engine.analysis.quality.duplicates.verify import coarse_share, moved_share
from engine.core.dataset import Array
from engine.features.filters import blurred

LEAST_SIDE = 12
GRAINY, STEPS = 0.8, (2, 3, 4, 6)
"""Pictures whose grain covers less may have been enlarged, and are tried at every so many pixels too."""
ROUNDING = 0.25
"""In counts: the grain that saving leaves in a smooth picture and in its copy, which tells nothing."""
GRAIN = np.dtype(
    [
        ("even", bool),  # their grains are equally strong
        ("noise", bool),  # and they differ by white, normal noise
        ("exposures", bool),  # their grains are plainly independent
        ("maybe_exposures", bool),
        ("coarse", "f"),  # the share of their difference that is, as from a slight move or another light
        ("moved", "f"),  # and the share that a move explains
        ("first_smoother", bool),
        ("log_apart", "f"),  # of the standard deviation of their difference, which may be in any unit
    ]
)


def grain_of(one: Array, other: Array, count: float) -> Array:
    """(n,) of GRAIN, for pairs of grey pictures, each (n, h, w), that were rounded to steps of `count`.

    Exposures each have an equal grain of their own. A copy keeps the finest grain of its original or loses
    it, and what compression adds comes in patches.
    """
    found = np.zeros(len(one), GRAIN)
    if not len(one):
        return found
    found["moved"] = moved_share(one, other)
    if min(one.shape[1:]) < LEAST_SIDE:
        found["coarse"] = coarse_share(one, other)
        return found
    first, second = _grain(one), _grain(other)
    each, chance, tiny = (1, 2), one[0].size ** -0.5, np.finfo(float).tiny ** 0.5
    own, its, apart = (np.square(grain).mean(axis=each) + tiny for grain in (first, second, first - second))
    whole = (one - other).var(axis=each) + tiny
    found["even"], found["first_smoother"] = np.abs(np.log(own / its)) < 14 * chance, own < its
    white = np.abs(np.log(apart / whole)) < 8 * chance
    normal = np.abs(first - second).mean(axis=each) ** 2 / apart > 2 / np.pi - 1.6 * chance
    found["noise"] = found["even"] & white & normal
    found["log_apart"] = np.log(whole) / 2

    finest = _by_place(one + other, first, second, count)
    steps, cover, shared, tilt, found["coarse"] = _at_own_scale(one, other, finest, count)
    level = tilt < np.maximum(5 * steps * chance, 0.05)
    found["exposures"] = found["noise"] & (apart > 0.68 * (own + its))
    found["exposures"] |= level & (cover > GRAINY) & (shared < 0.3)
    found["maybe_exposures"] = level & (cover > 0.6) & (shared < 0.45)
    return found


def _grain(pictures: Array) -> Array:
    """The second difference both ways leaves white noise its variance, and little of anything else."""
    return np.diff(np.diff(pictures, 2, axis=1), 2, axis=2) / 6


def _at_own_scale(one: Array, other: Array, measures: list[Array], count: float) -> list[Array]:
    """The finest step at which a pair has a grain all over, or 1, with `_by_place` and `coarse_share`."""
    steps, coarse = np.ones(len(one), int), np.empty(len(one), np.float32)
    for step in STEPS:
        if min(one.shape[1:]) >= 16 * step and len(left := np.flatnonzero(measures[0] <= GRAINY)):
            first, second = one[left, ::step, ::step], other[left, ::step, ::step]
            thinned = _by_place(first + second, _grain(first), _grain(second), count)
            # What JPEG adds passes for grain at a coarser step. At the finest, the copy is the smoother.
            grainy, thinned[2] = thinned[0] > GRAINY, np.maximum(thinned[2], measures[2][left])
            for whole, part in zip((*measures, steps), (*thinned, np.full(len(left), step)), strict=True):
                whole[left[grainy]] = part[grainy]
    for step in np.unique(steps):
        some = steps == step
        coarse[some] = coarse_share(one[some, ::step, ::step], other[some, ::step, ::step])
    return [steps, *measures, coarse]


def _by_place(summed: Array, first: Array, second: Array, count: float) -> list[Array]:
    """The share of a pair that its two grains cover, their correlation, and how far they are from level.

    Every place counts alike, so that neither sharp edges nor brighter, noisier parts decide. So grains can
    be level where one sharp edge keeps them from being even.
    """
    power = (np.square(first) + np.square(second)) / 2
    rounding = np.maximum(np.ptp(summed, axis=(1, 2), keepdims=True) / 800, ROUNDING * count)
    weights = 1 / (blurred(power, 1.5) + np.square(rounding) + np.finfo(float).tiny ** 0.5)
    cover, shared, tilt = (
        np.abs((values * weights).mean(axis=(1, 2)))
        for values in (power, first * second, np.square(first) - power)
    )
    return [cover, shared / np.maximum(cover, 1e-9), tilt / np.maximum(cover, 1e-9)]
