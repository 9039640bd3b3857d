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
# Pure noise has a 1 in 20 chance of exceeding all 19 shuffles. This gives a test at the 5% level.
SHUFFLES = 19
# The noise floor is at least this many standard deviations above the mean eigenvalue of the shuffled data.
MIN_MARGIN_DEVIATIONS = 3.5
MAX_SHUFFLED_ROWS = 3_000
MAX_MATRIX_ORDER = 800  # The shorter side of the shuffled data matrix is at most this long.
MAX_SHUFFLED_VALUES = 2_500_000
STAGE = "Finding the noise floor"


@dataclass(frozen=True, eq=False)
class NoiseFloor:
    """The eigenvalues that noise alone would give, and the number of components that exceed them."""

    # The noise floor: entry i is the value that eigenvalue i must exceed, shape (m,). It is empty if `reason`
    # is set.
    eigenvalues: Array
    count: int = 0  # The number of leading components that are above the floor.
    # True if all compared components are above the floor. The real count may then be higher.
    is_lower_bound: bool = False
    # A text that gives the size of the shuffled random sample. It is "" if all data were shuffled.
    subsample_text: str = ""
    reason: str = ""  # The reason why there is no noise floor, or "" if there is one.

    @property
    def count_text(self) -> str:
        if not self.count:
            return "none"
        return f"≥ {self.count:,}" if self.is_lower_bound else f"{self.count:,}"

    @property
    def label(self) -> str:
        return f"{self.count_text} above noise".capitalize()


