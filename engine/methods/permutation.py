"""Permutation tests: shuffling labels, computing p-values, and formatting them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import BLOCK_VALUES, iter_blocks
from engine.methods.sampling import MAX_TESTED_SAMPLES

SIGNIFICANCE_LEVEL = 0.05  # The accepted probability that a test reports an effect when there is none.
PERMUTATIONS = 999
# This many permutations are used to estimate a critical value. A small p-value would need more.
LIMIT_PERMUTATIONS = 199


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """How the labels of n samples are shuffled, under the null hypothesis that they have no effect."""

    count: int  # The number of samples, n.
    # True if the samples are the frames of a recording. Neighbouring frames are alike, so the labels are
    # shifted in time instead of shuffled.
    ordered: bool = False
    # The stratum (group) of each sample, shape (n,). Labels are exchanged only within a stratum.
    strata: Array | None = None

    def take(self, indices: Array) -> PermutationScheme:
        """Return the scheme for a subset of the samples."""
        return PermutationScheme(
            len(indices), self.ordered, None if self.strata is None else self.strata[indices]
        )

    def cannot_change(self, codes: Array) -> bool:
        """Return whether each stratum has only one label, so that no permutation changes the labels."""
        strata = self.strata
        return strata is not None and len(np.unique(np.c_[strata, codes], axis=0)) == len(np.unique(strata))

    def count_permutations(self, requested: int) -> int:
        """Return how many permutations will be used. A short recording may allow fewer than requested."""
        return min(requested, 2 * self.count - 1) if self.ordered and self.strata is None else requested

    def generate_permutations(self, requested: int, block_size: int) -> Iterator[Array]:
        """Yield permutations in blocks (b, n). In row r, sample i gets the label of sample `block[r, i]`."""
        random = np.random.default_rng(0)
        count = self.count
        total = self.count_permutations(requested)
        strata = (
            np.zeros(count, int) if self.strata is None else np.unique(self.strata, return_inverse=True)[1]
        )
        grouped = np.argsort(strata, kind="stable")
        sizes = np.bincount(strata)
        # For each sample in `grouped`, find the size of its stratum and the index where that stratum starts.
        size = sizes[strata[grouped]]
        start = (np.cumsum(sizes) - sizes)[strata[grouped]]
        shifts = 1 + random.permutation(2 * count - 1)[:, None]
        for part in iter_blocks(total, block_size):
            rows = part.stop - part.start
            if self.ordered:
                # A circular shift would put the last label next to the first, which adds a sudden jump. To
                # avoid that, the series of labels is extended by a reversed copy.
                moves = (
                    shifts[part]
                    if self.strata is None
                    else random.integers(0, 2 * sizes, (rows, len(sizes)))[:, strata[grouped]]
                )
                positions = (np.arange(count) - start + moves) % (2 * size)
                sources = start + np.minimum(positions, 2 * size - 1 - positions)
            elif (
                self.strata is None and count > MAX_TESTED_SAMPLES
            ):  # This avoids the sort below, which would take seconds for so many samples.
                yield random.permuted(np.tile(grouped, (rows, 1)), axis=1)
                continue
            else:
                sources = np.argsort(strata[grouped] + random.random((rows, count)), axis=1)
            permutations = np.empty((rows, count), np.intp)
            permutations[:, grouped] = grouped[sources]
            yield permutations


def p_value(observed: Array | float, null: Array) -> Array:
    """Return the share of the statistics in `null` that are at least as large as the observed one.

    The comparison allows for rounding errors. The observed statistic is counted as one of the permutations,
    so the p-value is never zero.
    """
    reached = null >= observed - 1e-9 * np.abs(observed)
    return np.asarray((1 + reached.sum(axis=0)) / (1 + len(null)))


def agreement_limit(codes: Array, ones: Array, others: Array, ordered: bool) -> float:
    """Return how large the share of pairs with the same class must be, to be significant.

    Pair i consists of the samples `ones[i]` and `others[i]`. If the class labels in `codes` are shuffled, the
    share exceeds the returned value in only 5% of the shuffles.
    """
    scheme = PermutationScheme(len(codes), ordered)
    permutation_blocks = scheme.generate_permutations(LIMIT_PERMUTATIONS, max(1, BLOCK_VALUES // len(codes)))
    shares = [
        (codes[orders[:, ones]] == codes[orders[:, others]]).mean(axis=1) for orders in permutation_blocks
    ]
    return critical_value(np.concatenate(shares))


def critical_value(null: Array) -> float:
    """Return the value that a statistic must exceed to be significant.

    The statistic is a share from 0 to 1. `null` holds its values for the shuffled labels.
    """
    tail_count = int(SIGNIFICANCE_LEVEL * (len(null) + 1))
    return float(np.sort(null)[-tail_count]) * (1 + 1e-9) if tail_count else 1.0


def format_p_value(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def has_too_few_permutations(sizes: Array) -> bool:
    """Return whether the groups are too small for any test to be significant.

    Small groups allow only a few different permutations of the labels, so the p-value cannot be low.
    """
    if sizes.sum() > 20:
        return False
    equal_size_counts = np.unique(sizes, return_counts=True)[1]
    return (
        factorial(sizes.sum()) / prod(map(factorial, (*sizes, *equal_size_counts))) < 1 / SIGNIFICANCE_LEVEL
    )
