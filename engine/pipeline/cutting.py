"""The one rule that decides into how many clusters a tree is cut."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array, Column
from engine.core.lazy import LazyArray
from engine.core.progress import Progress
from engine.methods.clustering.dip_test import MAX_DIP_COMPONENTS, choose_cluster_count, choose_dip_samples
from engine.methods.clustering.tree import Tree
from engine.pipeline.coordinates import principal_coordinates
from engine.pipeline.result import Analysis


def count_clusters(tree: Tree, asked: int | None, classes: Column, find_points: Callable[[], Array]) -> int:
    """Return the number that the user asked for, else that of the classes, else that which stands out.

    `find_points` gives the leading coordinates (n, c) of what the tree was built on. It is called only in
    the last case.
    """
    if asked:
        return min(asked, tree.n_leaves)
    class_count = len(classes.counts())
    # A class for each sample only names the samples, and says nothing about groups.
    if 1 < class_count < max(len(classes.codes), 4):
        return min(class_count, tree.n_leaves)
    return choose_cluster_count(tree, find_points())


def leading_points(analysis: Analysis) -> Array:
    """Return the leading coordinates of the analysis's features. A skipped component is not among them."""
    if analysis.method.has_matrix_scores:
        return analysis.coordinates.points[:, : max(2, analysis.k[-1])]
    kept = np.setdiff1d(np.arange(analysis.k[-1]), analysis.skipped)
    return analysis.coordinates.points[:, kept[:MAX_DIP_COMPONENTS]]


def leading_points_from_scores(features: Array | LazyArray, distance: str, progress: Progress) -> Array:
    """Return the same for another model's features, from only the samples that the dip test looks at."""
    some = features[choose_dip_samples(len(features))]
    if some.ndim == 2:
        return some[:, :MAX_DIP_COMPONENTS]
    return principal_coordinates(some, distance, progress).points[:, : max(2, some.shape[1])]
