"""A reduction of scores to fewer dimensions. It never increases the distance between two samples.

The leading principal axes are kept. All other axes are replaced by one number: the length of the residual.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray

# The reduction saves time only if the number of scores per sample is within these limits.
MIN_REDUCIBLE_WIDTH = 72
MAX_REDUCIBLE_WIDTH = 1_024
KEPT_VARIANCE_SHARE = 0.9
MAX_FITTED_SAMPLES = 2_000
# This many samples are used to test whether the reduced distances are close enough to the true ones.
PROBE_SAMPLES = 16


def fit_reduction(
    references: Array | LazyArray, flatten: Callable[[Array], Array]
) -> Callable[[Array], Array] | None:
    """Return a function that reduces scores (n, ...) to points (n, m) with fewer dimensions.

    Return None if that would remove too few dimensions. `flatten` centres, scales and flattens the scores.
    The points have the same units as the flattened scores.
    """
    width = prod(references.shape[1:])
    if not MIN_REDUCIBLE_WIDTH <= width <= MAX_REDUCIBLE_WIDTH:
        return None
    subset = flatten(references[np.random.default_rng(0).permutation(len(references))[:MAX_FITTED_SAMPLES]])
    variances, axes = np.linalg.eigh(subset.T @ subset)
    count = int(np.searchsorted(np.cumsum(variances[::-1]), KEPT_VARIANCE_SHARE * variances.sum())) + 1
    leading = np.ascontiguousarray(axes[:, -count:])

    def reduce_scores(scores: Array) -> Array:
        flat = flatten(scores)
        along = flat @ leading
        residual_squares = np.einsum("ij,ij->i", flat, flat) - np.einsum("ij,ij->i", along, along)
        return np.column_stack([along, np.sqrt(np.maximum(residual_squares, 0))])

    return reduce_scores if count < 0.6 * width else None


def is_bound_tight(references: Array, points: Array, count: int, scale: float) -> bool:
    """Return whether the distances between the reduced `points` are close enough to the true distances.

    They must be good enough to reject nearly all references that are not neighbours. For each remaining
    reference, the search must compute the distance in all dimensions.
    """
    probes = np.random.default_rng(1).permutation(len(references))[:PROBE_SAMPLES]
    squares = np.einsum("ij,ij->i", points, points)
    bounds = squares[probes, None] + squares - 2 * points[probes] @ points.T
    allowed = count + 1 + len(references) // 300
    candidate_count = 0
    for probe, near in zip(probes, np.argpartition(bounds, allowed)[:, :allowed], strict=True):
        differences = (references[near] - references[probe]).reshape(allowed, -1) * scale
        squared_radius = np.partition(np.einsum("ij,ij->i", differences, differences), count)[count]
        candidate_count += int(np.count_nonzero(bounds[probes == probe] < squared_radius))
    return candidate_count <= PROBE_SAMPLES * allowed
