"""A p-value for each new sample: the share of held-out known samples that were at least as unusual."""

import math
from dataclasses import dataclass

import numpy as np

from engine.analysis.new_samples.novelty import MEASURES
from engine.core.dataset import Array
from engine.methods.permutation import format_p_value
from engine.pipeline.result import NoveltyCalibration

CAUSES = (
    "It is rebuilt badly",
    "Its scores are extreme",
    "Its edges are like those of no known image",
    "It is nearly blank",
    "One part of it is rebuilt badly",
)
# For the contrast, a low value is unusual. For all other measures, a high value is unusual.
_SIGNS = np.array([1, 1, 1, -1, 1])


@dataclass(frozen=True, eq=False)
class NoveltyResult:
    """How unusual each of the n new samples is. Each array has the shape (n,)."""

    p: Array  # The p-values. They are NaN if the analysis was saved with fixed limits.
    unusual: Array  # Whether each sample is flagged.
    measure: Array  # The index in MEASURES of each sample's most extreme measure.
    values: Array  # The value of each sample's most extreme measure.
    # The limit for each sample's most extreme measure, or NaN if there are too few known samples.
    limits: Array
    rate: float  # The false-alarm rate: the share of ordinary samples that is flagged.
    held_out_count: int  # The number of held-out samples, or −1 if the analysis was saved with fixed limits.

    @property
    def min_held_out(self) -> int:
        """Return how many held-out samples are needed for a p-value as low as the false-alarm rate."""
        return math.ceil(1 / self.rate - 1e-9) - 1

    @property
    def can_judge(self) -> bool:
        return not 0 <= self.held_out_count < self.min_held_out

    @property
    def caveat(self) -> str:
        if self.held_out_count < 0:
            return "The analysis was saved with fixed limits. Locate its images for p-values."
        if self.held_out_count < self.min_held_out:
            return (
                f"Too few known samples to tell: {self.held_out_count} could be held out, "
                f"and a false-alarm rate of {100 * self.rate:g}% needs {self.min_held_out}."
            )
        return ""

    def reason(self, index: int) -> str:
        """Explain in a sentence why a sample is flagged or not."""
        if not self.can_judge:
            return self.caveat
        measure = int(self.measure[index])
        p = "" if self.held_out_count < 0 else f"; {format_p_value(self.p[index])}"
        limit_name = "lower limit" if _SIGNS[measure] < 0 else "limit"
        limit = f"{limit_name} {self.limits[index]:.3g}"
        numbers = f"{MEASURES[measure]} {self.values[index]:.3g}, {limit}{p}"
        if self.unusual[index]:
            return f"{CAUSES[measure]} ({numbers})."
        return f"Not flagged, which does not show that it is like the set (nearest to its limit: {numbers})."


def judge_novelty(
    measures: Array, limits: NoveltyCalibration, rate: float, unit: float, rounding: float
) -> NoveltyResult:
    """Compare the new samples' measures with the calibration, and flag those whose p is at most `rate`.

    `unit` converts prepared values to the source's units. A residual below `rounding` counts as zero.
    """
    count = len(limits.held_out)
    rows = np.arange(len(measures))
    units = np.array([unit, 1, 1, unit, unit])
    if limits.fixed_limits:
        bounds = np.array([*limits.fixed_limits, np.inf])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.nan_to_num((measures / bounds) ** _SIGNS.astype(float))
        worst = ratios.argmax(axis=1)
        return NoveltyResult(
            np.full(len(rows), np.nan),
            ratios.max(axis=1) > 1,
            worst,
            (measures * units)[rows, worst],
            (bounds * units)[worst],
            rate,
            -1,
        )
    # Each measure's logarithm is scaled so that the held-out median is 0 and the 90th percentile is 1.
    # That scaling is fitted without the new samples, so in a small set they look a little too extreme.
    # To correct for that, the held-out scores are multiplied by (1 + 3 / count).
    floor = np.array([rounding, 1e-6, 1e-3, rounding, rounding])
    held, new = (_SIGNS * np.log(np.maximum(values, floor)) for values in (limits.held_out, measures))
    median, high = np.quantile(held, (0.5, 0.9), axis=0) if count else np.zeros((2, len(MEASURES)))
    step = np.maximum(high - median, 0.01)
    held_scores = np.sort(((held - median) / step).max(axis=1)) * (1 + 3 / max(count, 1))
    new_scores = (new - median) / step
    worst = new_scores.argmax(axis=1)
    p = (1 + count - np.searchsorted(held_scores, new_scores.max(axis=1) - 1e-9)) / (1 + count)
    # Treat the held-out samples and one new sample as one set. The false-alarm rate allows this many samples
    # of that set to exceed the limit.
    allowed = int(rate * (count + 1) + 1e-9)
    bounds = (
        np.exp(_SIGNS * (median + step * held_scores[-min(allowed, count)]))
        if allowed and count
        else np.full(len(MEASURES), np.nan)
    )
    return NoveltyResult(
        p, p <= rate + 1e-12, worst, (measures * units)[rows, worst], (bounds * units)[worst], rate, count
    )
