"""The Gram or covariance matrix of the samples, formed in blocks or applied without being formed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import core_count, parallel_map
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.errors import InputError
from engine.features.samples import ALL, Samples

MAX_EXACT_SUM_TERMS = 1024
"""A sum of this many products of 8-bit values less 128 is an integer of at most 2^24: exact in float32."""
MAX_TILE_SIDE = 1024
MAX_MAGNITUDE = 1e60  # the solvers take up to fourth powers


@dataclass(frozen=True, eq=False)
class CentredMatrix:
    """The centred samples, laid out as a matrix Z whose Z'Z / (N - 1) is the one to decompose.

    Z is samples by pixels for the covariance and pixels by samples for the Gram matrix.
    """

    samples: Samples
    mean: Array  # (D,)
    by_gram: bool
    varying_columns: Array | None = None  # for the covariance, the only pixels that can vary; None for all
    removed_vectors: Array | None = (
        None  # (m, order) eigenvectors that are projected out of Z, to find smaller ones
    )

    @property
    def order(self) -> int:
        pixels = self.samples.size if self.varying_columns is None else len(self.varying_columns)
        return len(self.samples) if self.by_gram else pixels

    @property
    def depth(self) -> int:
        return self.samples.size if self.by_gram else len(self.samples)

    def slab(self, part: slice) -> Array:
        """Rows of Z, (len(part), order) float64."""
        rows, columns = (ALL, part) if self.by_gram else (part, ALL)
        block = self.samples.values(rows, columns)
        block -= self.mean[columns]
        z = self.orient(block)
        if self.removed_vectors is not None:
            for _ in range(2):  # the second time takes out what rounding left of the first
                z -= (z @ self.removed_vectors.T) @ self.removed_vectors
        return z

    def orient(self, block: Array) -> Array:
        """Samples by pixels, as rows of Z."""
        return (
            block.T
            if self.by_gram
            else block
            if self.varying_columns is None
            else block.take(self.varying_columns, axis=-1)
        )

    def slabs(self, stage: str, progress: Progress) -> Iterator[Array]:
        for part in iter_blocks(self.depth, max(256, BLOCK_VALUES // self.order), stage, progress):
            yield self.slab(part)

    def total_variance(self, progress: Progress) -> float:
        squares = sum(float(np.einsum("ij,ij->", z, z)) for z in self.slabs("Measuring variance", progress))
        return squares / (len(self.samples) - 1)

    def apply(self, vectors: Array, progress: Progress) -> Array:
        """The matrix times each row of `vectors` (b, order), in one pass over the pixels."""
        result = np.zeros_like(vectors)
        for z in self.slabs("", progress):
            result += (vectors @ z.T) @ z
        return result / (len(self.samples) - 1)


def is_eight_bit(samples: Samples) -> bool:
    return samples.pixels.dtype == np.uint8 and samples.gain is None


def centre_samples(samples: Samples, progress: Progress) -> CentredMatrix:
    """By the smaller matrix. The covariance leaves out pixels beyond the region and black margins."""
    mean = compute_mean(samples, progress)
    if len(samples) < samples.size:
        return CentredMatrix(samples, mean, by_gram=True)
    live = mean > 0 if is_eight_bit(samples) else samples.flat_mask
    return CentredMatrix(samples, mean, False, None if live is None or live.all() else np.flatnonzero(live))


def compute_mean(samples: Samples, progress: Progress) -> Array:
    """(D,) in prepared values."""
    stage, total = "Finding the mean", np.zeros(samples.size)
    if is_eight_bit(samples):
        # 256 rows of bytes add up within 16 bits, which NumPy sums several times faster than wider types.
        for part in iter_blocks(len(samples), min(256, 16 * samples.block_rows), stage, progress):
            total += samples.stored(part).sum(axis=0, dtype=np.uint16)
        total /= 255 * len(samples)
        return total if samples.flat_mask is None else total * samples.flat_mask
    # Summing differences from one sample keeps the digits that a large mean would take.
    first = samples.values([0])[0]
    for part in iter_blocks(len(samples), samples.block_rows, stage, progress):
        block = samples.values(part)
        if samples.pixels.dtype == np.float64 and max(block.max(), -block.min()) > MAX_MAGNITUDE:
            raise InputError(f"Some values are beyond {MAX_MAGNITUDE:g}, too large to analyse. Rescale them.")
        total += (block - first).sum(axis=0)
    mean: Array = first + total / len(samples)
    return mean


def form_matrix(centred: CentredMatrix, progress: Progress) -> Array:
    """Z'Z / (N - 1), (order, order) float64."""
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

    # The sums are exact integers, so centring them afterwards in float64 cancels nothing that matters.
    matrix, count = _sum_slab_products(integers, centred, stage, progress), len(samples)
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
    """The sum of Z'Z over slabs. Only the tiles on and above the diagonal are multiplied."""
    order, parts = centred.order, list(iter_blocks(centred.depth, MAX_EXACT_SUM_TERMS))
    sides = list(iter_blocks(order, -(-order // -(-order // MAX_TILE_SIDE))))
    tiles = [(rows, columns) for index, rows in enumerate(sides) for columns in sides[index:]]
    matrix = np.zeros((order, order))
    # Each core converts a slab, and then each takes whole tiles: no two write to one place, and the
    # order of the additions, and so the result, does not depend on the number of cores.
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
