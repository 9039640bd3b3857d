"""The lines and strips of a dendrogram."""

import numpy as np

from engine.analysis.tree import Clustering, Tree
from engine.dataset import Array, Grouping


def brackets(tree: Tree) -> Array:
    """(L - 1, 4, 2): for each merge, the corners from its left child up, across and down to its right one."""
    children = tree.linkage[:, :2].astype(int)
    below = np.r_[np.zeros(tree.leaves), tree.heights][children]
    x = tree.x[children][:, [0, 0, 1, 1]]
    return np.stack([x, np.c_[below[:, 0], tree.heights, tree.heights, below[:, 1]]], axis=2)


def bracket_clusters(clustering: Clustering) -> Array:
    """(L - 1,) each merge's cluster; -1 above the cut."""
    tree = clustering.tree
    clusters: Array = clustering.at_place[tree.spans[tree.leaves :, 0]]
    clusters[tree.leaves - clustering.count :] = -1
    return clusters


def leaf_samples(tree: Tree, classes: Grouping) -> Array:
    """(L,) a sample to show for each place: for a group, the first of its commonest class."""
    places = tree.places
    pairs = places.astype(np.int64) * (len(classes.names) + 1) + classes.codes + 1
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    ordered = firsts[np.lexsort((-counts, places[firsts]))]
    samples: Array = ordered[np.unique(places[ordered], return_index=True)[1]]
    return samples
