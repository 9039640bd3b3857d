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
MAX_EXACT_TREE_SAMPLES = 10_000
MAX_LEAF_GROUPS = 4_000


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered as in SciPy: the L leaves, then one for each merge."""

    linkage: Array  # (L - 1, 4)
    sample_leaves: Array  # (N,) each sample's leaf
    method: str
    distance: str
    spans: Array  # (2L - 1, 2) each node's first place in the row of leaves, and the place after its last
    x: Array  # (2L - 1,) each node's position; the leaf at place p stands at p + 0.5

    @classmethod
    def from_linkage(cls, linkage: Array, leaf_of: Array, method: str, distance: str) -> Tree:
        """Without recursion: identical samples make a tree as deep as it is wide."""
        leaves, children = len(linkage) + 1, linkage[:, :2].astype(int).tolist()
        widths = [1] * leaves + linkage[:, 3].astype(int).tolist()
        first = [0] * len(widths)
        for node in reversed(range(leaves, len(widths))):
            left, right = children[node - leaves]
            first[left], first[right] = first[node], first[node] + widths[left]
        x = [place + 0.5 for place in first[:leaves]]
        for left, right in children:
            x.append((x[left] + x[right]) / 2)
        return cls(linkage, leaf_of, method, distance, np.c_[first, np.add(first, widths)], np.array(x))

    @property
    def n_leaves(self) -> int:
        return len(self.linkage) + 1

    @property
    def is_grouped(self) -> bool:
        return self.n_leaves < len(self.sample_leaves)

    @property
    def heights(self) -> Array:
        """(L - 1,) of the merges, ascending."""
        return self.linkage[:, 2]

    @cached_property
    def sample_positions(self) -> Array:
        """(N,) the place of each sample's leaf."""
        places: Array = self.spans[:, 0].astype(self.sample_leaves.dtype)[self.sample_leaves]
        return places

    @property
    def description(self) -> str:
        leaves = f"; leaves are {self.n_leaves:,} k-means groups" if self.is_grouped else ""
        return f"{self.method.capitalize()} linkage, {DISTANCE_NAMES[self.distance]}{leaves}"

    def members(self, node: int) -> Array:
        """(N,) bool."""
        places = self.sample_positions
        inside: Array = (places >= self.spans[node, 0]) & (places < self.spans[node, 1])
        return inside

    def count_clusters_at(self, height: float) -> int:
        """The number of clusters that a cut at this height gives."""
        return self.n_leaves - int(np.searchsorted(self.heights, height, side="right"))

    def count_clusters_at_widest_gap(self) -> int:
        """The number of clusters, at least two, that lasts over the widest range of heights."""
        gaps = np.diff(self.heights)[::-1]
        return int(gaps.argmax()) + 2 if len(gaps) else self.n_leaves


@dataclass(frozen=True, eq=False)
class Clustering:
    tree: Tree
    clusters: Column  # named "1", "2"... from left to right
    cluster_at_position: Array  # (L,) the cluster of each place
    height: float  # of the cut, midway between two merges

    @property
    def count(self) -> int:
        return len(self.clusters.names)


def build_tree(
    features: Array | LazyArray,
    method: str,
    distance: str,
    progress: Progress = silent,
    exact_limit: int = MAX_EXACT_TREE_SAMPLES,
    seed: int = 0,
) -> Tree:
    leaf_of: Array = np.arange(len(features))
    if len(features) > exact_limit:
        leaf_of, features = _group_into_leaves(features, seed, progress)
    linkage = agglomerate(
        pairwise_distances(materialise(features), distance, progress), np.bincount(leaf_of), method, progress
    )
    return Tree.from_linkage(linkage, leaf_of, method, distance)


def _group_into_leaves(features: Array | LazyArray, seed: int, progress: Progress) -> tuple[Array, Array]:
    """Group a large set by k-means. Return each sample's group (N,) int16, and the means of the groups.

    The centres are fitted to a random sample, so only the last assignment takes longer as N grows.
    """
    random = np.random.default_rng(seed)
    training = features[
        np.sort(random.permutation(len(features))[: TRAINING_SAMPLES_PER_GROUP * MAX_LEAF_GROUPS])
    ]
    centres = training[random.permutation(len(training))[:MAX_LEAF_GROUPS]]
    with parallel_map() as each:
        centres = fit_centres(training, centres, KMEANS_ROUNDS, each, progress)
        groups = find_nearest_centres(features, centres, each, progress)
    # The groups are numbered again, because a centre can be left without samples.
    new_numbers = np.cumsum(np.bincount(groups) > 0, dtype=np.int16) - 1
    return new_numbers[groups], average_groups(features, groups)


def cut_tree(tree: Tree, count: int) -> Clustering:
    """Undo the last `count - 1` merges."""
    count = min(count, tree.n_leaves)
    kept = tree.n_leaves - count
    starts = np.zeros(tree.n_leaves, np.int32)
    starts[tree.spans[tree.linkage[kept:, 1].astype(int), 0]] = 1
    at_place = np.cumsum(starts, dtype=np.int32)
    levels = np.r_[0, tree.heights, tree.heights.max(initial=0) * 1.06]
    codes = at_place[tree.spans[: tree.n_leaves, 0]][tree.sample_leaves]
    clusters = Column(tuple(str(number + 1) for number in range(count)), codes)
    return Clustering(tree, clusters, at_place, float(levels[kept : kept + 2].mean()))


def adjusted_rand_index(classes: Column, clusters: Column) -> float | None:
    """Agreement over the labelled samples: 1 for the same groups, 0 for chance. None without classes."""
    sizes = classes.counts().values()
    if len(sizes) < 2 or max(sizes) < 2:
        return None
    known = classes.codes >= 0
    one, other = classes.codes[known].astype(np.int64), clusters.codes[known]

    def pairs(codes: Array) -> float:
        sizes = np.unique(codes, return_counts=True)[1].astype(float)
        return float(sizes @ (sizes - 1)) / 2

    expected = pairs(one) * pairs(other) / (len(one) * (len(one) - 1) / 2)
    best = (pairs(one) + pairs(other)) / 2
    both = pairs(one * len(clusters.names) + other)
    return 1.0 if best == expected else (both - expected) / (best - expected)
