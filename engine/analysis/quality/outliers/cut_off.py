"""The score above which a sample counts as an outlier. It is calibrated by simulation.

The simulated measure is the absolute value of a normal variable. This is the distance from the mean along a
single component. For normal data, no other distance has a more skewed distribution.
"""

import numpy as np

from engine.core.dataset import Array
from engine.methods.permutation import SIGNIFICANCE_LEVEL

SIMULATED_SETS = 10_000
TAIL_QUANTILES = (0.8, 0.9)
"""The real scores are compared with the simulated ones at these quantiles."""
IQR_PER_STANDARD_DEVIATION = 1.349
"""The standard normal distribution has this interquartile range."""


def calibrate_cut_off(scores: Array) -> float:
    """Return the cut-off for these scores.

    Sets of the same size are simulated without outliers. In 5% of them, the highest score exceeds the
    cut-off. If the real scores have a longer tail than the simulated ones, the cut-off is raised in
    proportion.
    """
    lower, median, upper, *tail, largest = simulate_quantiles(
        len(scores), (0.25, 0.5, 0.75, *TAIL_QUANTILES, 1)
    )
    spread = (upper - lower) / IQR_PER_STANDARD_DEVIATION
    cut_off = np.quantile((largest - median) / spread, 1 - SIGNIFICANCE_LEVEL)

    simulated_tail = np.median((np.array(tail) - median) / spread, axis=1)
    real_tail = np.quantile(scores, TAIL_QUANTILES, method="inverted_cdf")
    # Divide the two real quantiles by the simulated ones, and use the smaller ratio. A long tail raises both
    # ratios, but true outliers may raise only one of them.
    return float(cut_off * max(1, np.min(real_tail / simulated_tail)))


def simulate_quantiles(set_size: int, quantiles: tuple[float, ...]) -> Array:
    """Simulate many sets of absolute normal values, and return the given quantiles of each set.

    `quantiles` must be in ascending order. The result has shape (quantiles, sets).

    Only the values at the wanted ranks are generated, so the time does not depend on the size of a set. This
    is exact, because the gaps between sorted uniform values are gamma variables divided by their sum.
    """
    from scipy.special import ndtri

    ranks = np.ceil(np.multiply(quantiles, set_size))
    rank_gaps = np.diff(ranks, prepend=0, append=set_size + 1)
    gaps = np.random.default_rng(0).standard_gamma(rank_gaps[:, None], (len(rank_gaps), SIMULATED_SETS))
    uniform = np.cumsum(gaps[:-1], axis=0) / gaps.sum(axis=0)
    return np.asarray(ndtri((1 + uniform) / 2))
