"""Seeded k-means, which gathers a large set into the leaves of its tree."""

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, blocks

ROUNDS = 5
TRAINING_PER_GROUP = 10
STAGE = "Grouping similar samples"


def group(features: Array, count: int, seed: int, progress: Progress) -> tuple[Array, Array]:
    """Each sample's group (N,) and the groups' means (G, ...), where G is at most `count`.

    The centres are learnt on a random part, so the time grows with N only in the last assignment.
    """
    random = np.random.default_rng(seed)
    training = features[np.sort(random.permutation(len(features))[: TRAINING_PER_GROUP * count])]
    centres = training[random.permutation(len(training))[:count]]
    for done in range(ROUNDS):
        progress(STAGE, done, ROUNDS)
        centres = _regroup(training, centres, lambda *_, done=done: progress(STAGE, done, ROUNDS))[1]
    return _regroup(features, centres, progress)


def _regroup(features: Array, centres: Array, progress: Progress) -> tuple[Array, Array]:
    flat = centres.reshape(len(centres), -1)
    scale = 1 / (np.abs(flat).max() or 1)  # float32 is precise enough to choose a centre, but has less range
    points = (flat * scale).astype(np.float32)
    half_squares = np.einsum("ij,ij->i", points, points) / 2
    groups, sums = np.empty(len(features), np.int32), np.zeros(flat.shape)
    for part in blocks(len(features), 256, STAGE, progress):
        block = features[part].reshape(-1, flat.shape[1])
        closeness = (block * scale).astype(np.float32) @ points.T
        closeness -= half_squares
        groups[part] = nearest = closeness.argmax(axis=1)
        order = np.argsort(nearest, kind="stable")
        present, starts = np.unique(nearest[order], return_index=True)
        sums[present] += np.add.reduceat(block[order], starts)
    sizes = np.bincount(groups, minlength=len(flat))
    used = sizes > 0
    means = (sums[used] / sizes[used, None]).reshape(-1, *centres.shape[1:])
    return (np.cumsum(used, dtype=np.int32) - 1)[groups], means