def find_noise_floor(analysis: Analysis, progress: Progress = silent) -> NoiseFloor:
    """Compare the eigenvalues with those of shuffled data, and count the components above noise."""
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
    """Return the noise floor for each eigenvalue, and a text about the random sample if one was used."""
    values, sampled = _subsample_values(analysis, progress)
    random = np.random.default_rng(0)
    unit = float(np.abs(values).max()) or 1
    # A table needs float64, because the scales of its columns can differ too much for float32.
    columns: Array = np.ascontiguousarray(
        values.T / unit, np.float32 if analysis.components_are_images else np.float64
    )

    def spectrum(shuffled: Array) -> Array:
        matrix = shuffled.T @ shuffled if len(values) < len(columns) else shuffled @ shuffled.T
        return np.linalg.eigvalsh(matrix)[::-1][: len(values) - 1]

    spectra = list[Array]()
    with parallel_map(worthwhile=values.size > 100_000) as each:
        for eigenvalues in each(spectrum, _generate_shuffles(columns, random)):
            progress(STAGE, len(spectra), SHUFFLES)
            spectra.append(eigenvalues)
    null_spectra = np.array(spectra, float) * (unit**2 / (len(values) - 1))
    limits = np.maximum(
        null_spectra.max(axis=0),
        null_spectra.mean(axis=0) + MIN_MARGIN_DEVIATIONS * null_spectra.std(axis=0, ddof=1),
    )
    # A random sample underestimates the smallest eigenvalues, so only the first third of the eigenvalues is
    # used.
    return limits[: max(1, len(limits) // 3)] if sampled else limits, sampled


def _generate_shuffles(columns: Array, random: np.random.Generator) -> Iterator[Array]:
    """Yield copies of `columns` (d, n) in which each of the d features is shuffled independently.

    If there are many samples, each feature is shuffled only once, for speed. Each copy then shifts the
    feature's values cyclically by a random offset.
    """
    width, count = columns.shape
    if count < 100:
        yield from (random.permuted(columns, axis=1) for _ in range(SHUFFLES))
        return
    rotations = sliding_window_view(np.tile(random.permuted(columns, axis=1), 2), count, axis=1)
    for _ in range(SHUFFLES):
        yield rotations[np.arange(width), random.integers(0, count, width)]


def _subsample_values(analysis: Analysis, progress: Progress) -> tuple[Array, str]:
    """Return a centred random sample of the values, and a text that gives its size ("" if it is all data).

    The sample is scaled to have the variances of the whole set. Using fewer rows or columns tends to raise
    the noise floor.
    """
    samples = analysis.inputs
    mean = analysis.model.mean
    variances = np.zeros(samples.size)
    for part in iter_blocks(len(samples), samples.block_rows, STAGE, progress):
        block = samples.values(part)
        block -= mean
        variances += np.einsum("ij,ij->j", block, block) / (len(samples) - 1)
    columns = np.flatnonzero(variances > 0)
    rows = subsample(
        np.arange(len(samples)), MAX_SHUFFLED_ROWS if len(columns) <= MAX_MATRIX_ORDER else MAX_MATRIX_ORDER
    )
    max_columns = MAX_SHUFFLED_VALUES // len(rows)
    shares = variances[columns]
    if len(columns) > max_columns:
        # Choose the columns at even steps of the cumulative variance. A column with a large variance is then
        # always chosen, and keeps all of its variance.
        marks = (np.arange(max_columns) + 0.5) * shares.sum() / max_columns
        chosen, counts = np.unique(np.searchsorted(np.cumsum(shares), marks), return_counts=True)
        columns = columns[chosen]
        shares = np.maximum(counts * shares.sum() / max_columns, shares[chosen])
    parts = iter_blocks(len(rows), samples.block_rows, STAGE, progress)
    values = np.concatenate([samples.values(rows[part])[:, columns] for part in parts])
    values -= values.mean(axis=0)
    sample_variances = values.var(axis=0, ddof=1)
    # If a column is constant in the random sample, change one value so that the column can be scaled.
    values[0, sample_variances == 0] = 1
    values -= values.mean(axis=0)
    values *= np.sqrt(shares / values.var(axis=0, ddof=1))
    is_complete = len(rows) == len(samples) and len(columns) == np.count_nonzero(variances)
    what = _name_feature(analysis, "pixel value")
    return (
        values,
        "" if is_complete else f"{analysis.format_count(len(rows))} and {format_count(len(columns), what)}",
    )


def _name_feature(analysis: Analysis, pixel_noun: str) -> str:
    """Return the noun for one feature of this analysis."""
    if analysis.components_are_images:
        return pixel_noun
    return "feature" if analysis.has_images else "column"


def describe_noise_rule(analysis: Analysis, floor: NoiseFloor) -> str:
    """Return a phrase that explains how the noise floor was computed."""
    what = _name_feature(analysis, "pixel")
    caveat = (
        f"; on a draw of {floor.subsample_text}, which tends to lower the count"
        if floor.subsample_text
        else ""
    )
    shuffles = f"{SHUFFLES} shuffles of each {what} among the {analysis.noun}s"
    return f"{METHOD_NAME}: {shuffles}, at the 5% level{caveat}"


TOOL = Tool(
    lambda analysis, view, progress: find_noise_floor(analysis, progress),
    lambda analysis, view: (analysis.inputs, analysis.model.spectrum),
    name="parallel_analysis",
    empty_reason=lambda floor: floor.reason,
)


@TOOL.json_output
def findings(analysis: Analysis, view: View, floor: NoiseFloor) -> dict[str, Any]:
    has_floor = not floor.reason
    return {
        "components_above_noise": floor.count if has_floor else None,
        "noise_rule": describe_noise_rule(analysis, floor) if has_floor else None,
    }


@TOOL.report_section
def report(analysis: Analysis, view: View, floor: NoiseFloor) -> list[ReportPart]:
    if floor.reason:
        return [Heading("Noise floor"), floor.reason]
    rule = describe_noise_rule(analysis, floor)
    if not floor.count:
        return [Heading("Noise floor"), f"No component rose above the noise floor ({rule})."]
    share = analysis.model.spectrum.ccr[floor.count - 1]
    prefix = "At least " if floor.is_lower_bound else ""
    count = prefix + format_count(floor.count, "component")
    return [
        Heading("Noise floor"),
        f"{count}, with {format_percent(share, 1)} of the variance, rose above the noise floor ({rule}).",
    ]
