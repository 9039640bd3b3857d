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
from engine.core.parallel import parallel_map
from engine.core.phrases import format_count, format_percent
from engine.core.progress import Progress, iter_blocks, silent
from engine.methods.sampling import subsample
from engine.pipeline.result import Analysis

METHOD_NAME = "parallel analysis"
SHUFFLES = 19
"""Noise tops all of 19 shuffles of itself once in 20 times."""
MIN_MARGIN_DEVIATIONS = (
    3.5  # standard deviations of the shuffles, which the floor is at least above their mean
)
MAX_SHUFFLED_ROWS, MAX_MATRIX_ORDER, MAX_SHUFFLED_VALUES = 3_000, 800, 2_500_000
STAGE = "Finding the noise floor"


@dataclass(frozen=True, eq=False)
class NoiseFloor:
    eigenvalues: Array  # (m,) that a component of each rank must pass; empty if there is a `empty_reason`
    count: int = 0  # the leading components that do
    is_lower_bound: bool = False  # whether all that could be compared do
    subsample_text: str = ""  # what was shuffled, if that was not all
    reason: str = ""

    @property
    def count_text(self) -> str:
        return f"{'≥ ' * self.is_lower_bound}{self.count:,}" if self.count else "none"

    @property
    def label(self) -> str:
        return f"{self.count_text} above noise".capitalize()


def find_noise_floor(analysis: Analysis, progress: Progress = silent) -> NoiseFloor:
    if not analysis.method.has_noise_floor:
        return NoiseFloor(np.empty(0), reason=f"The noise floor is for PCA, not {analysis.method.title}.")
    if analysis.has_images and not analysis.has_exact_features:
        return NoiseFloor(np.empty(0), reason="The noise floor needs the original images. Locate them first.")
    limits, sampled = analysis.cache.get_or_compute(
        "noise floor", analysis.inputs, lambda: _compute_limits(analysis, progress)
    )
    spectrum = analysis.model.spectrum
    limits = limits[: len(spectrum)]
    above = spectrum.eigenvalues[: len(limits)] > limits * (1 + 1e-5)
    count = int(np.append(above, False).argmin())
    return NoiseFloor(limits, count, count == len(limits) < spectrum.max_components, sampled)


def _compute_limits(analysis: Analysis, progress: Progress) -> tuple[Array, str]:
    values, sampled = _subsample_values(analysis, progress)
    random, unit = np.random.default_rng(0), float(np.abs(values).max()) or 1
    # A table's columns can differ by more orders of magnitude than float32 has.
    columns: Array = np.ascontiguousarray(
        values.T / unit, np.float32 if analysis.components_are_images else np.float64
    )

    def spectrum(shuffled: Array) -> Array:
        matrix = shuffled.T @ shuffled if len(values) < len(columns) else shuffled @ shuffled.T
        return np.linalg.eigvalsh(matrix)[::-1][: len(values) - 1]

    spectra = list[Array]()
    with parallel_map(worthwhile=values.size > 100_000) as each:
        for one in each(spectrum, _generate_shuffles(columns, random)):
            progress(STAGE, len(spectra), SHUFFLES)
            spectra.append(one)
    found = np.array(spectra, float) * (unit**2 / (len(values) - 1))
    limits = np.maximum(
        found.max(axis=0), found.mean(axis=0) + MIN_MARGIN_DEVIATIONS * found.std(axis=0, ddof=1)
    )
    # The smallest eigenvalues of a draw are lower than those of the whole.
    return limits[: max(1, len(limits) // 3)] if sampled else limits, sampled


def _generate_shuffles(columns: Array, random: np.random.Generator) -> Iterator[Array]:
    """Each of (d, n) in an order of its own. Long ones are shuffled once, then rotated, for speed."""
    width, count = columns.shape
    if count < 100:
        yield from (random.permuted(columns, axis=1) for _ in range(SHUFFLES))
        return
    rotations = sliding_window_view(np.tile(random.permuted(columns, axis=1), 2), count, axis=1)
    for _ in range(SHUFFLES):
        yield rotations[np.arange(width), random.integers(0, count, width)]


def _subsample_values(analysis: Analysis, progress: Progress) -> tuple[Array, str]:
    """Centred values with the variances of the whole set. Fewer rows or columns tend to raise the floor."""
    samples, mean = analysis.inputs, analysis.model.mean
    variances = np.zeros(samples.size)
    for part in iter_blocks(len(samples), samples.block_rows, STAGE, progress):
        block = samples.values(part)
        block -= mean
        variances += np.einsum("ij,ij->j", block, block) / (len(samples) - 1)
    live = np.flatnonzero(variances > 0)
    rows = subsample(
        np.arange(len(samples)), MAX_SHUFFLED_ROWS if len(live) <= MAX_MATRIX_ORDER else MAX_MATRIX_ORDER
    )
    room, shares = MAX_SHUFFLED_VALUES // len(rows), variances[live]
    if len(live) > room:
        # Evenly through the cumulative variance: a column that holds much is always taken, with all of it.
        marks = (np.arange(room) + 0.5) * shares.sum() / room
        places, counts = np.unique(np.searchsorted(np.cumsum(shares), marks), return_counts=True)
        live, shares = live[places], np.maximum(counts * shares.sum() / room, shares[places])
    parts = iter_blocks(len(rows), samples.block_rows, STAGE, progress)
    values = np.concatenate([samples.values(rows[part])[:, live] for part in parts])
    values -= values.mean(axis=0)
    own = values.var(axis=0, ddof=1)
    # A column that varies only outside the draw gets one deviant sample.
    values[0, own == 0] = 1
    values -= values.mean(axis=0)
    values *= np.sqrt(shares / values.var(axis=0, ddof=1))
    whole = len(rows) == len(samples) and len(live) == np.count_nonzero(variances)
    what = "pixel value" if analysis.components_are_images else "feature" if analysis.has_images else "column"
    return values, "" if whole else f"{analysis.format_count(len(rows))} and {format_count(len(live), what)}"


def describe_noise_rule(analysis: Analysis, floor: NoiseFloor) -> str:
    what = "pixel" if analysis.components_are_images else "feature" if analysis.has_images else "column"
    some = f"; on a draw of {floor.subsample_text}, which tends to lower the count" * bool(
        floor.subsample_text
    )
    return (
        f"{METHOD_NAME}: {SHUFFLES} shuffles of each {what} among the {analysis.noun}s, at the 5% level{some}"
    )


TOOL = Tool(
    lambda analysis, view, progress: find_noise_floor(analysis, progress),
    lambda analysis, view: (analysis.inputs, analysis.model.spectrum),
    name="parallel_analysis",
    empty_reason=lambda floor: floor.reason,
)


@TOOL.json_output
def findings(analysis: Analysis, view: View, floor: NoiseFloor) -> dict[str, Any]:
    known = not floor.reason
    return {
        "components_above_noise": floor.count if known else None,
        "noise_rule": describe_noise_rule(analysis, floor) if known else None,
    }


@TOOL.report_section
def report(analysis: Analysis, view: View, floor: NoiseFloor) -> list[ReportPart]:
    if floor.reason:
        return [Heading("Noise floor"), floor.reason]
    how = describe_noise_rule(analysis, floor)
    if not floor.count:
        return [Heading("Noise floor"), f"No component rose above the noise floor ({how})."]
    share = analysis.model.spectrum.ccr[floor.count - 1]
    count = "At least " * floor.is_lower_bound + format_count(floor.count, "component")
    return [
        Heading("Noise floor"),
        f"{count}, with {format_percent(share, 1)} of the variance, rose above the noise floor ({how}).",
    ]
