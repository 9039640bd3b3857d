"""Agglomerative clustering by the nearest-neighbour chain.

It is our own because the leaves of a large set's tree are groups that carry weights, which neither SciPy
nor fastcluster takes, and because a library's single call cannot be cancelled.
"""

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks


def agglomerate(distances: Array, sizes: Array, method: str, progress: Progress) -> Array:
    """SciPy's linkage matrix (L - 1, 4). Overwrites `distances` (L, L); `sizes` (L,) weigh the leaves."""
    count, matrix, sizes = len(distances), distances, sizes.astype(float)
    if method == "ward":  # on squared distances, where its update is linear
        for part in iter_blocks(count, 64):
            own = sizes[part, None]
            matrix[part] = np.square(matrix[part]) * (2 * own * sizes / (own + sizes))
    np.fill_diagonal(matrix, np.inf)
    gone = np.zeros(count)  # infinite for a slot whose cluster has been merged into another
    merges, chain = np.empty((count - 1, 3)), list[int]()
    for step in range(count - 1):
        if step % 32 == 0:
            progress("Building the tree", step, count)
        chain = chain or [int(gone.argmin())]
        while True:
            row = matrix[chain[-1]] + gone
            nearest = int(row.argmin())
            if len(chain) > 1 and row[chain[-2]] <= row[nearest]:
                break
            chain.append(nearest)
        low, high = sorted((chain.pop(), chain.pop()))
        merges[step] = low, high, matrix[low, high]
        joined = _distances_to_union(method, matrix, sizes, low, high)
        joined[high] = gone[low] = np.inf
        if step % 32 == 0:
            left = np.flatnonzero(gone == 0)  # writing a column is slow, so spare the rows that are gone
        matrix[high], matrix[left, high] = joined, joined[left]
        sizes[high] += sizes[low]
    if method == "ward":
        merges[:, 2] = np.sqrt(np.maximum(merges[:, 2], 0))
    return _to_scipy_linkage(merges[np.argsort(merges[:, 2], kind="stable")])


def _distances_to_union(method: str, matrix: Array, sizes: Array, one: int, other: int) -> Array:
    """Lance and Williams' distances from every cluster to the union of two."""
    first, second, a, b = matrix[one], matrix[other], sizes[one], sizes[other]
    if method in ("single", "complete"):
        return np.asarray((np.minimum if method == "single" else np.maximum)(first, second))
    if method == "average":
        return np.asarray((a * first + b * second) / (a + b))
    return np.asarray(((a + sizes) * first + (b + sizes) * second - sizes * first[other]) / (a + b + sizes))


def _to_scipy_linkage(merges: Array) -> Array:
    """Merges of slots, lowest first, as merges of numbered clusters with their counts of leaves."""
    count = len(merges) + 1
    parent, leaves, rows = list(range(2 * count - 1)), [1] * count, []

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for step, (one, other, height) in enumerate(merges.tolist()):
        left, right = sorted((root(int(one)), root(int(other))))
        parent[left] = parent[right] = count + step
        leaves.append(leaves[left] + leaves[right])
        rows.append((left, right, height, leaves[-1]))
    return np.array(rows, float).reshape(-1, 4)
