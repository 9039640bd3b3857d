"""Among the pairs of a set that pass for one picture, those that merely look alike."""

from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array

CROWD = 7
"""One that differs from so many others by nothing but noise is plainly an exposure too."""
NOISY, CROWDED = (10, 0.2), (3, 0.03)
"""How many of a set's pairs, and what share of them, must plainly be exposures; or plainly apart."""
PLAINLY_APART, APART = 0.13, 0.085
"""The coarse part of a pair's difference, over the distance to unrelated pictures."""
FINEST, RESHAPED, PLAINLY_RESHAPED = 0.13, 0.35, 0.5
"""Coarse shares: the least that is counted, and those above which pictures differ in shape."""
MOVED, ALONE = 0.15, 0.03
"""If a move explains that share of a pair's difference, it must be within this share of the distance to
unrelated pictures."""
MOST_PAIRS = 50
"""A group of more is seldom one picture's copies."""
AS_NOISY, NOISIER, AS_COARSE = (0.75, 0.9), 3, 0.7
"""Over the median of the plain exposures, other exposures are apart by more than the first (with even grain,
and without) and less than the second; and their sketches by more than the third."""


class Neighbours(NamedTuple):
    """Of the sketches at the ascending places `asked`, nearest first."""

    asked: Array  # (n,)
    others: Array  # (n, c)
    distances: Array  # (n, c)

    def joined(self, more: "Neighbours") -> "Neighbours":
        order = np.argsort(np.r_[self.asked, more.asked])
        return Neighbours(*(np.concatenate(both)[order] for both in zip(self, more, strict=True)))


def first_linked(links: Array, count: int) -> Array:
    """(count,) the first of all that each is joined to by the pairs `links`."""
    first = np.arange(count, dtype=np.int32)
    if not len(links):
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    members, ends = np.unique(links, return_inverse=True)  # SciPy would hold the GIL for all of `count`
    graph = coo_array((np.ones(len(links)), tuple(ends.reshape(-1, 2).T)), (len(members),) * 2)
    codes = connected_components(graph, directed=False)[1]
    first[members] = members[np.unique(codes, return_index=True)[1]][codes]
    return first


def copies_of(
    pairs: Array, grains: Array, gaps: Array, near: Neighbours, nearly_equal: bool
) -> tuple[Array, bool]:
    """Those of the pairs (p, 2) that are copies, and whether the test was the strict one.

    `grains` (p,) are as `grain_of` gives, and `gaps` the distances of their sketches. In a
    `nearly_equal` set, all the pictures are closer than compression can take a copy.

    Of very many pairs, some look like copies by chance, or as their fine detail passes for shared grain.
    So in a crowded set, a pair must be far closer than unrelated pictures are, and not differ by a
    move, which compression never makes. In a noisy set, it must also not differ by as much as the noise.
    """
    partners = np.bincount(pairs.ravel(), np.repeat(grains["noise"], 2))
    plain = grains["exposures"] | (grains["noise"] & (partners[pairs].max(axis=1) >= CROWD))
    dropped, noisy = grains["exposures"].copy(), _abound(plain, *NOISY)
    room = _room(pairs, grains["coarse"], near)
    apart = gaps * np.maximum(grains["coarse"], FINEST) / room
    crowded = _abound(apart[np.isfinite(room)] > PLAINLY_APART, *CROWDED)
    if not (noisy or crowded or nearly_equal):
        return np.asarray(pairs[~dropped]), False
    dropped |= (grains["moved"] > MOVED) & (gaps > ALONE * room)
    if not noisy:
        return np.asarray(pairs[~dropped & (apart <= APART)]), True
    dropped |= grains["maybe_exposures"] | ((apart > APART) & (grains["coarse"] > RESHAPED))
    spread, least = np.exp(grains["log_apart"], dtype=float), np.where(grains["even"], *AS_NOISY)
    usual, coarse = np.median(spread[plain]), np.median(gaps[plain])
    dropped |= (spread > least * usual) & (spread < NOISIER * usual) & (gaps >= AS_COARSE * coarse)
    # A copy that has lost its noise resembles every exposure of its subject. Its original is the nearest.
    kept = np.flatnonzero(~dropped)
    kept = kept[np.argsort(gaps[kept], kind="stable")]
    smoother = np.where(grains["first_smoother"][kept], pairs[kept, 0], pairs[kept, 1])
    return np.asarray(pairs[kept[np.unique(smoother, return_index=True)[1]]]), True


def _abound(marked: Array, fewest: int, share: float) -> bool:
    return bool(marked.sum() >= max(fewest, share * len(marked)))


def _room(pairs: Array, coarse: Array, near: Neighbours) -> Array:
    """(p,) how far off unrelated pictures are: the pair's last neighbour, or the first outside its group.

    Many copies of one picture are each other's neighbours, and nothing else is near. A chain of look-alikes
    has others as close as its own links, or else its members differ in shape.
    """
    first, outside = _surroundings(pairs, near)
    reach = np.zeros(len(first))
    reach[near.asked] = near.distances[:, -1]
    groups = first[pairs[:, 0]]
    few = np.bincount(groups)[groups] <= MOST_PAIRS
    reshaped = np.bincount(groups, coarse - np.where(few, PLAINLY_RESHAPED, RESHAPED))[groups] > 0
    beyond = np.where(reshaped & np.isinf(outside[groups]), 0, outside[groups])
    return np.asarray(np.maximum(np.maximum(reach[pairs].max(axis=1), beyond), np.finfo(float).tiny))


def loose_ends(pairs: Array, near: Neighbours) -> Array:
    """The members whose neighbours are not known, of groups near which nothing else has been seen yet."""
    first, outside = _surroundings(pairs, near)
    members = np.setdiff1d(pairs, near.asked)
    return np.asarray(members[np.isinf(outside[first[members]])])


def _surroundings(pairs: Array, near: Neighbours) -> tuple[Array, Array]:
    """For each place, the first of its group; and for such a first, the nearest neighbour outside it."""
    first = first_linked(pairs, max(near.asked[-1], near.others.max()) + 1)
    listed, outside = np.flatnonzero(np.isin(near.asked, pairs)), np.full(len(first), np.inf)
    groups = first[near.asked[listed]]
    own = first[near.others[listed]] == groups[:, None]
    np.minimum.at(outside, groups, np.where(own, np.inf, near.distances[listed]).min(axis=1))
    return first, outside
