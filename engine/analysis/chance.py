"""What chance alone gives: the shuffles that every test is measured against, and the words for the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import factorial, prod
from weakref import WeakKeyDictionary

import numpy as np

from engine.core.dataset import Array
from engine.core.memo import Key, same
from engine.core.progress import BLOCK_VALUES, blocks
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.result import Analysis
from engine.sources.labels.sheets import is_one_file

LEVEL = 0.05
"""How often a claim may appear by chance."""
PERMUTATIONS = 999
LIMIT_SHUFFLES = 199
"""For a limit, which needs no small p-value."""
MOST_SAMPLES = 5_000
"""Of a larger set, the tests use a seeded random draw."""


@dataclass(frozen=True, eq=False)
class Null:
    """How the labels of n samples are dealt out again, if they have nothing to do with the samples."""

    count: int
    ordered: bool = False  # the samples are frames, which resemble their neighbours
    levels: Array | None = None  # (n,) labels move only within each of these

    def take(self, places: Array) -> "Null":
        return Null(len(places), self.ordered, None if self.levels is None else self.levels[places])

    def fixes(self, codes: Array) -> bool:
        """Whether each level has only one of these labels, so that no draw changes them."""
        levels = self.levels
        return levels is not None and len(np.unique(np.c_[levels, codes], axis=0)) == len(np.unique(levels))

    def draws(self, most: int) -> int:
        """A recording has only so many shifts."""
        return min(most, 2 * self.count - 1) if self.ordered and self.levels is None else most

    def orders(self, most: int, block: int) -> Iterator[Array]:
        """Blocks (b, n): for each draw, the sample whose label each sample gets."""
        random, count, draws = np.random.default_rng(0), self.count, self.draws(most)
        levels = (
            np.zeros(count, int) if self.levels is None else np.unique(self.levels, return_inverse=True)[1]
        )
        grouped, sizes = np.argsort(levels, kind="stable"), np.bincount(levels)
        size, start = sizes[levels[grouped]], (np.cumsum(sizes) - sizes)[levels[grouped]]
        shifts = 1 + random.permutation(2 * count - 1)[:, None]
        for part in blocks(draws, block):
            rows = part.stop - part.start
            if self.ordered:
                # The series runs on into its mirror image, so that a shift puts no step into it.
                moves = (
                    shifts[part]
                    if self.levels is None
                    else random.integers(0, 2 * sizes, (rows, len(sizes)))[:, levels[grouped]]
                )
                places = (np.arange(count) - start + moves) % (2 * size)
                taken = start + np.minimum(places, 2 * size - 1 - places)
            elif self.levels is None and count > MOST_SAMPLES:  # without a sort, which would take seconds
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
    null = Null(len(codes), ordered)
    blocks_of = null.orders(LIMIT_SHUFFLES, max(1, BLOCK_VALUES // len(codes)))
    shares = [(codes[orders[:, ones]] == codes[orders[:, others]]).mean(axis=1) for orders in blocks_of]
    return limit_of(np.concatenate(shares))


def limit_of(null: Array) -> float:
    """What a share must pass for its p-value against these draws to reach the level."""
    reach = int(LEVEL * (len(null) + 1))
    return float(np.sort(null)[-reach]) * (1 + 1e-9) if reach else 1.0


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def wilson(right: float, count: float, z: float = 1.959963984540054) -> tuple[float, float]:
    """Wilson's interval for a share; by default, of 95%."""
    middle = (right + z * z / 2) / (count + z * z)
    half = z * (right * (count - right) / count + z * z / 4) ** 0.5 / (count + z * z)
    return max(0.0, middle - half), min(1.0, middle + half)


def drawn(samples: Array, most: int = MOST_SAMPLES) -> Array:
    """At most this many, in their order."""
    return samples if len(samples) <= most else np.sort(np.random.default_rng(0).permutation(samples)[:most])


def stack_axis(analysis: Analysis) -> str:
    """The letter of the axis that the samples run along, if the file itself names one."""
    axes = analysis.dataset.axes
    return axes.letters[axes.along] if axes and axes.along is not None and not axes.guessed else ""


_recordings: WeakKeyDictionary[Coordinates, tuple[Key, bool]] = WeakKeyDictionary()


def is_recording(analysis: Analysis) -> bool:
    """Whether samples follow one another: the file says so, or the leading scores of neighbours are alike."""
    key = analysis.labels, analysis.classes, analysis.all_split, tuple(analysis.all_columns)
    if not ((known := _recordings.get(analysis.coordinates)) and same(known[0], key)):
        known = _recordings[analysis.coordinates] = key, _in_sequence(analysis)
    return known[1]


def _in_sequence(analysis: Analysis) -> bool:
    one_file = is_one_file(analysis.dataset) and analysis.has_pictures
    if one_file and stack_axis(analysis) in ("T", "Z"):
        return True
    scores, codes = analysis.coordinates.points[:, :3], analysis.classes.codes + 1
    # Files that are sorted by class, in each split, are of several sittings at least.
    splits = len(analysis.split.names) if analysis.split else 1
    by_class = np.count_nonzero(np.diff(codes)) < splits * np.count_nonzero(np.bincount(codes))
    folders = {file.rpartition("/")[0] for file in analysis.files(np.array([0, len(analysis) - 1]))}
    filed = len(folders) > 1 or analysis.labels.rule == "filename" or not analysis.has_pictures
    if len(analysis) < 12 or (analysis.has_classes and by_class and filed and not one_file):
        return False
    if not _neighbours_alike(scores, codes, one_file):
        return False
    # Samples that are numbered class by class, or site by site, are no recording.
    batches = (one.codes + 1 for one in analysis.extras.values() if 1 < len(one.names) <= len(codes) / 8)
    return all(_neighbours_alike(scores, batch, one_file) for batch in batches)


def _neighbours_alike(scores: Array, codes: Array, one_file: bool) -> bool:
    """Beyond what being in one group accounts for."""
    sizes, noise = np.maximum(np.bincount(codes), 1), 2.5 / len(scores) ** 0.5
    for column in scores.T:
        left = column - (np.bincount(codes, column) / sizes)[codes]
        squares = max(float(left @ left), float(np.finfo(float).tiny))
        # The second lag tells a recording from files that each have a copy beside them.
        first, second = (left[lag:] @ left[:-lag] / squares for lag in (1, 2))
        if first > max(noise, 0.1) if one_file else min(first, second) > max(noise, 0.4):
            return True
    return False


def too_few(sizes: Array) -> bool:
    """Whether groups of these sizes can be dealt out in so few ways that no shuffle test can pass."""
    if sizes.sum() > 20:
        return False
    alike = np.unique(sizes, return_counts=True)[1]
    return factorial(sizes.sum()) / prod(map(factorial, (*sizes, *alike))) < 1 / LEVEL
