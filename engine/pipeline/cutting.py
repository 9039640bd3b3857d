"""Choose the number of clusters to cut the cluster tree into."""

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
    """Return the user's number of clusters. The default is the number of classes, or else an estimate.

    `find_points` is called only for the estimate. It returns the first few coordinates of the samples in the
    tree, with shape (n, c).
    """
    if asked:
        return min(asked, tree.n_leaves)
    class_count = len(classes.counts())
    # If every sample has its own class, the classes are only names and say nothing about groups.
    if 1 < class_count < max(len(classes.codes), 4):
        return min(class_count, tree.n_leaves)
    return choose_cluster_count(tree, find_points())


def leading_points(analysis: Analysis) -> Array:
    """Return the first few coordinates of the analysis's samples, without the skipped components."""
    if analysis.method.has_matrix_scores:
        return analysis.coordinates.points[:, : max(2, analysis.k[-1])]
    kept = np.setdiff1d(np.arange(analysis.k[-1]), analysis.skipped)
    return analysis.coordinates.points[:, kept[:MAX_DIP_COMPONENTS]]


def leading_points_from_scores(scores: Array | LazyArray, distance: str, progress: Progress) -> Array:
    """Return the first few scatter plot coordinates, computed from the scores of any model.

    The result covers only the samples that the dip test uses. That test looks for peaks in a distribution.
    """
    subsample_scores = scores[choose_dip_samples(len(scores))]
    if subsample_scores.ndim == 2:
        return subsample_scores[:, :MAX_DIP_COMPONENTS]
    return principal_coordinates(subsample_scores, distance, progress).points[
        :, : max(2, subsample_scores.shape[1])
    ]
