"""Whether unlabelled samples fall into clusters at all. A tree can be cut in two whatever they are like."""

import numpy as np

from engine.core.dataset import Array
from engine.methods.clustering.tree import Tree, cut_tree

MAX_DIP_COMPONENTS, MAX_DIP_SAMPLES = 3, 2_000
MIN_DIP_SAMPLES = 4
CLEAR_GAP_RATIO = 6
"""A merge this many times higher than the last is a gap, even if no single axis shows two modes."""


def choose_dip_samples(count: int) -> Array:
    """Return the indices of the samples that the dip test looks at."""
    return np.arange(0, count, -(-count // MAX_DIP_SAMPLES))


def choose_cluster_count(tree: Tree, points: Array) -> int:
    """Those at the tree's widest gap, if that is clear or the leading scores (N, c) have two modes."""
    count = tree.count_clusters_at_widest_gap()
    some = points[choose_dip_samples(len(points)), :MAX_DIP_COMPONENTS]
    # The 99th percentile of the dip among uniform samples, which of all with one mode have the largest.
    if any(
        dip_statistic(column) > 0.635 / (len(some) ** 0.5 + 0.8)
        for column in some.T
        if len(some) >= MIN_DIP_SAMPLES
    ):
        return count
    below, above = np.r_[0, tree.heights][tree.n_leaves - count :][:2]
    return (
        count
        if above > CLEAR_GAP_RATIO * below and cut_tree(tree, count).clusters.sizes[:-1].min() > 2
        else 1
    )


def dip_statistic(values: Array) -> float:
    """Hartigan's dip, as half of what a second interval adds to the excess mass (Müller and Sawitzki)."""
    ordered = np.sort(values)
    span = float(np.subtract(*np.quantile(ordered, (0.9, 0.1)))) or float(np.ptp(ordered)) or 1
    places, levels = (ordered - ordered[0]) / span, np.geomspace(0.02, 20, 60)
    for width in (1.12, 1.015):  # the search narrows to the best few levels of density
        best_levels = levels[np.argsort(_excess_mass_gains(places, levels))[-4:]]
        levels = np.outer(best_levels, np.geomspace(1 / width, width, 15)).ravel()
    return float(_excess_mass_gains(places, levels).max()) / 2


def _excess_mass_gains(places: Array, levels: Array) -> Array:
    step = 1 / len(places)
    mass = np.arange(1, len(places) + 1) * step - levels[:, None] * places
    # The best interval that has ended by each sample, and the best that starts at it or later.
    ended = np.maximum.accumulate(mass - np.minimum.accumulate(mass, axis=1), axis=1) + step
    back = mass[:, ::-1]
    later = np.maximum.accumulate(np.maximum.accumulate(back, axis=1) - back, axis=1)[:, ::-1] + step
    return np.asarray((ended[:, :-1] + later[:, 1:]).max(axis=1) - ended[:, -1])
