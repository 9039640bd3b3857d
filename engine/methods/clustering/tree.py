"""The hierarchical tree of the samples, its layout, and its cut into clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.dataset import Array, Column
from engine.core.lazy import LazyArray, materialise
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, silent
from engine.methods.clustering.linkage import agglomerate
from engine.methods.distances import DISTANCE_NAMES, pairwise_distances
from engine.methods.kmeans import average_groups, find_nearest_centres, fit_centres

KMEANS_ROUNDS = 5
TRAINING_SAMPLES_PER_GROUP = 10
MAX_EXACT_TREE_SAMPLES = 10_000  # A set with more samples than this is first grouped by k-means.
MAX_LEAF_GROUPS = 4_000


@dataclass(frozen=True, eq=False)
class Tree:
    """A hierarchical clustering of N samples, with L leaves.

    The nodes are numbered as in SciPy: first the leaves, and then one node for each merge. A leaf's position
    is its index in the dendrogram, counted from the left.
    """

    linkage: Array  # SciPy's linkage matrix, shape (L - 1, 4).
    sample_leaves: Array  # The leaf that holds each sample, shape (N,).
    method: str
    distance: str
    spans: Array  # The leaves under each node, as a range of positions (start, stop), shape (2L - 1, 2).
    x: Array  # The x coordinate of each node, shape (2L - 1,). The leaf at position p has x = p + 0.5.

    @classmethod
    def from_linkage(cls, linkage: Array, sample_leaves: Array, method: str, distance: str) -> Tree:
        """Build a tree from a linkage matrix, and lay out its nodes.

        This avoids recursion, because identical samples can make the tree as deep as its number of leaves.
        """
        leaves = len(linkage) + 1
        children = linkage[:, :2].astype(int).tolist()
        widths = [1] * leaves + linkage[:, 3].astype(int).tolist()
        first = [0] * len(widths)
        for node in reversed(range(leaves, len(widths))):
            left, right = children[node - leaves]
            first[left], first[right] = first[node], first[node] + widths[left]
        x = [position + 0.5 for position in first[:leaves]]
        for left, right in children:
            x.append((x[left] + x[right]) / 2)
        return cls(linkage, sample_leaves, method, distance, np.c_[first, np.add(first, widths)], np.array(x))

    @property
    def n_leaves(self) -> int:
        return len(self.linkage) + 1

    @property
    def is_grouped(self) -> bool:
        """Whether the leaves are k-means groups instead of single samples."""
        return self.n_leaves < len(self.sample_leaves)

    @property
    def heights(self) -> Array:
        """The heights of the merges in ascending order, shape (L - 1,)."""
        return self.linkage[:, 2]

    @cached_property
    def sample_positions(self) -> Array:
        """The position of each sample's leaf, shape (N,)."""
        positions: Array = self.spans[:, 0].astype(self.sample_leaves.dtype)[self.sample_leaves]
        return positions

    @property
    def description(self) -> str:
        leaves = f"; leaves are {self.n_leaves:,} k-means groups" if self.is_grouped else ""
        return f"{self.method.capitalize()} linkage, {DISTANCE_NAMES[self.distance]}{leaves}"

    def members(self, node: int) -> Array:
        """Return a boolean mask (N,) of the samples under a node."""
        positions = self.sample_positions
        inside: Array = (positions >= self.spans[node, 0]) & (positions < self.spans[node, 1])
        return inside

    def count_clusters_at(self, height: float) -> int:
        """Return the number of clusters that a cut at this height gives."""
        return self.n_leaves - int(np.searchsorted(self.heights, height, side="right"))

    def count_clusters_at_widest_gap(self) -> int:
        """Return the number of clusters if the tree is cut in the widest gap between merge heights.

        The result is at least 2.
        """
        gaps = np.diff(self.heights)[::-1]
        return int(gaps.argmax()) + 2 if len(gaps) else self.n_leaves


