"""Seeded k-means, which gathers a large set into the leaves of its tree."""

import numpy as np

from engine.core.dataset import Array
from engine.core.gathering import gathered
from engine.core.lazy import Lazy
from engine.core.progress import BLOCK_VALUES, Progress, blocks

ROUNDS = 5
TRAINING_PER_GROUP = 10
STAGE = "Grouping similar samples"


def group(features: Array | Lazy, count: int, seed: int, progress: Progress) -> tuple[Array, Array]:
    """Each sample's group (N,) int16, and the groups' means (G, ...), where G is at most `count`.

    The centres are learnt on a random part, so the time grows with N only in the last assignment.
    """
    random = np.random.default_rng(seed)
    training = features[np.sort(random.permutation(len(features))[: TRAINING_PER_GROUP * count])]
    centres = training[random.permutation(len(training))[:count]]
    for done in range(ROUNDS):
        progress(STAGE, done, ROUNDS)
        centres = _regroup(training, centres, lambda *_, done=done: progress(STAGE, done, ROUNDS))[1]
    return _regroup(features, centres, progress)


def _regroup(features: Array | Lazy, centres: Array, progress: Progress) -> tuple[Array, Array]:
    flat = centres.reshape(len(centres), -1)
    scale = 1 / (np.abs(flat).max() or 1)  # float32 is precise enough to choose a centre, but has less range
    points = (flat * scale).astype(np.float32)
    points = np.c_[points, np.einsum("ij,ij->i", points, points) / -2].T

    def assign(part: slice) -> Array:
        block = (features[part].reshape(-1, flat.shape[1]) * scale).astype(np.float32)
        extended = np.c_[block, np.ones(len(block), np.float32)]
        return np.concatenate([(extended[rows] @ points).argmax(axis=1) for rows in blocks(len(block), 256)])

    groups, sums = gathered(assign, len(features), 1024, STAGE, progress), np.zeros(flat.shape)
    for part in blocks(len(features), BLOCK_VALUES // 4 // flat.shape[1]):
        cells = groups[part, None] * flat.shape[1] + np.arange(flat.shape[1])
        np.add.at(sums.ravel(), cells.ravel(), features[part].ravel())
    sizes = np.bincount(groups, minlength=len(flat))
    used = sizes > 0
    means = (sums[used] / sizes[used, None]).reshape(-1, *centres.shape[1:])
    return (np.cumsum(used, dtype=np.int16) - 1)[groups], means
