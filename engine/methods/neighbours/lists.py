"""Each sample's nearest neighbours, kept so that they need no second search after some are excluded.

A refit moves the features a little. No sample that was beyond a list can have come nearer than the two
moved together, so a list with a few spare neighbours is nearly always shown to be exact still.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray, spill_to_disk
from engine.core.parallel import run_in_parallel
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.methods.neighbours.exact import CALIBRATION_SAMPLES, difference_norms, find_nearest, take_rows

SPARE_NEIGHBOURS = 3
MAX_UNCERTAIN_SHARE = 0.25  # beyond this share, all are searched again
MAX_EXACT_SEARCH_SAMPLES, TARGET_RECALL = 50_000, 0.998


def describe_approximation(count: int) -> str:
    """A sentence on the neighbours of so many samples; empty if they are exact."""
    return (
        f"Among more than {MAX_EXACT_SEARCH_SAMPLES:,} samples, neighbours are approximate: the search goes as far as "
        f"finds {TARGET_RECALL:.1%} of those of a random {CALIBRATION_SAMPLES:,}."
    ) * (count > MAX_EXACT_SEARCH_SAMPLES)


@dataclass(frozen=True, eq=False)
class _StoredSearch:
    names: Array  # (N,) ascending
    features: Array | LazyArray
    others: Array | LazyArray  # (N, count + the spare)
    distances: Array | LazyArray  # likewise
    recall: float


class NeighbourLists:
    def __init__(self, count: int) -> None:
        self.count = count
        self._last: _StoredSearch | None = None

    def find(
        self, names: Array, features: Array, distance: str, progress: Progress, stage: str
    ) -> tuple[Array, Array]:
        """As `find_nearest` gives. `names` ascend, and tell which samples are those of an earlier call."""
        recall = TARGET_RECALL if describe_approximation(len(features)) else 1
        if distance != "euclidean" or len(features) <= self.count + SPARE_NEIGHBOURS:
            return find_nearest(features, None, distance, self.count, progress, stage, recall)
        last = self._last if self._last and self._last.recall == recall else None
        # Undoing the refit's turn would take longer than a search where features are that wide.
        same = (
            last
            and last.features.shape[1:] == features.shape[1:]
            and features[0].size <= min(len(features), 2_000)
        )
        if last and same and np.isin(names, last.names).all():
            others, distances, unsure = self._update_lists(last, names, features, progress, stage)
            if len(unsure) <= MAX_UNCERTAIN_SHARE * len(features):
                if len(unsure):
                    near, far = find_nearest(
                        features, features[unsure], distance, self.count + 1, progress, stage
                    )
                    kept = np.argsort(near == unsure[:, None], kind="stable")[:, :-1]
                    others[unsure], distances[unsure] = (
                        np.take_along_axis(one, kept, 1) for one in (near, far)
                    )
                return others, distances
            del others, distances
        self._last = last = None
        count = self.count + SPARE_NEIGHBOURS - (recall < 1)
        others, distances = find_nearest(features, None, distance, count, progress, stage, recall)
        self._last = _StoredSearch(
            names, spill_to_disk(features), spill_to_disk(others), spill_to_disk(distances), recall
        )
        return others[:, : self.count], distances[:, : self.count]

    def _update_lists(
        self, last: _StoredSearch, names: Array, features: Array, progress: Progress, stage: str
    ) -> tuple[Array, Array, Array]:
        """The old lists, measured again, and the samples for which they may be wrong."""
        places, now = np.searchsorted(last.names, names), np.full(len(last.names), -1)
        now[places] = np.arange(len(names))
        new, moved, furthest = features.reshape(len(features), -1), np.zeros(len(names)), np.empty(len(names))

        def old(part: slice) -> Array:
            return last.features[places[part]].reshape(-1, new.shape[1])

        parts = iter_blocks(len(new), BLOCK_VALUES // 8 // new.shape[1])
        if not (still := all(np.array_equal(old(part), new[part]) for part in parts)):
            # Any rigid motion would do. This one undoes changes of sign and order among the components.
            were, are = old(some := slice(None, None, -(-len(new) // 4_000))), new[some]
            before, after = were.mean(axis=0), are.mean(axis=0)
            left, _, right = np.linalg.svd((were - before).T @ (are - after))
            turn = left @ right
        others, distances = np.empty((len(new), self.count), np.int32), np.empty((len(new), self.count))

        def fill(part: slice) -> None:
            near, far = now[last.others[places[part]]], last.distances[places[part]]
            furthest[part] = far[:, -1]
            if not still:
                moved[part] = difference_norms((old(part) - before) @ turn + after - new[part], "euclidean")
                near.sort()  # of equals, the first
                gaps = take_rows(new, near.ravel()).astype(float, copy=False).reshape(*near.shape, -1)
                gaps -= new[part, None]
                far = difference_norms(gaps.reshape(near.size, -1), "euclidean").reshape(near.shape)
            far[near < 0] = np.inf
            kept = np.argsort(far, kind="stable")[:, : self.count]
            kept += np.arange(0, near.size, near.shape[1])[:, None]
            others[part], distances[part] = near.take(kept), far.take(kept)

        size = BLOCK_VALUES // 4 // last.others.shape[1] // (8 if still else new.shape[1])
        run_in_parallel(
            fill, iter_blocks(len(new), size, stage, progress), worthwhile=new.size > BLOCK_VALUES
        )
        # A list that is approximate anyway need not allow for the one sample that moved most.
        beyond = furthest * (1 - 1e-9) - moved - moved.max() * (last.recall == 1)
        return others, distances, np.flatnonzero(distances[:, -1] >= beyond)
