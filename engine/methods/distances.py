"""Distances between samples' features."""

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent

DISTANCE_NAMES = {"euclidean": "Euclidean distance", "columns": "sum of column distances"}


class DistancesTo:
    """Distances from any features to a fixed set (N, ...), with what depends on that set done once."""

    def __init__(self, features: Array, distance: str) -> None:
        self._columns = features.shape[1] if distance == "columns" else 1
        self._reference = self._split_columns(features)
        self._squares = np.einsum("cij,cij->ci", self._reference, self._reference)

    def _split_columns(self, features: Array) -> Array:
        """(columns, n, values)."""
        columns = features.reshape(len(features), self._columns, -1).transpose(1, 0, 2)
        return np.ascontiguousarray(columns, dtype=np.float64)

    def __call__(self, features: Array, start: int = 0) -> Array:
        """(n, N − start)."""
        total: Array | None = None
        sides = self._split_columns(features), self._reference[:, start:], self._squares[:, start:]
        for asked, known, squares in zip(*sides, strict=True):
            own = np.einsum("ij,ij->i", asked, asked)[:, None]
            squared = (-2 * asked) @ known.T
            squared += squares
            squared += own
            # The product form cancels for samples that nearly coincide; those are measured directly.
            rows, columns = np.nonzero(squared < 1e-6 * own)
            for part in iter_blocks(len(rows), BLOCK_VALUES // asked.shape[1]):
                gaps = asked[rows[part]] - known[columns[part]]
                squared[rows[part], columns[part]] = np.einsum("ij,ij->i", gaps, gaps)
            np.sqrt(squared, out=squared)
            total = squared if total is None else np.add(total, squared, out=total)
        assert total is not None
        return total


def pairwise_distances(features: Array, distance: str, progress: Progress = silent) -> Array:
    """(N, N), symmetric to the last bit."""
    count, measure = len(features), DistancesTo(features, distance)
    matrix = allocate((count, count), np.float64)

    def fill(part: slice) -> None:
        block, size = measure(features[part], part.start), part.stop - part.start
        square = np.triu(block[:, :size], 1)
        block[:, :size] = square + square.T
        matrix[part, part.start :] = block

    def mirror(part: slice) -> None:
        matrix[part, : part.start] = matrix[: part.start, part].T

    for work in (fill, mirror):
        parts = iter_blocks(count, min(64, BLOCK_VALUES // count), "Measuring distances", progress)
        run_in_parallel(work, parts, worthwhile=count * features.size > 50_000_000)
    return matrix


def hotelling_t2(features: Array, known: Array) -> Array:
    """(n,) Hotelling's T² of features (n, k, ...), given the training samples' (N, k, ...).

    Each squared score is divided by its variance; for the 2D methods, each column's squared length is.
    """
    axes, size = list(range(known.ndim)), BLOCK_VALUES // 8 // known[0].size
    mean = known.mean(axis=0) if known.ndim == 2 else 0  # NMF's scores are not centred
    parts = (known[part] - mean for part in iter_blocks(len(known), size))
    variances = np.sum([np.einsum(one, axes, one, axes, [1]) for one in parts], axis=0) / (len(known) - 1)
    # Cutting the rows as well can leave a column of (2D)²PCA with nothing.
    variances = np.maximum(variances, variances.max() * 1e-24 + np.finfo(float).tiny ** 0.5)
    t2 = np.empty(len(features))
    for part in iter_blocks(len(features), size):
        one = features[part] - mean
        t2[part] = np.einsum(one, axes, one, axes, [0, 1]) @ (1 / variances)
    return t2
