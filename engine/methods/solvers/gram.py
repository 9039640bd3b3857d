"""The Gram or covariance matrix of the samples.

This module can build the matrix in blocks, or multiply vectors by it without building it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import core_count, parallel_map
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.errors import InputError
from engine.features.samples import ALL, Samples

# For 8-bit data, 128 is subtracted from each value, and the results are multiplied in float32. A sum of this
# many products is an integer of at most 2^24, so float32 holds it exactly.
MAX_EXACT_SUM_TERMS = 1024
MAX_TILE_SIDE = 1024
MAX_MAGNITUDE = 1e60  # Larger values could overflow, because the solvers compute fourth powers.


@dataclass(frozen=True, eq=False)
class CentredMatrix:
    """The centred samples as a matrix Z, such that Z'Z / (N - 1) is the matrix to decompose.

    For the covariance, Z has a row for each sample. For the Gram matrix, Z has a row for each pixel. Z is
    never held in memory. It is computed in slabs, which are runs of consecutive rows.
    """

    samples: Samples
    mean: Array  # The mean of the prepared values, shape (D,).
    by_gram: bool
    # The indices of the pixels that can vary, or None for all pixels. Only the covariance uses them.
    varying_columns: Array | None = None
    # Eigenvectors that are already known, shape (m, order). Their directions are removed from Z, so that the
    # eigenvectors with smaller eigenvalues can be found.
    removed_vectors: Array | None = None

    @property
    def order(self) -> int:
        """The number of columns of Z. The square matrix to decompose has this many rows and columns."""
        pixels = self.samples.size if self.varying_columns is None else len(self.varying_columns)
        return len(self.samples) if self.by_gram else pixels

    @property
    def depth(self) -> int:
        """The number of rows of Z."""
        return self.samples.size if self.by_gram else len(self.samples)

    def slab(self, part: slice) -> Array:
        """Return these rows of Z as a float64 array (rows, order)."""
        rows, columns = (ALL, part) if self.by_gram else (part, ALL)
        block = self.samples.values(rows, columns)
        block -= self.mean[columns]
        z = self.orient(block)
        if self.removed_vectors is not None:
            for _ in range(2):  # The second pass removes the rounding errors of the first.
                z -= (z @ self.removed_vectors.T) @ self.removed_vectors
        return z

    def orient(self, block: Array) -> Array:
        """Convert a block (samples, pixels) to rows of Z."""
        if self.by_gram:
            return block.T
        return block if self.varying_columns is None else block.take(self.varying_columns, axis=-1)

    def slabs(self, stage: str, progress: Progress) -> Iterator[Array]:
        for part in iter_blocks(self.depth, max(256, BLOCK_VALUES // self.order), stage, progress):
            yield self.slab(part)

    def total_variance(self, progress: Progress) -> float:
        squares = sum(float(np.einsum("ij,ij->", z, z)) for z in self.slabs("Measuring variance", progress))
        return squares / (len(self.samples) - 1)

    def apply(self, vectors: Array, progress: Progress) -> Array:
        """Multiply each row of `vectors` (b, order) by Z'Z / (N - 1), in one pass over the pixels."""
        result = np.zeros_like(vectors)
        for z in self.slabs("", progress):
            result += (vectors @ z.T) @ z
        return result / (len(self.samples) - 1)


def is_eight_bit(samples: Samples) -> bool:
    """Return whether the samples are bytes that were not normalised, so that integer sums are exact."""
    return samples.pixels.dtype == np.uint8 and samples.gain is None


def centre_samples(samples: Samples, progress: Progress) -> CentredMatrix:
    """Centre the samples, and choose the Gram matrix or the covariance, whichever is smaller.

    The covariance matrix omits all pixels outside the region. For 8-bit data, it also omits the pixels that
    are black in every image.
    """
    mean = compute_mean(samples, progress)
    if len(samples) < samples.size:
        return CentredMatrix(samples, mean, by_gram=True)
    can_vary = mean > 0 if is_eight_bit(samples) else samples.flat_mask
    return CentredMatrix(
        samples, mean, False, None if can_vary is None or can_vary.all() else np.flatnonzero(can_vary)
    )


