"""Scored pairs of samples, and the groups that they form at a threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from engine.core.dataset import Array


@dataclass(frozen=True, eq=False)
class Matches:
    """The result of one search. It can be reused for any threshold.

    An index is a position among the searched samples.
    """

    count: int  # The number of samples that were searched.
    pairs: Array  # The sample indices of each pair, shape (p, 2). The most similar pair is first.
    scores: Array  # The similarity of each pair, shape (p,). It is 1 only if the pixels are equal.
    skipped_frames: bool = False  # Whether similar frames of a recording were left out.
    # Whether the neural network was used to search for mirrored, cropped and brightened copies.
    includes_edited: bool = False

    @classmethod
    def of(cls, count: int, pairs: Array, scores: Array) -> Self:
        """Keep the highest score of each pair, and drop the pairs that score 0."""
        order = np.flatnonzero(scores)
        order = order[np.argsort(-scores[order], kind="stable")]
        pairs = np.sort(pairs[order], axis=1)
        first = np.sort(np.unique(pairs[:, 0] * np.int64(count) + pairs[:, 1], return_index=True)[1])
        return cls(count, pairs[first], scores[order][first])

    def first_of_group(self, threshold: float) -> Array:
        """Return the lowest index in each sample's group, with shape (count,).

        A sample that has no copy gets its own index.
        """
        first = np.arange(self.count, dtype=np.int32)
        links = self.pairs[self.scores >= threshold]
        if not len(links):
            return first
        from scipy.sparse.csgraph import connected_components

        members, graph = _graph_of(links)
        groups = connected_components(graph, directed=False)[1]
        first[members] = members[np.unique(groups, return_index=True)[1]][groups]
        return first

    def groups(self, threshold: float) -> list[tuple[Array, float]]:
        """Return each group's members and score.

        The score is the highest threshold at which all members are still in one group.
        """
        links = self.pairs[self.scores >= threshold]
        if not len(links):
            return []
        from scipy.sparse.csgraph import minimum_spanning_tree

        # The pairs are sorted from best to worst, and an edge's weight is its position in that order. The
        # minimum spanning tree therefore keeps the pairs with the highest scores.
        members, graph = _graph_of(links)
        needed = minimum_spanning_tree(graph).data.astype(int) - 1
        first, scores = self.first_of_group(threshold), np.ones(self.count)
        np.minimum.at(scores, first[links[needed, 0]], self.scores[needed])
        members = members[np.argsort(first[members], kind="stable")]
        groups = np.split(members, np.flatnonzero(np.diff(first[members])) + 1)
        return [(group, float(scores[group[0]])) for group in groups]


def _graph_of(links: Array) -> tuple[Array, Any]:
    """Return the samples that occur in `links`, and a sparse graph with one edge for each link.

    An edge's weight is its position in `links`, counted from 1.
    """
    from scipy.sparse import coo_array

    # Samples without a link are left out to keep the graph small. SciPy holds the GIL while it works, so a
    # large graph would block other threads.
    members, ends = np.unique(links, return_inverse=True)
    ranks = np.arange(1.0, len(links) + 1)
    return members, coo_array((ranks, tuple(ends.reshape(-1, 2).T)), (len(members),) * 2)
