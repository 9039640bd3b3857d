"""A test of whether the samples form clusters at all.

The test is needed because a tree can always be cut in two, even if the data have no clusters.
"""

import numpy as np

from engine.core.dataset import Array
from engine.methods.clustering.tree import Tree, cut_tree

MAX_DIP_COMPONENTS = 3  # The dip test is applied to this many leading components.
MAX_DIP_SAMPLES = 2_000
MIN_DIP_SAMPLES = 4
# The tree has a clear gap if one merge is this many times higher than the previous merge. Such a gap shows
# clusters even if no single component has two modes.
CLEAR_GAP_RATIO = 6


def choose_dip_samples(count: int) -> Array:
    """Return the indices of the samples that the dip test looks at."""
    return np.arange(0, count, -(-count // MAX_DIP_SAMPLES))


def choose_cluster_count(tree: Tree, points: Array) -> int:
    """Return the default number of clusters, or 1 if the samples show no clusters.

    The tree is cut in the widest gap between its merge heights. This is done only if the gap is clear, or if
    the scores on a leading component have two modes. `points` holds the scores, shape (N, c).
    """
    count = tree.count_clusters_at_widest_gap()
    tested = points[choose_dip_samples(len(points)), :MAX_DIP_COMPONENTS]
    # The dip is significant if it exceeds the 99th percentile of the dips of uniformly distributed data.
    # Among all distributions with one mode, the uniform distribution has the largest dip.
    if any(
        dip_statistic(column) > 0.635 / (len(tested) ** 0.5 + 0.8)
        for column in tested.T
        if len(tested) >= MIN_DIP_SAMPLES
    ):
        return count
    below, above = np.r_[0, tree.heights][tree.n_leaves - count :][:2]
    return (
        count
        if above > CLEAR_GAP_RATIO * below and cut_tree(tree, count).clusters.sizes[:-1].min() > 2
        else 1
    )


def dip_statistic(values: Array) -> float:
    """Return Hartigan's dip, which is large if the values have more than one mode.

    The dip is computed by Müller and Sawitzki's method. For a given density level, an interval's excess mass
    is `share of the values inside it - level * its length`. The best two intervals can have more excess mass
    than the best single interval. The dip is half of this gain, at the level where the gain is largest.
    """
    ordered = np.sort(values)
    span = float(np.subtract(*np.quantile(ordered, (0.9, 0.1)))) or float(np.ptp(ordered)) or 1
    positions = (ordered - ordered[0]) / span
    levels = np.geomspace(0.02, 20, 60)
    for width in (1.12, 1.015):  # Each round searches more finely around the best density levels.
        best_levels = levels[np.argsort(_excess_mass_gains(positions, levels))[-4:]]
        levels = np.outer(best_levels, np.geomspace(1 / width, width, 15)).ravel()
    return float(_excess_mass_gains(positions, levels).max()) / 2


def _excess_mass_gains(positions: Array, levels: Array) -> Array:
    """Return, for each density level, how much more excess mass two intervals have than one."""
    step = 1 / len(positions)
    mass = np.arange(1, len(positions) + 1) * step - levels[:, None] * positions
    # Split the sorted values at each sample in turn. Find the best interval on the left of the split, and the
    # best one on the right. Both may include that sample.
    best_before = np.maximum.accumulate(mass - np.minimum.accumulate(mass, axis=1), axis=1) + step
    reversed_mass = mass[:, ::-1]
    best_after = (
        np.maximum.accumulate(np.maximum.accumulate(reversed_mass, axis=1) - reversed_mass, axis=1)[:, ::-1]
        + step
    )
    return np.asarray((best_before[:, :-1] + best_after[:, 1:]).max(axis=1) - best_before[:, -1])
