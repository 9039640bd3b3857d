"""Each sample's nearest neighbours, kept so that they need no second search after some are excluded.

A refit moves the features a little. No sample that was beyond a list can have come nearer than the two
moved together, so a list with a few spare neighbours is nearly always shown to be exact still.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import Lazy, shelved
from engine.core.parallel import do_all
from engine.core.progress import BLOCK_VALUES, Progress, blocks
from engine.methods.neighbours.exact import DRAWN, lengths, nearest, rows_of

SPARE = 3
MOST_UNSURE = 0.25  # beyond this share, all are searched again
MOST_EXACT, RECALL = 50_000, 0.998


def approximation(count: int) -> str:
    """A sentence on the neighbours of so many samples; empty if they are exact."""
    return (
        f"Among more than {MOST_EXACT:,} samples, neighbours are approximate: the search goes as far as "
        f"finds {RECALL:.1%} of those of a random {DRAWN:,}."
    ) * (count > MOST_EXACT)


@dataclass(frozen=True, eq=False)
class _Searched:
    names: Array  # (N,) ascending
    features: Array | Lazy
    others: Array | Lazy  # (N, count + the spare)
    distances: Array | Lazy  # likewise
    recall: float


class NeighbourLists:
    def __init__(self, count: int) -> None:
        self.count = count
        self._last: _Searched | None = None

    def of(
        self, names: Array, features: Array, distance: str, progress: Progress, stage: str
    ) -> tuple[Array, Array]:
        """As `nearest` gives. `names` ascend, and tell which samples are those of an earlier call."""
        recall = RECALL if approximation(len(features)) else 1
        if distance != "euclidean" or len(features) <= self.count + SPARE:
            return nearest(features, None, distance, self.count, progress, stage, recall)
        last = self._last if self._last and self._last.recall == recall else None
        # Undoing the refit's turn would take longer than a search where features are that wide.
        same = (
            last
            and last.features.shape[1:] == features.shape[1:]
            and features[0].size <= min(len(features), 2_000)
        )
        if last and same and np.isin(names, last.names).all():
            others, distances, unsure = self._carried(last, names, features, progress, stage)
            if len(unsure) <= MOST_UNSURE * len(features):
                if len(unsure):
                    near, far = nearest(features, features[unsure], distance, self.count + 1, progress, stage)
                    kept = np.argsort(near == unsure[:, None], kind="stable")[:, :-1]
                    others[unsure], distances[unsure] = (
                        np.take_along_axis(one, kept, 1) for one in (near, far)
                    )
                return others, distances
            del others, distances
        self._last = last = None
        count = self.count + SPARE - (recall < 1)
        others, distances = nearest(features, None, distance, count, progress, stage, recall)
        self._last = _Searched(names, shelved(features), shelved(others), shelved(distances), recall)
        return others[:, : self.count], distances[:, : self.count]

    def _carried(
        self, last: _Searched, names: Array, features: Array, progress: Progress, stage: str
    ) -> tuple[Array, Array, Array]:
        """The old lists, measured again, and the samples for which they may be wrong."""
        places, now = np.searchsorted(last.names, names), np.full(len(last.names), -1)
        now[places] = np.arange(len(names))
        new, moved, furthest = features.reshape(len(features), -1), np.zeros(len(names)), np.empty(len(names))

        def old(part: slice) -> Array:
            return last.features[places[part]].reshape(-1, new.shape[1])

        parts = blocks(len(new), BLOCK_VALUES // 8 // new.shape[1])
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
                moved[part] = lengths((old(part) - before) @ turn + after - new[part], "euclidean")
                near.sort()  # of equals, the first
                gaps = rows_of(new, near.ravel()).astype(float, copy=False).reshape(*near.shape, -1)
                gaps -= new[part, None]
                far = lengths(gaps.reshape(near.size, -1), "euclidean").reshape(near.shape)
            far[near < 0] = np.inf
            kept = np.argsort(far, kind="stable")[:, : self.count]
            kept += np.arange(0, near.size, near.shape[1])[:, None]
            others[part], distances[part] = near.take(kept), far.take(kept)

        size = BLOCK_VALUES // 4 // last.others.shape[1] // (8 if still else new.shape[1])
        do_all(fill, blocks(len(new), size, stage, progress), worthwhile=new.size > BLOCK_VALUES)
        # A list that is approximate anyway need not allow for the one sample that moved most.
        beyond = furthest * (1 - 1e-9) - moved - moved.max() * (last.recall == 1)
        return others, distances, np.flatnonzero(distances[:, -1] >= beyond)
