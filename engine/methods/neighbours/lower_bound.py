"""Wide features folded into fewer numbers, so that no two are further apart than they were.

The leading principal axes are kept, and all the others become one number: the length along them.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray

MIN_REDUCIBLE_WIDTH, MAX_REDUCIBLE_WIDTH = 72, 1_024
"""Of features that are worth folding."""
KEPT_VARIANCE_SHARE = 0.9  # of the variance
MAX_FITTED_SAMPLES, PROBE_SAMPLES = 2_000, 16


def fit_reduction(
    known: Array | LazyArray, flattened: Callable[[Array], Array]
) -> Callable[[Array], Array] | None:
    """What turns features (n, ...) into (n, m), in `flattened`'s units. None unless m is far smaller."""
    width = prod(known.shape[1:])
    if not MIN_REDUCIBLE_WIDTH <= width <= MAX_REDUCIBLE_WIDTH:
        return None
    draw = flattened(known[np.random.default_rng(0).permutation(len(known))[:MAX_FITTED_SAMPLES]])
    variances, axes = np.linalg.eigh(draw.T @ draw)
    count = int(np.searchsorted(np.cumsum(variances[::-1]), KEPT_VARIANCE_SHARE * variances.sum())) + 1
    leading = np.ascontiguousarray(axes[:, -count:])

    def folded(features: Array) -> Array:
        flat = flattened(features)
        along = flat @ leading
        left = np.einsum("ij,ij->i", flat, flat) - np.einsum("ij,ij->i", along, along)
        return np.column_stack([along, np.sqrt(np.maximum(left, 0))])

    return folded if count < 0.6 * width else None


def is_bound_tight(known: Array, points: Array, count: int, scale: float) -> bool:
    """Whether few of the folded `points` pass for one of a sample's `count` nearest, and must be measured."""
    probes = np.random.default_rng(1).permutation(len(known))[:PROBE_SAMPLES]
    squares = np.einsum("ij,ij->i", points, points)
    bounds = squares[probes, None] + squares - 2 * points[probes] @ points.T
    most, passed = count + 1 + len(known) // 300, 0
    for probe, near in zip(probes, np.argpartition(bounds, most)[:, :most], strict=True):
        gaps = (known[near] - known[probe]).reshape(most, -1) * scale
        reach = np.partition(np.einsum("ij,ij->i", gaps, gaps), count)[count]
        passed += int(np.count_nonzero(bounds[probes == probe] < reach))
    return passed <= PROBE_SAMPLES * most
