"""Distances between the scores of samples."""

import numpy as np

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent

DISTANCE_NAMES = {"euclidean": "Euclidean distance", "columns": "sum of column distances"}


class DistancesTo:
    """Measures distances to a fixed reference set (N, ...), which is prepared only once."""

    def __init__(self, scores: Array, distance: str) -> None:
        self._columns = scores.shape[1] if distance == "columns" else 1
        self._reference = self._split_columns(scores)
        self._squares = np.einsum("cij,cij->ci", self._reference, self._reference)

    def _split_columns(self, scores: Array) -> Array:
        """Split each sample's scores into columns. The result has the shape (columns, n, values).

        The distance between two samples is the sum of the distances between their matching columns. For the
        plain Euclidean distance, all scores of a sample form a single column.
        """
        columns = scores.reshape(len(scores), self._columns, -1).transpose(1, 0, 2)
        return np.ascontiguousarray(columns, dtype=np.float64)

    def __call__(self, scores: Array, start: int = 0) -> Array:
        """Return the distances from n samples to `references[start:]`. The shape is (n, N − start)."""
        total: Array | None = None
        sides = self._split_columns(scores), self._reference[:, start:], self._squares[:, start:]
        for queries, references, squares in zip(*sides, strict=True):
            query_squares = np.einsum("ij,ij->i", queries, queries)[:, None]
            squared = (-2 * queries) @ references.T
            squared += squares
            squared += query_squares
            # The expansion |a|² − 2a·b + |b|² loses precision for samples that nearly coincide. Such pairs
            # are measured again from their differences.
            rows, columns = np.nonzero(squared < 1e-6 * query_squares)
            for part in iter_blocks(len(rows), BLOCK_VALUES // queries.shape[1]):
                differences = queries[rows[part]] - references[columns[part]]
                squared[rows[part], columns[part]] = np.einsum("ij,ij->i", differences, differences)
            np.sqrt(squared, out=squared)
            total = squared if total is None else np.add(total, squared, out=total)
        assert total is not None
        return total


def pairwise_distances(scores: Array, distance: str, progress: Progress = silent) -> Array:
    """Return the matrix (N, N) of the distances between all samples. It is exactly symmetric."""
    count = len(scores)
    measure = DistancesTo(scores, distance)
    matrix = allocate((count, count), np.float64)

    def fill(part: slice) -> None:
        block = measure(scores[part], part.start)
        size = part.stop - part.start
        square = np.triu(block[:, :size], 1)
        block[:, :size] = square + square.T
        matrix[part, part.start :] = block

    def mirror(part: slice) -> None:
        matrix[part, : part.start] = matrix[: part.start, part].T

    for work in (fill, mirror):
        parts = iter_blocks(count, min(64, BLOCK_VALUES // count), "Measuring distances", progress)
        run_in_parallel(work, parts, worthwhile=count * scores.size > 50_000_000)
    return matrix


def hotelling_t2(scores: Array, training: Array) -> Array:
    """Return Hotelling's T² (n,) of the `scores` (n, k, ...), given the `training` scores (N, k, ...).

    T² is the sum of the squared scores, each divided by its variance. For the 2D methods, the squared length
    of each column takes the place of a squared score.
    """
    axes = list(range(training.ndim))
    size = BLOCK_VALUES // 8 // training[0].size
    # The mean is needed because NMF's scores are not centred.
    mean = training.mean(axis=0) if training.ndim == 2 else 0
    parts = (training[part] - mean for part in iter_blocks(len(training), size))
    variances = np.sum([np.einsum(block, axes, block, axes, [1]) for block in parts], axis=0) / (
        len(training) - 1
    )
    # (2D)²PCA also drops row axes, which can leave a column with zero variance.
    variances = np.maximum(variances, variances.max() * 1e-24 + np.finfo(float).tiny ** 0.5)
    t2 = np.empty(len(scores))
    for part in iter_blocks(len(scores), size):
        block = scores[part] - mean
        t2[part] = np.einsum(block, axes, block, axes, [0, 1]) @ (1 / variances)
    return t2
