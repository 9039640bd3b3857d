"""Agglomerative clustering by the nearest-neighbour chain algorithm.

We do not use SciPy or fastcluster, for two reasons. The leaves of a large tree are groups with weights, which
neither library accepts. Also, a single long call into a library cannot be cancelled.
"""

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks


def agglomerate(distances: Array, sizes: Array, method: str, progress: Progress) -> Array:
    """Cluster L leaves, and return the linkage matrix (L - 1, 4) in SciPy's format.

    `sizes` (L,) holds the weights of the leaves. The matrix `distances` (L, L) is overwritten.
    """
    count = len(distances)
    matrix = distances
    sizes = sizes.astype(float)
    if method == "ward":  # Ward's update formula is linear in the squared distances.
        for part in iter_blocks(count, 64):
            row_sizes = sizes[part, None]
            matrix[part] = np.square(matrix[part]) * (2 * row_sizes * sizes / (row_sizes + sizes))
    np.fill_diagonal(matrix, np.inf)
    # This is added to the distances. It is infinite for a cluster that has been merged into another, so that
    # such a cluster is never chosen again.
    merged_penalty = np.zeros(count)
    merges = np.empty((count - 1, 3))
    chain = list[int]()
    for step in range(count - 1):
        if step % 32 == 0:
            progress("Building the tree", step, count)
        chain = chain or [int(merged_penalty.argmin())]
        while True:
            row = matrix[chain[-1]] + merged_penalty
            nearest = int(row.argmin())
            if len(chain) > 1 and row[chain[-2]] <= row[nearest]:
                break
            chain.append(nearest)
        low, high = sorted((chain.pop(), chain.pop()))
        merges[step] = low, high, matrix[low, high]
        joined = _distances_to_union(method, matrix, sizes, low, high)
        joined[high] = merged_penalty[low] = np.inf
        if step % 32 == 0:
            # Writing a matrix column is slow. So write only to the rows of the clusters that still exist.
            active = np.flatnonzero(merged_penalty == 0)
        matrix[high] = joined
        matrix[active, high] = joined[active]
        sizes[high] += sizes[low]
    if method == "ward":
        merges[:, 2] = np.sqrt(np.maximum(merges[:, 2], 0))
    return _to_scipy_linkage(merges[np.argsort(merges[:, 2], kind="stable")])


def _distances_to_union(method: str, matrix: Array, sizes: Array, one: int, other: int) -> Array:
    """Return the distance from every cluster to the union of two clusters (the Lance–Williams formula)."""
    first = matrix[one]
    second = matrix[other]
    a = sizes[one]
    b = sizes[other]
    if method in ("single", "complete"):
        return np.asarray((np.minimum if method == "single" else np.maximum)(first, second))
    if method == "average":
        return np.asarray((a * first + b * second) / (a + b))
    return np.asarray(((a + sizes) * first + (b + sizes) * second - sizes * first[other]) / (a + b + sizes))


def _to_scipy_linkage(merges: Array) -> Array:
    """Convert a list of merges to SciPy's linkage format.

    The merges are sorted by height. Each merge identifies its two clusters by their rows in the distance
    matrix. SciPy's format gives each new cluster a new number, and records how many leaves it has.
    """
    count = len(merges) + 1
    parent = list(range(2 * count - 1))
    leaves = [1] * count
    rows = []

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
