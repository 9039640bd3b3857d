"""Each sample's nearest neighbours, stored so that excluding some samples needs no new search.

When the model is fitted again, each sample's scores move a little. The distance between two samples changes
by at most the sum of their movements. Each stored list has a few spare neighbours, so the samples outside the
list are clearly further away than the needed ones. This gap is nearly always larger than the possible change.
That proves that the list still contains the true nearest neighbours.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray, spill_to_disk
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.methods.neighbours.exact import CALIBRATION_SAMPLES, difference_norms, find_nearest, take_rows

SPARE_NEIGHBOURS = 3
# If more than this share of the neighbour lists may be wrong, all samples are searched again.
MAX_UNCERTAIN_SHARE = 0.25
MAX_EXACT_SEARCH_SAMPLES = 50_000
TARGET_RECALL = 0.998  # An approximate search must find this share of the true neighbours.


def describe_approximation(count: int) -> str:
    """Return a note for the user if a search among `count` samples is approximate. Otherwise return ""."""
    if count <= MAX_EXACT_SEARCH_SAMPLES:
        return ""
    return (
        f"Among more than {MAX_EXACT_SEARCH_SAMPLES:,} samples, neighbours are approximate: "
        f"the search goes as far as finds {TARGET_RECALL:.1%} of those of a random {CALIBRATION_SAMPLES:,}."
    )


@dataclass(frozen=True, eq=False)
class _StoredSearch:
    """The input and the result of the last full search."""

    ids: Array  # The ascending numbers that identify the samples, shape (N,).
    scores: Array | LazyArray
    neighbours: Array | LazyArray  # The indices of each sample's neighbours, including the spare ones.
    distances: Array | LazyArray  # The distance to each of the neighbours.
    recall: float


class NeighbourLists:
    """Finds the `count` nearest neighbours of each sample, and reuses the last search where it can."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._last: _StoredSearch | None = None

    def find(
        self, ids: Array, scores: Array, distance: str, progress: Progress, stage: str
    ) -> tuple[Array, Array]:
        """Return the indices and the distances of each sample's neighbours, as `find_nearest` does.

        `ids` must be in ascending order. A sample must have the same id in every call.
        """
        recall = TARGET_RECALL if describe_approximation(len(scores)) else 1
        if distance != "euclidean" or len(scores) <= self.count + SPARE_NEIGHBOURS:
            return find_nearest(scores, None, distance, self.count, progress, stage, recall)
        last = self._last if self._last and self._last.recall == recall else None
        # With very many scores per sample, matching the old scores to the new ones is slower than a new
        # search.
        can_reuse = (
            last and last.scores.shape[1:] == scores.shape[1:] and scores[0].size <= min(len(scores), 2_000)
        )
        if last and can_reuse and np.isin(ids, last.ids).all():
            neighbours, distances, uncertain = self._update_lists(last, ids, scores, progress, stage)
            if len(uncertain) <= MAX_UNCERTAIN_SHARE * len(scores):
                if len(uncertain):
                    indices, new_distances = find_nearest(
                        scores, scores[uncertain], distance, self.count + 1, progress, stage
                    )
                    kept = np.argsort(indices == uncertain[:, None], kind="stable")[:, :-1]
                    neighbours[uncertain], distances[uncertain] = (
                        np.take_along_axis(array, kept, 1) for array in (indices, new_distances)
                    )
                return neighbours, distances
            del neighbours, distances
        self._last = last = None
        count = self.count + (SPARE_NEIGHBOURS - 1 if recall < 1 else SPARE_NEIGHBOURS)
        neighbours, distances = find_nearest(scores, None, distance, count, progress, stage, recall)
        self._last = _StoredSearch(
            ids, spill_to_disk(scores), spill_to_disk(neighbours), spill_to_disk(distances), recall
        )
        return neighbours[:, : self.count], distances[:, : self.count]

    def _update_lists(
        self, last: _StoredSearch, ids: Array, scores: Array, progress: Progress, stage: str
    ) -> tuple[Array, Array, Array]:
        """Compute the distances to the stored neighbours again, from the new scores.

        Return the neighbours, their distances, and the indices of the samples whose lists may be wrong.
        """
        old_indices = np.searchsorted(last.ids, ids)
        new_indices = np.full(len(last.ids), -1)
        new_indices[old_indices] = np.arange(len(ids))
        new = scores.reshape(len(scores), -1)
        moved = np.zeros(len(ids))
        furthest = np.empty(len(ids))

        def old(part: slice) -> Array:
            return last.scores[old_indices[part]].reshape(-1, new.shape[1])

        parts = iter_blocks(len(new), BLOCK_VALUES // 8 // new.shape[1])
        if not (is_unchanged := all(np.array_equal(old(part), new[part]) for part in parts)):
            # Rotate and shift the old scores onto the new ones (Procrustes). This keeps all distances, and it
            # undoes changes in the signs and the order of the components.
            subset = slice(None, None, -(-len(new) // 4_000))
            old_subset = old(subset)
            new_subset = new[subset]
            old_mean = old_subset.mean(axis=0)
            new_mean = new_subset.mean(axis=0)
            left, _, right = np.linalg.svd((old_subset - old_mean).T @ (new_subset - new_mean))
            rotation = left @ right
        neighbours = np.empty((len(new), self.count), np.int32)
        distances = np.empty((len(new), self.count))

        def fill(part: slice) -> None:
            indices = new_indices[last.neighbours[old_indices[part]]]
            new_distances = last.distances[old_indices[part]]
            furthest[part] = new_distances[:, -1]
            if not is_unchanged:
                moved[part] = difference_norms(
                    (old(part) - old_mean) @ rotation + new_mean - new[part], "euclidean"
                )
                indices.sort()  # This sort makes the lower index come first if two distances are equal.
                differences = (
                    take_rows(new, indices.ravel()).astype(float, copy=False).reshape(*indices.shape, -1)
                )
                differences -= new[part, None]
                new_distances = difference_norms(differences.reshape(indices.size, -1), "euclidean").reshape(
                    indices.shape
                )
            new_distances[indices < 0] = np.inf
            kept = np.argsort(new_distances, kind="stable")[:, : self.count]
            kept += np.arange(0, indices.size, indices.shape[1])[:, None]
            neighbours[part] = indices.take(kept)
            distances[part] = new_distances.take(kept)

        size = BLOCK_VALUES // 4 // last.neighbours.shape[1] // (8 if is_unchanged else new.shape[1])
        run_in_parallel(
            fill, iter_blocks(len(new), size, stage, progress), worthwhile=new.size > BLOCK_VALUES
        )
        # A sample outside a list may have moved closer, by at most `largest_move`. An approximate search
        # needs no guarantee, so it ignores that risk.
        largest_move = moved.max() if last.recall == 1 else 0
        # Every sample that is not in the old list is still at least this far away.
        safe_radius = furthest * (1 - 1e-9) - moved - largest_move
        return neighbours, distances, np.flatnonzero(distances[:, -1] >= safe_radius)