@dataclass(frozen=True, eq=False)
class Clustering:
    """The result of cutting a tree into clusters."""

    tree: Tree
    clusters: Column  # The cluster of each sample. The clusters are named "1", "2"... from left to right.
    cluster_at_position: Array  # The cluster of the leaf at each position, shape (L,).
    height: float  # The height of the cut, which is midway between two merges.

    @property
    def count(self) -> int:
        return len(self.clusters.names)


def build_tree(
    scores: Array | LazyArray,
    method: str,
    distance: str,
    progress: Progress = silent,
    exact_limit: int = MAX_EXACT_TREE_SAMPLES,
    seed: int = 0,
) -> Tree:
    """Cluster the samples by their scores.

    If there are more than `exact_limit` samples, they are first grouped by k-means.
    """
    sample_leaves: Array = np.arange(len(scores))
    if len(scores) > exact_limit:
        sample_leaves, scores = _group_into_leaves(scores, seed, progress)
    linkage = agglomerate(
        pairwise_distances(materialise(scores), distance, progress),
        np.bincount(sample_leaves),
        method,
        progress,
    )
    return Tree.from_linkage(linkage, sample_leaves, method, distance)


def _group_into_leaves(scores: Array | LazyArray, seed: int, progress: Progress) -> tuple[Array, Array]:
    """Group a large set by k-means. Return each sample's group, and the means of the groups.

    The groups are an int16 array of shape (N,). The centres are fitted to a random sample. So only the last
    step, which assigns every sample to a centre, takes longer as N grows.
    """
    random = np.random.default_rng(seed)
    training = scores[
        np.sort(random.permutation(len(scores))[: TRAINING_SAMPLES_PER_GROUP * MAX_LEAF_GROUPS])
    ]
    centres = training[random.permutation(len(training))[:MAX_LEAF_GROUPS]]
    with parallel_map() as each:
        centres = fit_centres(training, centres, KMEANS_ROUNDS, each, progress)
        groups = find_nearest_centres(scores, centres, each, progress)
    # The groups are numbered again, because a centre can be left without samples.
    new_numbers = np.cumsum(np.bincount(groups) > 0, dtype=np.int16) - 1
    return new_numbers[groups], average_groups(scores, groups)


def cut_tree(tree: Tree, count: int) -> Clustering:
    """Cut the tree into `count` clusters, by undoing its last `count - 1` merges."""
    count = min(count, tree.n_leaves)
    kept = tree.n_leaves - count
    starts = np.zeros(tree.n_leaves, np.int32)
    starts[tree.spans[tree.linkage[kept:, 1].astype(int), 0]] = 1
    cluster_at_position = np.cumsum(starts, dtype=np.int32)
    levels = np.r_[0, tree.heights, tree.heights.max(initial=0) * 1.06]
    codes = cluster_at_position[tree.spans[: tree.n_leaves, 0]][tree.sample_leaves]
    clusters = Column(tuple(str(number + 1) for number in range(count)), codes)
    return Clustering(tree, clusters, cluster_at_position, float(levels[kept : kept + 2].mean()))


def adjusted_rand_index(classes: Column, clusters: Column) -> float | None:
    """Measure how well the clusters agree with the classes of the labelled samples.

    The result is 1 for identical groups and about 0 for chance. It is None if there are too few classes.
    """
    sizes = classes.counts().values()
    if len(sizes) < 2 or max(sizes) < 2:
        return None
    labelled = classes.codes >= 0
    class_codes = classes.codes[labelled].astype(np.int64)
    cluster_codes = clusters.codes[labelled]

    def count_pairs(codes: Array) -> float:
        sizes = np.unique(codes, return_counts=True)[1].astype(float)
        return float(sizes @ (sizes - 1)) / 2

    expected = (
        count_pairs(class_codes)
        * count_pairs(cluster_codes)
        / (len(class_codes) * (len(class_codes) - 1) / 2)
    )
    best = (count_pairs(class_codes) + count_pairs(cluster_codes)) / 2
    both = count_pairs(class_codes * len(clusters.names) + cluster_codes)
    return 1.0 if best == expected else (both - expected) / (best - expected)
