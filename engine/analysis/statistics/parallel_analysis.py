"""How many components stand above noise, by parallel analysis: each pixel is shuffled among the samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engine.analysis.options import View
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.outputs import Heading, ReportPart
from engine.core.parallel import on_every_core
from engine.core.phrases import counted, percent
from engine.core.progress import Progress, blocks, silent
from engine.methods.sampling import drawn
from engine.pipeline.result import Analysis

RULE = "parallel analysis"
SHUFFLES = 19
"""Noise tops all of 19 shuffles of itself once in 20 times."""
MARGIN = 3.5  # standard deviations of the shuffles, which the floor is at least above their mean
MOST_ROWS, MOST_SIDE, MOST_VALUES = 3_000, 800, 2_500_000
STAGE = "Finding the noise floor"


@dataclass(frozen=True, eq=False)
class Floor:
    eigenvalues: Array  # (m,) that a component of each rank must pass; empty if there is a `reason`
    count: int = 0  # the leading components that do
    at_least: bool = False  # whether all that could be compared do
    sampled: str = ""  # what was shuffled, if that was not all
    reason: str = ""

    @property
    def counted(self) -> str:
        return f"{'≥ ' * self.at_least}{self.count:,}" if self.count else "none"

    @property
    def label(self) -> str:
        return f"{self.counted} above noise".capitalize()


def noise_floor(analysis: Analysis, progress: Progress = silent) -> Floor:
    if not analysis.method.has_noise_floor:
        return Floor(np.empty(0), reason=f"The noise floor is for PCA, not {analysis.method.title}.")
    if analysis.has_pictures and not analysis.has_exact_features:
        return Floor(np.empty(0), reason="The noise floor needs the original images. Locate them first.")
    limits, sampled = analysis.cache.get_or_compute(
        "noise floor", analysis.samples, lambda: _limits(analysis, progress)
    )
    spectrum = analysis.model.spectrum
    limits = limits[: len(spectrum)]
    above = spectrum.eigenvalues[: len(limits)] > limits * (1 + 1e-5)
    count = int(np.append(above, False).argmin())
    return Floor(limits, count, count == len(limits) < spectrum.most, sampled)


def _limits(analysis: Analysis, progress: Progress) -> tuple[Array, str]:
    values, sampled = _drawn_values(analysis, progress)
    random, unit = np.random.default_rng(0), float(np.abs(values).max()) or 1
    # A table's columns can differ by more orders of magnitude than float32 has.
    columns: Array = np.ascontiguousarray(values.T / unit, np.float32 if analysis.pictorial else np.float64)

    def spectrum(shuffled: Array) -> Array:
        matrix = shuffled.T @ shuffled if len(values) < len(columns) else shuffled @ shuffled.T
        return np.linalg.eigvalsh(matrix)[::-1][: len(values) - 1]

    spectra = list[Array]()
    with on_every_core(worthwhile=values.size > 100_000) as each:
        for one in each(spectrum, _shuffles(columns, random)):
            progress(STAGE, len(spectra), SHUFFLES)
            spectra.append(one)
    found = np.array(spectra, float) * (unit**2 / (len(values) - 1))
    limits = np.maximum(found.max(axis=0), found.mean(axis=0) + MARGIN * found.std(axis=0, ddof=1))
    # The smallest eigenvalues of a draw are lower than those of the whole.
    return limits[: max(1, len(limits) // 3)] if sampled else limits, sampled


def _shuffles(columns: Array, random: np.random.Generator) -> Iterator[Array]:
    """Each of (d, n) in an order of its own. Long ones are shuffled once, then rotated, for speed."""
    width, count = columns.shape
    if count < 100:
        yield from (random.permuted(columns, axis=1) for _ in range(SHUFFLES))
        return
    rotations = sliding_window_view(np.tile(random.permuted(columns, axis=1), 2), count, axis=1)
    for _ in range(SHUFFLES):
        yield rotations[np.arange(width), random.integers(0, count, width)]


def _drawn_values(analysis: Analysis, progress: Progress) -> tuple[Array, str]:
    """Centred values with the variances of the whole set. Fewer rows or columns tend to raise the floor."""
    samples, mean = analysis.samples, analysis.model.mean
    variances = np.zeros(samples.size)
    for part in blocks(len(samples), samples.block_rows, STAGE, progress):
        block = samples.values(part)
        block -= mean
        variances += np.einsum("ij,ij->j", block, block) / (len(samples) - 1)
    live = np.flatnonzero(variances > 0)
    rows = drawn(np.arange(len(samples)), MOST_ROWS if len(live) <= MOST_SIDE else MOST_SIDE)
    room, shares = MOST_VALUES // len(rows), variances[live]
    if len(live) > room:
        # Evenly through the cumulative variance: a column that holds much is always taken, with all of it.
        marks = (np.arange(room) + 0.5) * shares.sum() / room
        places, counts = np.unique(np.searchsorted(np.cumsum(shares), marks), return_counts=True)
        live, shares = live[places], np.maximum(counts * shares.sum() / room, shares[places])
    parts = blocks(len(rows), samples.block_rows, STAGE, progress)
    values = np.concatenate([samples.values(rows[part])[:, live] for part in parts])
    values -= values.mean(axis=0)
    own = values.var(axis=0, ddof=1)
    # A column that varies only outside the draw gets one deviant sample.
    values[0, own == 0] = 1
    values -= values.mean(axis=0)
    values *= np.sqrt(shares / values.var(axis=0, ddof=1))
    whole = len(rows) == len(samples) and len(live) == np.count_nonzero(variances)
    what = "pixel value" if analysis.pictorial else "feature" if analysis.has_pictures else "column"
    return values, "" if whole else f"{analysis.counted(len(rows))} and {counted(len(live), what)}"


def method_text(analysis: Analysis, floor: Floor) -> str:
    what = "pixel" if analysis.pictorial else "feature" if analysis.has_pictures else "column"
    some = f"; on a draw of {floor.sampled}, which tends to lower the count" * bool(floor.sampled)
    return f"{RULE}: {SHUFFLES} shuffles of each {what} among the {analysis.noun}s, at the 5% level{some}"


TOOL = Tool(
    lambda analysis, view, progress: noise_floor(analysis, progress),
    lambda analysis, view: (analysis.samples, analysis.model.spectrum),
    name="parallel_analysis",
    reason=lambda floor: floor.reason,
)


@TOOL.stating
def findings(analysis: Analysis, view: View, floor: Floor) -> dict[str, Any]:
    known = not floor.reason
    return {
        "components_above_noise": floor.count if known else None,
        "noise_rule": method_text(analysis, floor) if known else None,
    }


@TOOL.reporting
def report(analysis: Analysis, view: View, floor: Floor) -> list[ReportPart]:
    if floor.reason:
        return [Heading("Noise floor"), floor.reason]
    how = method_text(analysis, floor)
    if not floor.count:
        return [Heading("Noise floor"), f"No component rose above the noise floor ({how})."]
    share = analysis.model.spectrum.ccr[floor.count - 1]
    count = "At least " * floor.at_least + counted(floor.count, "component")
    return [
        Heading("Noise floor"),
        f"{count}, with {percent(share, 1)} of the variance, rose above the noise floor ({how}).",
    ]
