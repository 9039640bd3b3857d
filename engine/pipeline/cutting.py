"""The one rule that decides into how many clusters a tree is cut."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array, Grouping
from engine.core.lazy import Lazy
from engine.core.progress import Progress
from engine.methods.clustering.dip_test import AXES, default_clusters, evenly_spaced
from engine.methods.clustering.tree import Tree
from engine.pipeline.coordinates import principal_coordinates
from engine.pipeline.result import Analysis


def count_clusters(tree: Tree, asked: int | None, classes: Grouping, find_points: Callable[[], Array]) -> int:
    """Return the number that the user asked for, else that of the classes, else that which stands out.

    `find_points` gives the leading coordinates (n, c) of what the tree was built on. It is called only in
    the last case.
    """
    if asked:
        return min(asked, tree.leaves)
    class_count = len(classes.counts())
    # A class for each sample only names the samples, and says nothing about groups.
    if 1 < class_count < max(len(classes.codes), 4):
        return min(class_count, tree.leaves)
    return default_clusters(tree, find_points())


def leading_points(analysis: Analysis) -> Array:
    """Return the leading coordinates of the analysis's features. A skipped component is not among them."""
    if analysis.method.matrices:
        return analysis.coordinates.points[:, : max(2, analysis.k[-1])]
    kept = np.setdiff1d(np.arange(analysis.k[-1]), analysis.skipped)
    return analysis.coordinates.points[:, kept[:AXES]]


def leading_points_of(features: Array | Lazy, distance: str, progress: Progress) -> Array:
    """Return the same for another model's features, from only the samples that the dip test looks at."""
    some = features[evenly_spaced(len(features))]
    if some.ndim == 2:
        return some[:, :AXES]
    return principal_coordinates(some, distance, progress).points[:, : max(2, some.shape[1])]