def compute_mean(samples: Samples, progress: Progress) -> Array:
    """Return the mean (D,) of the prepared values."""
    stage = "Finding the mean"
    total = np.zeros(samples.size)
    if is_eight_bit(samples):
        # The sum of 256 bytes fits into 16 bits, and NumPy sums that type several times faster than wider
        # ones.
        for part in iter_blocks(len(samples), min(256, 16 * samples.block_rows), stage, progress):
            total += samples.stored(part).sum(axis=0, dtype=np.uint16)
        total /= 255 * len(samples)
        return total if samples.flat_mask is None else total * samples.flat_mask
    # Summing the differences from the first sample stays precise even if the mean is very large.
    first = samples.values([0])[0]
    for part in iter_blocks(len(samples), samples.block_rows, stage, progress):
        block = samples.values(part)
        if samples.pixels.dtype == np.float64 and max(block.max(), -block.min()) > MAX_MAGNITUDE:
            raise InputError(f"Some values are beyond {MAX_MAGNITUDE:g}, too large to analyse. Rescale them.")
        total += (block - first).sum(axis=0)
    mean: Array = first + total / len(samples)
    return mean


def form_matrix(centred: CentredMatrix, progress: Progress) -> Array:
    """Return Z'Z / (N - 1) as a float64 array (order, order)."""
    stage = "Forming the Gram matrix" if centred.by_gram else "Forming the covariance matrix"
    if not is_eight_bit(centred.samples):
        matrix = _sum_slab_products(centred.slab, centred, stage, progress)
        matrix /= len(centred.samples) - 1
        return matrix

    samples = centred.samples

    def integers(part: slice) -> Array:
        rows, columns = (ALL, part) if centred.by_gram else (part, ALL)
        block = samples.stored(rows, columns)
        if centred.by_gram and samples.flat_mask is not None:
            block = block[:, samples.flat_mask[columns]]
        integers: Array = (centred.orient(block) ^ np.uint8(128)).view(np.int8).astype(np.float32)
        return integers

    # The sums are exact integers, so they can be centred afterwards in float64 with no relevant loss.
    matrix = _sum_slab_products(integers, centred, stage, progress)
    count = len(samples)
    if centred.by_gram:
        means = matrix.mean(axis=1)
        means -= means.mean() / 2
    else:
        means = centred.orient(centred.mean) * 255 - 128
    for part in iter_blocks(len(matrix), 32):
        matrix[part] -= means[part, None] + means if centred.by_gram else np.outer(count * means[part], means)
        matrix[part] *= 1 / (255**2 * (count - 1))
    return matrix


def _sum_slab_products(
    slab: Callable[[slice], Array], centred: CentredMatrix, stage: str, progress: Progress
) -> Array:
    """Return Z'Z, as a sum over the slabs (blocks of rows) of Z.

    The result is split into square tiles. It is symmetric, so only the tiles on and above the diagonal are
    computed.
    """
    order = centred.order
    parts = list(iter_blocks(centred.depth, MAX_EXACT_SUM_TERMS))
    sides = list(iter_blocks(order, -(-order // -(-order // MAX_TILE_SIDE))))
    tiles = [(rows, columns) for index, rows in enumerate(sides) for columns in sides[index:]]
    matrix = np.zeros((order, order))
    # First each thread converts a slab, and then each thread adds to whole tiles. No two threads write to the
    # same tile. The order of the additions is fixed, so the result does not depend on the number of cores.
    with parallel_map(worthwhile=order * order * centred.depth > 4e9) as each:
        if len(tiles) == 1:
            for done, square in enumerate(each(lambda part: (z := slab(part)).T @ z, parts)):
                progress(stage, done, len(parts))
                matrix += square
            return matrix
        for batch in iter_blocks(len(parts), max(2, min(core_count(), 4)), stage, progress):
            slabs = list(each(slab, parts[batch]))

            def add(tile: tuple[slice, slice], slabs: list[Array] = slabs) -> None:
                for z in slabs:
                    matrix[tile] += z[:, tile[0]].T @ z[:, tile[1]]

            for _ in each(add, sorted(tiles, key=lambda tile: tile[0] == tile[1])):
                progress(stage, batch.start, len(parts))
    for rows, columns in tiles:
        if rows != columns:
            for strip in iter_blocks(rows.stop - rows.start, 64):
                band = slice(rows.start + strip.start, rows.start + strip.stop)
                matrix[columns, band] = matrix[band, columns].T
    return matrix
