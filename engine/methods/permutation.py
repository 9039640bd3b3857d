"""What chance alone gives: the shuffles that every test is measured against, and the words for the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import BLOCK_VALUES, iter_blocks
from engine.methods.sampling import MAX_TESTED_SAMPLES

SIGNIFICANCE_LEVEL = 0.05
"""How often a claim may appear by chance."""
PERMUTATIONS = 999
LIMIT_PERMUTATIONS = 199
"""For a limit, which needs no small p-value."""


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """How the labels of n samples are dealt out again, if they have nothing to do with the samples."""

    count: int
    ordered: bool = False  # the samples are frames, which resemble their neighbours
    strata: Array | None = None  # (n,) labels move only within each of these

    def take(self, places: Array) -> PermutationScheme:
        return PermutationScheme(
            len(places), self.ordered, None if self.strata is None else self.strata[places]
        )

    def cannot_change(self, codes: Array) -> bool:
        """Whether each level has only one of these labels, so that no draw changes them."""
        levels = self.strata
        return levels is not None and len(np.unique(np.c_[levels, codes], axis=0)) == len(np.unique(levels))

    def count_permutations(self, most: int) -> int:
        """A recording has only so many shifts."""
        return min(most, 2 * self.count - 1) if self.ordered and self.strata is None else most

    def generate_permutations(self, most: int, block: int) -> Iterator[Array]:
        """Blocks (b, n): for each draw, the sample whose label each sample gets."""
        random, count, draws = np.random.default_rng(0), self.count, self.count_permutations(most)
        levels = (
            np.zeros(count, int) if self.strata is None else np.unique(self.strata, return_inverse=True)[1]
        )
        grouped, sizes = np.argsort(levels, kind="stable"), np.bincount(levels)
        size, start = sizes[levels[grouped]], (np.cumsum(sizes) - sizes)[levels[grouped]]
        shifts = 1 + random.permutation(2 * count - 1)[:, None]
        for part in iter_blocks(draws, block):
            rows = part.stop - part.start
            if self.ordered:
                # The series runs on into its mirror image, so that a shift puts no step into it.
                moves = (
                    shifts[part]
                    if self.strata is None
                    else random.integers(0, 2 * sizes, (rows, len(sizes)))[:, levels[grouped]]
                )
                places = (np.arange(count) - start + moves) % (2 * size)
                taken = start + np.minimum(places, 2 * size - 1 - places)
            elif (
                self.strata is None and count > MAX_TESTED_SAMPLES
            ):  # without a sort, which would take seconds
                yield random.permuted(np.tile(grouped, (rows, 1)), axis=1)
                continue
            else:
                taken = np.argsort(levels[grouped] + random.random((rows, count)), axis=1)
            orders = np.empty((rows, count), np.intp)
            orders[:, grouped] = grouped[taken]
            yield orders


def p_value(observed: Array | float, null: Array) -> Array:
    """The share of the draws, and the data themselves, that reach the observed value within rounding."""
    reached = null >= observed - 1e-9 * np.abs(observed)
    return np.asarray((1 + reached.sum(axis=0)) / (1 + len(null)))


def agreement_limit(codes: Array, ones: Array, others: Array, ordered: bool) -> float:
    """The share of these pairs of samples that shuffled `codes` put in one class only once in 20 times."""
    null = PermutationScheme(len(codes), ordered)
    blocks_of = null.generate_permutations(LIMIT_PERMUTATIONS, max(1, BLOCK_VALUES // len(codes)))
    shares = [(codes[orders[:, ones]] == codes[orders[:, others]]).mean(axis=1) for orders in blocks_of]
    return critical_value(np.concatenate(shares))


def critical_value(null: Array) -> float:
    """What a share must pass for its p-value against these draws to reach the level."""
    reach = int(SIGNIFICANCE_LEVEL * (len(null) + 1))
    return float(np.sort(null)[-reach]) * (1 + 1e-9) if reach else 1.0


def format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def has_too_few_permutations(sizes: Array) -> bool:
    """Whether groups of these sizes can be dealt out in so few ways that no shuffle test can pass."""
    if sizes.sum() > 20:
        return False
    alike = np.unique(sizes, return_counts=True)[1]
    return factorial(sizes.sum()) / prod(map(factorial, (*sizes, *alike))) < 1 / SIGNIFICANCE_LEVEL
