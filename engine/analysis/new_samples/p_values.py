"""A p-value for each new sample: the share of held-out known ones that were at least as unusual."""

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
_SIGNS = np.array([1, 1, 1, -1, 1])  # it is a low contrast that is unusual


@dataclass(frozen=True, eq=False)
class NoveltyResult:
    """Each array is (n,)."""

    p: Array  # NaN where there are no held-out measures
    unusual: Array  # bool
    measure: Array  # the index in MEASURES of the one that is furthest out
    values: Array  # of that measure
    limits: Array  # likewise; NaN if there are too few known samples to set one
    rate: float  # of false alarms
    held_out_count: int  # held-out samples; −1 with a saved analysis's fixed limits

    @property
    def min_held_out(self) -> int:
        """The fewest known samples with which a p-value can reach the rate."""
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
        """What decided, in a sentence or two."""
        if not self.can_judge:
            return self.caveat
        measure, p = (
            int(self.measure[index]),
            "" if self.held_out_count < 0 else f"; {format_p_value(self.p[index])}",
        )
        limit = f"{'lower ' * bool(_SIGNS[measure] < 0)}limit {self.limits[index]:.3g}"
        numbers = f"{MEASURES[measure]} {self.values[index]:.3g}, {limit}{p}"
        if self.unusual[index]:
            return f"{CAUSES[measure]} ({numbers})."
        return f"Not flagged, which does not show that it is like the set (nearest to its limit: {numbers})."


def judge_novelty(
    measures: Array, limits: NoveltyCalibration, rate: float, unit: float, rounding: float
) -> NoveltyResult:
    """`unit` takes prepared values to the source's. A residual below `rounding` is none."""
    count, each, units = len(limits.held_out), np.arange(len(measures)), np.array([unit, 1, 1, unit, unit])
    if limits.fixed_limits:
        bounds = np.array([*limits.fixed_limits, np.inf])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.nan_to_num((measures / bounds) ** _SIGNS.astype(float))
        worst = ratios.argmax(axis=1)
        return NoveltyResult(
            np.full(len(each), np.nan),
            ratios.max(axis=1) > 1,
            worst,
            (measures * units)[each, worst],
            (bounds * units)[worst],
            rate,
            -1,
        )
    # Each measure's logarithm, in steps from the median to the 90th percentile. The new sample takes no part
    # in those, which makes it look a little further out in a small set; the step is widened for that.
    floor = np.array([rounding, 1e-6, 1e-3, rounding, rounding])
    held, new = (_SIGNS * np.log(np.maximum(values, floor)) for values in (limits.held_out, measures))
    middle, high = np.quantile(held, (0.5, 0.9), axis=0) if count else np.zeros((2, len(MEASURES)))
    step = np.maximum(high - middle, 0.01)
    scores, reach = (
        np.sort(((held - middle) / step).max(axis=1)) * (1 + 3 / max(count, 1)),
        (new - middle) / step,
    )
    worst = reach.argmax(axis=1)
    p = (1 + count - np.searchsorted(scores, reach.max(axis=1) - 1e-9)) / (1 + count)
    allowed = int(rate * (count + 1) + 1e-9)  # how many of the held-out samples, and one more, may be beyond
    bounds = (
        np.exp(_SIGNS * (middle + step * scores[-min(allowed, count)]))
        if allowed and count
        else np.full(len(MEASURES), np.nan)
    )
    return NoveltyResult(
        p, p <= rate + 1e-12, worst, (measures * units)[each, worst], (bounds * units)[worst], rate, count
    )
